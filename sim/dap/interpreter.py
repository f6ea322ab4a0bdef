"""One instruction at a time: cold code, and everything that translated code leaves out."""

from collections.abc import Callable
from functools import lru_cache

from systemorph.sim.dap.fetch import Step
from systemorph.sim.dap.memory import Memory
from systemorph.sim.dap.processor import GuestFault, Processor, Vector
from systemorph.sim.dap.semantics import (
    CARRY_AND_OVERFLOW,
    RESULTS,
    TRUTH_TABLES,
    Z,
    rotate_right,
)
from systemorph.sim.dap.timing.fixed import Meter, Timing
from systemorph.sw.isa.ir import MASK, SP, Access, Const, Op, Operand, Reg, Temp, Uop

_SEMIHOSTING_COMMENTS = {False: 0x123456, True: 0xAB}

# Actions work on one list: the registers, then a slot for each temporary and constant.
# A jump returns its location.
Action = Callable[[list[int]], int | None]


class Interpreter:
    """An instruction that faults changes no register, and is not counted."""

    def __init__(
        self,
        processor: Processor,
        memory: Memory,
        timing: Timing,
        call_host: Callable[[], None],
        has_vectors: bool,
    ) -> None:
        self._processor = processor
        self._memory = memory
        self._timing = timing
        self._call_host = call_host
        self._accessed: list[int] = []
        self._has_vectors = has_vectors
        self._plan = lru_cache(maxsize=1 << 16)(self._make_plan)

    def execute(self, step: Step) -> int | None:
        """Returns the location that the instruction jumped to, if it did."""
        processor = self._processor
        truth_table, slots, actions, meter = self._plan(step)
        price, m, target = step.price, 0, None
        executed = truth_table >> processor.flags & 1 == 1
        self._accessed.clear()
        if executed:
            registers = processor.registers
            if price.multiplier:
                m = price.multiplier.cycles(registers[price.multiplier.register])
            values = registers + slots
            for action in actions:
                target = action(values)
            registers[:] = values[:15]
            if step.may_push and processor.stack_floor < registers[SP] < processor.lowest_sp:
                processor.lowest_sp = registers[SP]
        cycles = price.executed if executed else price.skipped
        cycles += meter(executed, self._accessed, m, target) if meter else m
        location = step.following if target is None else target
        processor.pc = location & ~1
        processor.thumb = location & 1 == 1
        processor.cycles += cycles
        processor.instructions += 1
        return target

    def _make_plan(self, step: Step) -> tuple[int, list[int], list[Action], Meter | None]:
        slots: list[int] = []
        temps: dict[int, int] = {}

        def index(operand: Operand | None) -> int:
            if isinstance(operand, Reg):
                return operand.number
            if isinstance(operand, Temp) and operand.number in temps:
                return temps[operand.number]
            slots.append(operand.value if isinstance(operand, Const) else 0)
            if isinstance(operand, Temp):
                temps[operand.number] = 14 + len(slots)
            return 14 + len(slots)

        actions = [
            self._action(step, uop, index(uop.target), [index(source) for source in uop.sources])
            for uop in step.instruction.uops
        ]
        return (
            TRUTH_TABLES[step.instruction.cond],
            slots,
            actions,
            self._timing.meter(step.instruction),
        )

    def _action(self, step: Step, uop: Uop, target: int, sources: list[int]) -> Action:
        if uop.op in RESULTS:
            return self._data_action(uop, target, sources[0], sources[-1])
        if uop.access:
            return self._memory_action(uop.op, uop.access, target, sources[0], sources[-1])
        if uop.op in (Op.JUMP, Op.EXCHANGE):
            a = sources[0]
            if uop.op is Op.EXCHANGE:
                return lambda values: values[a] if values[a] & 1 else values[a] & ~3
            if step.instruction.thumb:
                return lambda values: values[a] | 1
            return lambda values: values[a] & ~3

        def system(values: list[int]) -> int | None:
            # These may switch register banks, so they work on the processor itself.
            self._processor.registers = values[:15]
            result = self._system(step, uop.op, [values[source] for source in sources])
            values[:15] = self._processor.registers
            if uop.target is None or result is None:
                return result
            values[target] = result
            return None

        return system

    def _data_action(self, uop: Uop, target: int, a: int, b: int) -> Action:
        processor, compute, changed = self._processor, RESULTS[uop.op], uop.flags.value
        carry_and_overflow = CARRY_AND_OVERFLOW.get(uop.op, lambda a, b, carry: 0)

        def plain(values: list[int]) -> None:
            values[target] = compute(values[a], values[b], processor.flags >> 1 & 1)

        def setting_flags(values: list[int]) -> None:
            operands = values[a], values[b], processor.flags >> 1 & 1
            result = values[target] = compute(*operands)
            flags = (result >> 31 << 3 if result else Z) | carry_and_overflow(*operands)
            processor.flags = processor.flags & ~changed | flags & changed

        return setting_flags if changed else plain

    def _memory_action(self, op: Op, access: Access, target: int, a: int, b: int) -> Action:
        memory, size, signed = self._memory, access.size, access.signed
        rotates, note = not access.in_block, self._accessed.append

        def store(values: list[int]) -> None:
            note(values[a] & -size)
            memory.store(values[a] & -size, size, values[b])

        def load(values: list[int]) -> None:
            note(values[a] & -size)
            misalignment = 8 * (values[a] & size - 1)
            value = memory.load(values[a] & -size, size)
            if signed:  # an odd LDRSH gives its upper byte, sign-extended
                value = value - (value >> 8 * size - 1 << 8 * size) >> misalignment & MASK
            elif misalignment and rotates:
                value = rotate_right(value, misalignment)
            values[target] = value

        return load if op is Op.LOAD else store

    def _system(self, step: Step, op: Op, operands: list[int]) -> int | None:
        """Returns the micro-op's result, or the location to continue at."""
        processor, instruction = self._processor, step.instruction
        match op:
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
            case Op.SOFTWARE_INTERRUPT if operands[0] == _SEMIHOSTING_COMMENTS[instruction.thumb]:
                self._call_host()
            case Op.SOFTWARE_INTERRUPT:
                problem = f"software interrupt {operands[0]:#x}, and the program has no vectors"
                return self._raise(step, Vector.SOFTWARE_INTERRUPT, problem)
            case _:
                problem = (
                    f"undefined instruction {instruction.encoding:#0{2 + 2 * instruction.size}x}; "
                    "it is data, or code for another processor (build with -mcpu=arm7tdmi)"
                )
                return self._raise(step, Vector.UNDEFINED, problem)
        return None

    def _raise(self, step: Step, vector: Vector, problem: str) -> int:
        if not self._has_vectors:
            raise GuestFault(problem)
        self._processor.enter_exception(vector, step.following & ~1)
        return vector.address
