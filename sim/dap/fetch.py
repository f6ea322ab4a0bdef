"""Instruction fetch: memory and patches, decoded and priced once.

A *location* is an address with bit 0 set in Thumb state.
"""

from dataclasses import dataclass

from systemorph.sim.dap.memory import BusError, Memory
from systemorph.sim.dap.semantics import RESULTS
from systemorph.sim.dap.timing.fixed import Price, Timing
from systemorph.sim.dap.trace import KINDS
from systemorph.sw.isa.decode import decode
from systemorph.sw.isa.idioms import LOOK_BACK, flow_in_context
from systemorph.sw.isa.ir import MASK, SP, Const, Flow, Instruction, Op, Reg

_STACK_POINTER = Reg(SP)
_ORDINARY_OPS = {*RESULTS, Op.LOAD, Op.STORE, Op.JUMP, Op.EXCHANGE}


@dataclass(frozen=True, slots=True, eq=False)
class Step:
    """An instruction at its place, with its cost.

    `kind` is None unless it is a branch. A system instruction reaches beyond registers, flags and
    memory.
    """

    instruction: Instruction
    location: int
    following: int
    price: Price
    kind: int | None
    is_system: bool
    may_push: bool
    """Whether it may move the stack pointer down from where it was."""


class Fetcher:
    def __init__(self, memory: Memory, timing: Timing) -> None:
        self.patches: set[int] = set()
        self._memory = memory
        self._timing = timing
        self._steps: dict[int, tuple[bytes, Step]] = {}

    def fetch(self, location: int) -> Step:
        """The instruction that memory holds now, whether or not a patch hides it."""
        address = location & ~1
        code = self._memory.buffer[address : address + (2 if location & 1 else 4)]
        cached = self._steps.get(location)
        if cached is None or cached[0] != code:
            cached = self._steps[location] = code, self._prepare(location)
        return cached[1]

    def forget_prices(self) -> None:
        self._steps.clear()

    def _prepare(self, location: int) -> Step:
        address, thumb = location & ~1, bool(location & 1)
        size = 2 if thumb else 4
        if not self._memory.is_ram(address, size):
            raise BusError("jump to", address)
        instruction = self._decode(address, size)
        kind = None
        if instruction.flow is not Flow.NEXT:
            earlier = (address - size * distance for distance in range(1, LOOK_BACK + 1))
            before = [self._decode(at, size) for at in earlier if self._memory.is_ram(at)]
            kind = int(KINDS[flow_in_context(instruction, before)])
        return Step(
            instruction,
            location,
            location + size & MASK,
            self._timing.price(instruction),
            kind,
            any(uop.op not in _ORDINARY_OPS for uop in instruction.uops),
            _may_push(instruction),
        )

    def _decode(self, address: int, size: int) -> Instruction:
        encoding = int.from_bytes(self._memory.buffer[address : address + size], "little")
        return decode(address, encoding, size == 2)


def _may_push(instruction: Instruction) -> bool:
    """Loading a constant into the stack pointer picks another stack, and does not count."""
    for uop in instruction.uops:
        if uop.target == _STACK_POINTER and uop.op is not Op.LOAD:
            last = uop.sources[-1]
            if not isinstance(last, Const):
                return True
            return uop.op is not Op.MOV and (uop.op is not Op.ADD or last.value > MASK >> 1)
    return False
