"""One instruction's micro-ops as Python statements."""

from collections import defaultdict

from systemorph.sim.dap.fetch import Step
from systemorph.sim.dap.memory import Memory
from systemorph.sim.dap.semantics import C, N, Z
from systemorph.sim.dap.translation import arithmetic, flags
from systemorph.sim.dap.translation.accesses import AccessChecks
from systemorph.sim.dap.translation.charges import Charges
from systemorph.sim.dap.translation.code import REGISTERS, SIGN, Path, Value, constant, expression
from systemorph.sw.isa.ir import MASK, Access, Const, Op, Operand, Reg, Temp, Uop
from systemorph.sw.ranges import Range

_JUMPS = (Op.JUMP, Op.EXCHANGE)
_CARRY_OPS = (Op.SET_CARRY, Op.ADC, Op.SBC, Op.RRX)


class InstructionWriter:
    """Writes the body of one instruction, as if its condition holds.

    `literals` collects the memory that is folded into the code.
    """

    def __init__(
        self,
        path: Path,
        step: Step,
        memory: Memory,
        literals: list[Range],
        checks: AccessChecks,
        charges: Charges,
    ) -> None:
        self._path = path
        self._step = step
        self._memory = memory
        self._literals = literals
        self._checks = checks
        self._charges = charges
        self._addresses: list[Value] = []
        self._accesses = step.instruction.accesses
        self._temps: dict[int, Value] = {}
        self._uses_left: defaultdict[int, int] = defaultdict(int)

    def write(self, observed: int) -> Value | None:
        """Only the `observed` flags are set. Returns the operand of the jump, if there is one."""
        path, uops = self._path, self._step.instruction.uops
        for uop in uops:
            for source in uop.sources:
                if type(source) is Temp:
                    self._uses_left[source.number] += 1
            base = uop.sources[0]
            # A sum with a reduced base stays an expression, and keeps its offset.
            if self._accesses and type(base) is Reg and isinstance(uop.sources[-1], Const):
                path.reduce(path.read(REGISTERS[base.number]))

        for uop in uops:
            operands = [self._read(source) for source in uop.sources]
            if uop.op in _JUMPS:
                return path.hold(path.reduce(operands[0]))
            if uop.access is None:
                self._data(uop, operands[0], operands[-1], uop.flags._value_ & observed)
            elif uop.op is Op.LOAD:
                self._set(uop.target, self._load(uop, uop.access, operands[0]))
            else:
                self._store(uop, uop.access, *operands)
        return None

    def _read(self, operand: Operand) -> Value:
        if isinstance(operand, Const):
            return constant(operand.value)
        if isinstance(operand, Reg):
            return self._path.read(REGISTERS[operand.number])
        self._uses_left[operand.number] -= 1
        return self._path.current(self._temps[operand.number])

    def _set(self, target: Reg | Temp | None, value: Value) -> Value:
        path = self._path
        if value.low == value.high:
            value = constant(value.low & MASK)
        if isinstance(target, Temp):
            if self._uses_left[target.number] > 1:
                value = path.hold(value)
            value = self._temps[target.number] = path.stable(value)
        elif isinstance(target, Reg):
            name = REGISTERS[target.number]
            for number, waiting in self._temps.items():
                if self._uses_left[number] and name in waiting.names:
                    self._temps[number] = path.copy(waiting)
            value = path.assign(name, value)
        return value

    def _data(self, uop: Uop, a: Value, b: Value, wanted: int) -> None:
        path, op = self._path, uop.op
        if not wanted and op not in _CARRY_OPS:
            self._set(uop.target, arithmetic.compute(path, op, a, b))
            return
        if op is Op.SET_CARRY:
            if wanted:
                flags.set_carry(path, a)
            return
        if op in (Op.ADC, Op.SBC):
            self._add_with_carry(uop, a, b, wanted)
            return
        if op in (Op.ADD, Op.SUB) and uop.flags.value & C and wanted:
            a, b = path.hold(a), path.hold(b)
            flags.set_arithmetic(path, flags.ADD if op is Op.ADD else flags.SUBTRACT, a, b)
            self._set(uop.target, arithmetic.compute(path, op, a, b))
            return

        if op is Op.RRX:
            carry, a = flags.carry_bit(path), path.hold(path.reduce(a))
            result = expression(f"{carry.text} << 31 | {a.text} >> 1", 0, MASK, a, carry)
            if wanted & C:
                flags.set_carry(path, arithmetic.bitwise("&", a, constant(1)))
        else:
            if wanted & C:
                self._shifter_carry(op, a, b)
            result = arithmetic.compute(path, op, path.current(a), path.current(b))
        result = self._set(uop.target, result)
        if wanted & (N | Z):
            flags.set_result(path, result)

    def _shifter_carry(self, op: Op, a: Value, b: Value) -> None:
        path = self._path
        amount = path.hold(arithmetic.shift_amount(path, b))
        if amount.is_constant and not amount.low:
            return
        if amount.is_constant and amount.low <= 32:
            flags.set_carry(path, arithmetic.shifted_out(path, op, a, amount))
            return
        old = flags.carry_bit(path)
        amount = path.current(amount)
        new = arithmetic.shifted_out(path, op, path.current(a), amount)
        text = f"{new.text} if {amount.text} else {old.text}"
        flags.set_carry(path, path.hold(expression(text, 0, 1, new, amount, old)))

    def _add_with_carry(self, uop: Uop, a: Value, b: Value, wanted: int) -> None:
        path = self._path
        carry = flags.carry_bit(path)
        a, b = path.hold(path.reduce(a)), path.hold(path.reduce(b))
        if uop.op is Op.SBC:
            b = path.hold(expression(f"{b.text} ^ {MASK}", 0, MASK, b))
        total = expression(f"{a.text} + {b.text} + {carry.text}", 0, 2 * MASK + 1, a, b, carry)
        if wanted:
            total = path.hold(total)
            flags.set_carry(path, path.hold(expression(f"{total.text} >> 32", 0, 1, total)))
            overflow = f"({a.text} ^ {total.text}) & ({b.text} ^ {total.text}) & {SIGN}"
            flags.set_overflow(path, expression(overflow, 0, SIGN, a, b, total))
            flags.set_result(path, total)
        self._set(uop.target, total)

    def _load(self, uop: Uop, access: Access, address: Value) -> Value:
        at, size = address.low, access.size
        if address.is_constant and at % size == 0 and self._memory.is_ram(at, size):
            if isinstance(uop.sources[0], Const) and size == 4:
                self._literals.append((at, at + size))
                self._charge(address)
                return constant(int.from_bytes(self._memory.read(at, size), "little"))
        else:
            address = self._check(uop, access, address, writes=False)
        self._charge(address)
        span = 1 << 8 * size
        low = -span // 2 if access.signed else 0
        loaded = Value(self._item(access, address), low, low + span - 1, ("buffer", *address.names))
        return loaded if isinstance(uop.target, Reg) else self._path.hold(loaded)

    def _store(self, uop: Uop, access: Access, address: Value, value: Value) -> None:
        path, high = self._path, (1 << 8 * access.size) - 1
        address = self._check(uop, access, address, writes=True)
        self._charge(address)
        value = path.current(value)
        if access.size == 4:
            value = path.reduce(value)
        elif value.low < 0 or value.high > high:
            value = arithmetic.bitwise("&", value, constant(high))
        path.emit(f"{self._item(access, address)} = {value.bare}")

    def _item(self, access: Access, address: Value) -> str:
        """The memory at an address that has passed its check."""
        index, offset = address.bare, 0
        if address.offset and address.offset > 0:
            index, offset = address.names[0], address.offset
        if access is Access.BYTE and not offset:
            return f"buffer[{index}]"  # quicker than a view
        name = f"{'s' if access.signed else 'u'}{8 * access.size}_{offset}"
        self._charges.names[name] = self._memory.view(access.size, access.signed, offset)
        return f"{name}[{index}]"

    def _charge(self, address: Value) -> None:
        """The base register changes only after the last access, so every address still holds."""
        self._addresses.append(address)
        if len(self._addresses) == self._accesses:
            self._charges.access(self._path, self._step, self._addresses)

    def _check(self, uop: Uop, access: Access, address: Value, writes: bool) -> Value:
        address = self._checks.check(self._path, self._step.location, address, access.size, writes)
        if type(uop.sources[0]) is Temp:  # a write-back uses it again, now with tighter bounds
            self._temps[uop.sources[0].number] = address
        return address
