"""Instruction fetch: memory and patches, decoded and priced once.

On the model's hot paths a location is the plain number of a `Location`, which is quicker.
"""

from dataclasses import dataclass

from systemorph.sim.dap.memory import BusError, Memory
from systemorph.sim.dap.processor import Processor
from systemorph.sim.dap.semantics import RESULTS, TRUTH_TABLES
from systemorph.sim.dap.timing.fixed import Meter, Price, Timing
from systemorph.sim.dap.trace import KINDS
from systemorph.sw.isa.decode import decode
from systemorph.sw.isa.idioms import flow_in_context, look_back
from systemorph.sw.isa.ir import MASK, Const, Flow, Instruction, Op, Reg, Uop
from systemorph.sw.isa.riscv import rv32
from systemorph.sw.isa.riscv.builder import size_of

_ORDINARY_OPS = {*RESULTS, Op.LOAD, Op.STORE, Op.JUMP, Op.EXCHANGE, Op.NOTE_SATURATION}
_MOST_STEPS = 1 << 17  # kept decoded; more spares a large program decoding, for host memory
_BLANK = bytes(256)
_NEXT, _STORE = Flow.NEXT, Op.STORE  # Python 3.11 is slow to look up the member of an enum

PIPELINE_DEPTH = 2
"""The instructions that have been fetched when the one before them runs."""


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
    start: int
    end: int
    code: bytes
    """What it was made from, and where that lies in the buffer, with any mirror resolved."""
    price: Price
    meter: Meter | None
    kind: int | None
    is_system: bool
    stores: bool
    may_push: bool
    """Whether it may move the stack pointer down from where it was."""


class Fetcher:
    def __init__(self, memory: Memory, timing: Timing, processor: Processor) -> None:
        self.patches: set[int] = set()
        self._memory, self._buffer = memory, memory.buffer
        self._timing = timing
        self._version, self._is_riscv = processor.version, processor.isa == rv32.RV32
        self._stack_pointer = processor.isa.stack_pointer
        self._steps: dict[int, Step] = {}

    def fetch(self, location: int) -> Step:
        """The instruction that memory holds now, whether or not a patch hides it."""
        step = self._steps.get(location)
        if step is None or step.code != self._buffer[step.start : step.end]:
            if len(self._steps) >= _MOST_STEPS:
                self._steps.clear()
            step = self._steps[location] = self.prepare(location)
        return step

    def forget_prices(self) -> None:
        self._steps.clear()

    def prepare(self, location: int, fetched: bytes = b"") -> Step:
        """From memory, unless the instruction has been `fetched` already."""
        address, thumb = location & ~1, location & 1 == 1
        size, timing = 2 if thumb else 4, self._timing
        if self._is_riscv and self._memory.is_ram(address, 2):
            size = size_of(self._buffer[address])
        start = address
        if not self._memory.is_ram(start, size):
            start = self._memory.resolve(address)
            if not self._memory.is_ram(start, size):
                raise BusError("jump to", address)
        end = start + size + size * timing.lookahead
        code = self._buffer[start:end]
        encoding = int.from_bytes(fetched or code[:size], "little")
        if not encoding and self._buffer[start : start + len(_BLANK)] == _BLANK:
            raise BlankCode("jump to", address)
        if self._is_riscv:
            instruction = rv32.decode(address, encoding)
        else:
            instruction = decode(address, encoding, thumb, self._version)
        is_system = stores = may_push = False
        for uop in instruction.uops:
            op, target = uop.op, uop.target
            if op is _STORE:
                stores = True
            elif op not in _ORDINARY_OPS:
                is_system = True
            if type(target) is Reg and target.number == self._stack_pointer:
                may_push = _may_push(uop)
        return Step(
            instruction,
            TRUTH_TABLES[instruction.cond],
            location,
            location + size & MASK,
            start,
            end,
            code,
            timing.price(instruction),
            timing.meter(instruction),
            None if instruction.flow is _NEXT else self._kind(instruction),
            is_system,
            stores,
            may_push,
        )

    def prepare_private(self, instruction: Instruction) -> Step:
        """A system instruction from a memory that only fetch sees, with no cache before it."""
        location, truth_table = instruction.location, TRUTH_TABLES[instruction.cond]
        price = self._timing.price(instruction)
        place = (location, instruction.following, 0, 0, b"")
        return Step(instruction, truth_table, *place, price, None, None, True, False, False)

    def _kind(self, branch: Instruction) -> int:
        before, size = [], branch.size
        for distance in range(1, 1 if self._is_riscv else look_back(branch) + 1):
            at = branch.address - size * distance
            step = self._steps.get(at | branch.thumb)
            if step and step.code == self._buffer[step.start : step.end]:
                before.append(step.instruction)
            elif self._memory.is_ram(start := self._memory.resolve(at)):
                encoding = int.from_bytes(self._buffer[start : start + size], "little")
                before.append(decode(at, encoding, branch.thumb, self._version))
        return int(KINDS[flow_in_context(branch, before)])


def _may_push(uop: Uop) -> bool:
    """Loading or moving a constant into the stack pointer picks another stack, and is no push."""
    step = uop.sources[-1]
    if uop.op is Op.LOAD or not isinstance(step, Const):
        return uop.op is not Op.LOAD
    return uop.op is not Op.MOV and (uop.op is not Op.ADD or step.value > MASK >> 1)
