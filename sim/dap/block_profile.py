"""How often each run of instructions was executed, and in how many cycles."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from systemorph.sim.dap.memory import Memory
from systemorph.sim.dap.trace import BRANCH_EVENT, BranchTrace, Kind
from systemorph.sw.isa.instruction_set import InstructionSet
from systemorph.sw.isa.ir import MASK, Flow, Instruction
from systemorph.sw.isa.location import Location

_RESUMED = len(Kind)  # as a kind of event: what came before it was not the processor's time
_TO_ITS_BRANCH = MASK
_LONGEST_BLOCK = 1 << 16  # instructions; code that was overwritten since may have no end


class Block(NamedTuple):
    start: Location
    stop: int  # the first location that did not run, or `_TO_ITS_BRANCH`


@dataclass
class BlockCounts:
    runs: Counter[Block] = field(default_factory=Counter)
    cycles: Counter[Block] = field(default_factory=Counter)


class BlockProfile(BranchTrace):
    """A trace that is summed as it comes."""

    def __init__(self, memory: Memory, isa: InstructionSet, cycle: int, location: int) -> None:
        super().__init__(memory.arena)
        self._memory, self._isa = memory, isa
        self._last = np.array([(cycle, 0, location, _RESUMED)], BRANCH_EVENT)
        self._counts = BlockCounts()
        self._decoded: dict[Location, Instruction | None] = {}

    def pause(self, cycle: int, location: int) -> None:
        """The cycles from here until `resume` go to no block."""
        self.add_branch(cycle, location, location, Kind.INTERRUPT)

    def resume(self, cycle: int, location: int) -> None:
        self.add_branch(cycle, location, location, _RESUMED)

    def take_counts(self) -> BlockCounts:
        """Since the last call, up to the last branch or pause."""
        self.log.empty()
        counts, self._counts = self._counts, BlockCounts()
        return counts

    def instructions(self, block: Block) -> Iterator[Instruction]:
        """As memory has them now."""
        location = block.start
        for _ in range(_LONGEST_BLOCK):
            if location not in self._decoded:
                self._decoded[location] = self._isa.fetch(location, self._read)
            if location == block.stop or (instruction := self._decoded[location]) is None:
                return
            yield instruction
            if instruction.flow is not Flow.NEXT:
                return
            location = instruction.following

    def _read(self, address: int, size: int) -> bytes | None:
        memory = self._memory
        return memory.read(address, size) if memory.is_ram(memory.resolve(address), size) else None

    def _keep(self, records: memoryview) -> None:
        events = np.concatenate([self._last, np.frombuffer(records, BRANCH_EVENT)])
        self._last, ends = events[-1:].copy(), events[1:]
        stops = np.where(ends["kind"] == Kind.INTERRUPT, ends["source"], _TO_ITS_BRANCH)
        ran = (ends["kind"] != _RESUMED) & (np.diff(events["cycle"]) != 0)
        keys = events["target"][:-1].astype(np.uint64) << np.uint64(32) | stops.astype(np.uint64)
        blocks, which, runs = np.unique(keys[ran], return_inverse=True, return_counts=True)
        cycles = np.bincount(which, np.diff(events["cycle"])[ran]).astype(np.int64)
        for key, count, spent in zip(blocks.tolist(), runs.tolist(), cycles.tolist(), strict=True):
            block = Block(Location(key >> 32), key & MASK)
            self._counts.runs[block] += count
            self._counts.cycles[block] += spent
