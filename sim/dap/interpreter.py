"""One instruction at a time: cold code, and everything that translated code leaves out."""

from collections.abc import Callable

from systemorph.sim.dap.fetch import Step
from systemorph.sim.dap.memory import Bus
from systemorph.sim.dap.processor import GuestFault, Mode, Processor, Vector
from systemorph.sim.dap.semantics import (
    CARRY_AND_OVERFLOW,
    RESULTS,
    Z,
    jump_target,
    rotate_right,
)
from systemorph.sim.dap.system_control import COPROCESSOR, SystemControl
from systemorph.sw.isa.ir import (
    MASK,
    MAX_TEMPS,
    SP,
    Access,
    Const,
    Flags,
    Op,
    Operand,
    Reg,
)
from systemorph.sw.isa.location import Location
from systemorph.sw.toolchain.elf import BUILD_ADVICE

_SEMIHOSTING_COMMENTS = {False: 0x123456, True: 0xAB}
_COMPILER_TRAPS = {False: 0xE7F000F0, True: 0xDEFF}

# Python 3.11 is slow to look up the member of an enum.
_NO_FLAGS, _JUMP, _EXCHANGE = Flags.NONE, Op.JUMP, Op.EXCHANGE


class Interpreter:
    """An instruction that faults changes no register, and is not counted."""

    def __init__(
        self,
        processor: Processor,
        memory: Bus,
        call_host: Callable[[], None],
        has_vectors: bool,
    ) -> None:
        self._processor = processor
        self._memory = memory
        self._call_host = call_host
        self._accessed: list[int] = []
        self._has_vectors = has_vectors
        self._registers = processor.registers
        self._system_control = SystemControl(processor)
        self._temps = [0] * MAX_TEMPS

    def execute(self, step: Step) -> int | None:
        """Returns the location that the instruction jumped to, if it did."""
        processor, price = self._processor, step.price
        m, target = 0, None
        if executed := step.truth_table >> processor.flags & 1:
            registers = self._registers
            if price.multiplier:
                m = price.multiplier.cycles(registers[price.multiplier.register])
            target = self._run_or_undo(step) if step.instruction.accesses > 1 else self._run(step)
            if step.may_push and processor.stack_floor < registers[SP] < processor.lowest_sp:
                processor.lowest_sp = registers[SP]
            processor.cycles += price.executed
        else:
            processor.cycles += price.skipped
        if step.meter:
            processor.cycles += step.meter(executed == 1, self._accessed, m, target)
            self._accessed.clear()
        elif m:
            processor.cycles += m
        location = step.following if target is None else target
        processor.pc = location & ~1
        processor.thumb = location & 1 == 1
        processor.instructions += 1
        return target

    def _run_or_undo(self, step: Step) -> int | None:
        before = self._registers.copy()
        try:
            return self._run(step)
        except GuestFault:
            self._registers[:] = before
            raise

    def _run(self, step: Step) -> int | None:
        registers, temps = self._registers, self._temps
        for uop in step.instruction.uops:
            # `_read`, written out: this is where cold code spends its time.
            sources = uop.sources
            if not sources:
                return self._control(step, uop.op, [])
            x, y = sources[0], sources[-1]
            a = (
                registers[x.number]
                if type(x) is Reg
                else x.value
                if type(x) is Const
                else temps[x.number]
            )
            b = (
                y.value
                if type(y) is Const
                else registers[y.number]
                if type(y) is Reg
                else temps[y.number]
            )
            op, target, access = uop.op, uop.target, uop.access
            if access is not None:
                size = access.size
                if step.meter:
                    self._accessed.append(a & -size)
                if target is None:
                    self._memory.store(a & -size, size, b)
                    continue
                is_plain = not (a & size - 1 or access.signed)
                value = self._memory.load(a, size) if is_plain else self._load(a, access)
            elif op in RESULTS:
                processor = self._processor
                carry = processor.flags >> 1 & 1
                value = RESULTS[op](a, b, carry)
                if uop.flags is not _NO_FLAGS:
                    new = value >> 31 << 3 if value else Z
                    if op in CARRY_AND_OVERFLOW:
                        new |= CARRY_AND_OVERFLOW[op](a, b, carry)
                    processor.flags ^= (processor.flags ^ new) & uop.flags._value_
                if target is None:
                    continue
            elif op is _JUMP or op is _EXCHANGE:
                return jump_target(step.instruction, a)
            elif (result := self._control(step, op, list(map(self._read, sources)))) is None:
                continue
            elif target is None:
                return result
            else:
                value = result
            if type(target) is Reg:
                registers[target.number] = value
            else:
                temps[target.number] = value
        return None

    def _read(self, operand: Operand) -> int:
        if type(operand) is Const:
            return operand.value
        return (self._registers if type(operand) is Reg else self._temps)[operand.number]

    def _load(self, address: int, access: Access) -> int:
        size = access.size
        misalignment = 8 * (address & size - 1) if size > 2 or self._processor.version == 4 else 0
        value = self._memory.load(address & -size, size)
        if access.signed:  # an odd LDRSH gives its upper byte, sign-extended
            return value - (value >> 8 * size - 1 << 8 * size) >> misalignment & MASK
        return value if access.in_block else rotate_right(value, misalignment)

    def _control(self, step: Step, op: Op, operands: list[int]) -> int | None:
        """Returns the micro-op's result, or the location to continue at."""
        processor, instruction = self._processor, step.instruction
        match op:
            case Op.NOTE_SATURATION:
                processor.saturated |= operands[0] != operands[1]
            case Op.READ_STATUS:
                return processor.spsr if operands[0] else processor.cpsr
            case Op.WRITE_STATUS:
                processor.write_status(bool(operands[0]), operands[1], operands[2])
            case Op.READ_USER:
                return processor.read_user(operands[0])
            case Op.WRITE_USER:
                processor.write_user(*operands)
            case Op.RETURN_FROM_EXCEPTION:
                processor.cpsr = processor.spsr
                return operands[0] | 1 if processor.thumb else operands[0] & ~3
            case Op.TO_COPROCESSOR | Op.FROM_COPROCESSOR if (
                operands[0] == COPROCESSOR
                and processor.version > 4
                and processor.mode is not Mode.USR
            ):
                control, (crn, crm, rd) = self._system_control, operands[2:]
                transfer = control.write if op is Op.TO_COPROCESSOR else control.read
                transfer((crn, crm, instruction.encoding >> 5 & 7), rd)
            case Op.SOFTWARE_INTERRUPT if operands[0] == _SEMIHOSTING_COMMENTS[instruction.thumb]:
                self._call_host()
            case Op.SOFTWARE_INTERRUPT:
                problem = (
                    f"software interrupt {operands[0]:#x}, but there is no operating system or "
                    f"vector table to take it; {BUILD_ADVICE}"
                )
                return self._raise(step, Vector.SOFTWARE_INTERRUPT, problem)
            case _:
                cpu = "arm7tdmi" if processor.version == 4 else "arm946e-s"
                cause = (
                    "GCC puts it at __builtin_trap(), and where a pointer is sure to be null"
                    if instruction.encoding == _COMPILER_TRAPS[instruction.thumb]
                    else f"it is data, or code for another processor (build with -mcpu={cpu})"
                )
                encoding = f"{instruction.encoding:#0{2 + 2 * instruction.size}x}"
                problem = f"undefined instruction {encoding}; {cause}"
                return self._raise(step, Vector.UNDEFINED, problem)
        return None

    def _raise(self, step: Step, vector: Vector, problem: str) -> int:
        if not self._has_vectors:
            raise GuestFault(problem)
        self._processor.enter_exception(vector, Location(step.following).address)
        return vector.address
