"""Instruction fetch: memory and patches, decoded and priced once.

On the model's hot paths a location is the plain number of a `Location`, which is quicker.
"""

from dataclasses import dataclass

from systemorph.sim.dap.memory import BusError, Memory
from systemorph.sim.dap.semantics import RESULTS, TRUTH_TABLES
from systemorph.sim.dap.timing.fixed import Meter, Price, Timing
from systemorph.sim.dap.trace import KINDS
from systemorph.sw.isa.decode import decode
from systemorph.sw.isa.idioms import flow_in_context, look_back
from systemorph.sw.isa.ir import MASK, SP, Const, Flow, Instruction, Op, Reg, Uop

_ORDINARY_OPS = {*RESULTS, Op.LOAD, Op.STORE, Op.JUMP, Op.EXCHANGE}
_MOST_STEPS = 1 << 17  # kept decoded; more spares a large program decoding, for host memory
_BLANK = bytes(256)


class BlankCode(BusError):
    """Zeros are instructions that do nothing, and a lost guest would run through megabytes."""


@dataclass(slots=True, eq=False)
class Step:
    """An instruction at its place, with its cost.

    `kind` is None unless it is a branch. A system instruction reaches beyond registers, flags and
    memory.
    """

    instruction: Instruction
    truth_table: int
    location: int
    following: int
    code: bytes
    price: Price
    meter: Meter | None
    kind: int | None
    is_system: bool
    may_push: bool
    """Whether it may move the stack pointer down from where it was."""


class Fetcher:
    def __init__(self, memory: Memory, timing: Timing) -> None:
        self.patches: set[int] = set()
        self._memory = memory
        self._timing = timing
        self._steps: dict[int, Step] = {}

    def fetch(self, location: int) -> Step:
        """The instruction that memory holds now, whether or not a patch hides it."""
        address = self._memory.resolve(location & ~1)
        code = self._memory.buffer[address : address + (2 if location & 1 else 4)]
        step = self._steps.get(location)
        if step is None or step.code != code:
            if len(self._steps) >= _MOST_STEPS:
                self._steps.clear()
            step = self._steps[location] = self._prepare(location, code)
        return step

    def forget_prices(self) -> None:
        self._steps.clear()

    def _prepare(self, location: int, code: bytes) -> Step:
        address, thumb = location & ~1, location & 1 == 1
        size = 2 if thumb else 4
        original = self._memory.resolve(address)
        if not self._memory.is_ram(original, size):
            raise BusError("jump to", address)
        encoding = int.from_bytes(code, "little")
        if not encoding and self._memory.buffer[original : original + len(_BLANK)] == _BLANK:
            raise BlankCode("jump to", address)
        instruction = decode(address, encoding, thumb)
        is_system, may_push = original != address, False  # code in a mirror is never translated
        for uop in instruction.uops:
            if uop.op not in _ORDINARY_OPS:
                is_system = True
            if type(uop.target) is Reg and uop.target.number == SP:
                may_push = _may_push(uop)
        return Step(
            instruction,
            TRUTH_TABLES[instruction.cond],
            location,
            location + size & MASK,
            code,
            self._timing.price(instruction),
            self._timing.meter(instruction),
            None if instruction.flow is Flow.NEXT else self._kind(instruction),
            is_system,
            may_push,
        )

    def _kind(self, branch: Instruction) -> int:
        before = []
        for distance in range(1, look_back(branch) + 1):
            at = branch.address - branch.size * distance
            code = self._memory.buffer[at : at + branch.size]
            if (step := self._steps.get(at | branch.thumb)) and step.code == code:
                before.append(step.instruction)
            elif self._memory.is_ram(at):
                before.append(decode(at, int.from_bytes(code, "little"), branch.thumb))
        return int(KINDS[flow_in_context(branch, before)])


def _may_push(uop: Uop) -> bool:
    """Loading or moving a constant into the stack pointer picks another stack, and is no push."""
    step = uop.sources[-1]
    if uop.op is Op.LOAD or not isinstance(step, Const):
        return uop.op is not Op.LOAD
    return uop.op is not Op.MOV and (uop.op is not Op.ADD or step.value > MASK >> 1)
