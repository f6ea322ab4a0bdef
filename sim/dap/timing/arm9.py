"""An ARM9E-S core on memory that never waits (ARM DDI 0165, the chapter on cycle times).

As in that manual's table, an interlock is charged to the instruction whose result comes late. So a
price depends on the two instructions that follow, whatever their conditions.
"""

from collections.abc import Iterator
from itertools import islice

from systemorph.sim.dap.memory import Memory
from systemorph.sim.dap.target import Target
from systemorph.sim.dap.timing.fixed import Price, Timing
from systemorph.sw.isa.decode import decode
from systemorph.sw.isa.ir import Const, Flags, Flow, Instruction, Op, Operand, Reg, Temp

_MULTIPLIES = {Op.MUL, Op.UMULH, Op.SMULH}
_SHIFTS = {Op.LSL, Op.LSR, Op.ASR, Op.ROR, Op.RRX}
_LOGICAL = {Op.AND, Op.OR, Op.XOR, Op.BIC}
_REFILL = 2
_FLAGS_FIELD = 0xFF00_0000


class Arm9Timing(Timing):
    lookahead = 2

    def __init__(self, target: Target, memory: Memory) -> None:
        super().__init__(target)
        self._memory = memory

    def price(self, instruction: Instruction) -> Price:
        cycles = _issue_cycles(instruction)
        late, latency = _late_result(instruction)
        for later in islice(self._after(instruction), latency):
            if late in _operands(later, forwarded=not instruction.accesses):
                cycles += latency
                break
            if _issue_cycles(later) > 1 or any(uop.target == late for uop in later.uops):
                break
            latency -= 1
        return Price(cycles, 1, cycles, None)

    def interrupt_cycles(self, location: int, vector: int) -> int:
        return 1 + _REFILL

    def _after(self, instruction: Instruction) -> Iterator[Instruction]:
        size = instruction.size
        for address in range(instruction.address + size, 1 << 32, size):
            if not self._memory.is_ram(self._memory.resolve(address), size):
                return
            encoding = int.from_bytes(self._memory.read(address, size), "little")
            yield decode(address, encoding, instruction.thumb, version=5)


def _issue_cycles(instruction: Instruction) -> int:
    uops, jumps = instruction.uops, instruction.flow is not Flow.NEXT
    ops = {uop.op for uop in uops}
    if words := instruction.accesses:
        if any(uop.access and uop.access.in_block for uop in uops):
            return words + 2 * _REFILL if jumps else max(words, 2)
        return words + bool(ops & _SHIFTS) + 2 * _REFILL * jumps
    if ops & _MULTIPLIES:
        is_long = sum(type(uop.target) is Reg for uop in uops) == 2
        of_halves = any(uop.op in _MULTIPLIES and type(uop.sources[1]) is Temp for uop in uops)
        return 1 + (not of_halves) + is_long + 2 * _sets_flags(instruction)
    if jumps:
        computes = uops[-1].op is not Op.EXCHANGE and bool(ops & (_SHIFTS | _LOGICAL))
        return 1 + _REFILL + computes
    match uops[-1].op, uops[-1].sources:
        case Op.SOFTWARE_INTERRUPT | Op.UNDEFINED, _:
            return 1 + _REFILL
        case Op.READ_STATUS, _:
            return 2
        case Op.WRITE_STATUS, (_, _, mask):
            return 1 if mask == Const(_FLAGS_FIELD) else 3
    return 1 + instruction.internal_cycles  # a shift by a register


def _sets_flags(instruction: Instruction) -> bool:
    return any(uop.flags is not Flags.NONE for uop in instruction.uops)


def _late_result(instruction: Instruction) -> tuple[Operand | None, int]:
    """A register, and for how many cycles after the instruction it cannot be read."""
    uops = instruction.uops
    if instruction.flow is not Flow.NEXT:
        return None, 0
    if loads := [uop for uop in uops if uop.op is Op.LOAD]:
        load = max(loads, key=lambda uop: uop.target.number if type(uop.target) is Reg else -1)
        assert load.access
        if load.access.in_block and len(loads) == 1:
            return None, 0  # it has taken a second cycle already
        late = load.target if type(load.target) is Reg else uops[-1].target  # a swap moves it last
        return late, 1 if load.access.size == 4 else 2
    if any(uop.op in _MULTIPLIES or uop.op is Op.NOTE_SATURATION for uop in uops):
        return uops[-1].target, 0 if _sets_flags(instruction) else 1
    return None, 0


def _operands(instruction: Instruction, forwarded: bool) -> set[Operand]:
    """With `forwarded`, all but a multiplication's accumulator, which the multiplier passes on."""
    uops = instruction.uops
    if forwarded and any(uop.op in _MULTIPLIES for uop in uops):
        uops = tuple(uop for uop in uops if uop.op in _MULTIPLIES | _SHIFTS | _LOGICAL)
    return {source for uop in uops for source in uop.sources}
