"""One instruction at a time: cold code, and everything that translated code leaves out."""

from abc import ABC, abstractmethod
from collections.abc import Callable

from systemorph.sim.dap.fetch import Step
from systemorph.sim.dap.memory import Bus
from systemorph.sim.dap.processor import GuestFault, Processor
from systemorph.sim.dap.semantics import (
    CARRY_AND_OVERFLOW,
    RESULTS,
    Z,
    flags_of_difference,
    jump_target,
)
from systemorph.sw.isa.ir import MAX_TEMPS, Access, Const, Flags, Op, Operand, Reg

CallHost = Callable[[int, int], int]
"""From a semihosting operation and its parameter to its result."""

# Python 3.11 is slow to look up the member of an enum.
_NO_FLAGS, _JUMP, _EXCHANGE = Flags.NONE, Op.JUMP, Op.EXCHANGE


class Interpreter(ABC):
    """An instruction that faults changes no register, and is not counted.

    `arm/` and `riscv/` add what the IR leaves to the architecture.
    """

    def __init__(self, processor: Processor, memory: Bus) -> None:
        self._processor = processor
        self._memory = memory
        self._accessed: list[int] = []
        self._registers = processor.registers
        self._temps = [0] * MAX_TEMPS

    def execute(self, step: Step) -> int | None:
        """Returns the location that the instruction jumped to, if it did."""
        processor, price = self._processor, step.price
        m, target = 0, None
        compares = step.instruction.compares
        flags = flags_of_difference(*map(self._read, compares)) if compares else processor.flags
        if executed := step.truth_table >> flags & 1:
            registers = self._registers
            if price.multiplier:
                m = price.multiplier.cycles(registers[price.multiplier.register])
            target = self._run_or_undo(step) if step.instruction.accesses > 1 else self._run(step)
            if step.may_push and processor.lowest_sp:
                sp = registers[processor.isa.stack_pointer]
                if processor.stack_floor < sp < processor.lowest_sp:
                    processor.lowest_sp = sp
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
                    (self._store_unaligned if a & size - 1 else self._memory.store)(a, size, b)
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

    @abstractmethod
    def _load(self, address: int, access: Access) -> int:
        """One that is signed or unaligned."""

    @abstractmethod
    def _store_unaligned(self, address: int, size: int, value: int) -> None: ...

    @abstractmethod
    def _control(self, step: Step, op: Op, operands: list[int]) -> int | None:
        """Returns the micro-op's result, or the location to continue at."""
