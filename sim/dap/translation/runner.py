"""Which blocks are in which unit, and the way in and out of them.

Each batch of blocks is a new unit. Passing between units takes time, and wasmtime frees none of
them alone, so now and then all blocks are linked afresh in a new store. Once they have run
for long enough, that store is an optimising one, whose code is about twice as fast.
"""

import struct
from collections.abc import Iterator, Mapping, Sequence

from systemorph.sim.dap.memory import Memory
from systemorph.sim.dap.processor import Processor
from systemorph.sim.dap.semantics import C, N, V, Z
from systemorph.sim.dap.translation.blocks import Block, Site
from systemorph.sim.dap.translation.frame import GOES_ON
from systemorph.sim.dap.translation.polling import Polls
from systemorph.sim.dap.translation.recording import Recorder
from systemorph.sim.dap.translation.runtime import Store
from systemorph.sim.dap.translation.units import MAX_UNIT_BYTES, MAX_UNITS, Linker
from systemorph.sw.isa.ir import MASK

_LONGEST_RUN = 1 << 24  # cycles; Python sees a signal only between runs
_LEAST_CROSSINGS = 50_000  # between units; these take as long as the smallest module
_CROSSINGS_PER_BYTE = 2  # and these as long as linking a byte of blocks
_WASTE_TOLERATED = 1 << 20  # bytes of dropped units, beyond as many as are in use
_OPTIMISE_AFTER = 4000  # instructions run for each byte of blocks; it would have saved its cost
_LEAST_BYTES = 4000  # that take as long to optimise as the smallest module

_FLAG_WORDS = [
    ((flags & N) << 28, int(not flags & Z), int(flags & C > 0), (flags & V) << 31)
    for flags in range(16)
]


class Runner:
    def __init__(
        self,
        processor: Processor,
        memory: Memory,
        recorders: Sequence[Recorder],
        sites: Mapping[int, Site],
        polls: Polls,
    ) -> None:
        self.entries: dict[int, int] = {}
        """The unit of each block that is linked."""
        self.last_address = 0
        self._processor, self._arena = processor, memory.arena
        self._recorders, self._sites, self._polls = recorders, sites, polls
        self._memories = memory.buffer, memory.permits, memory.arena.buffer
        self._linker = Linker(self._memories, memory.arena, len(processor.registers))
        # As `frame.SHARED` has it.
        self._state = struct.Struct(f"<qIIiiIIIII4I{len(processor.registers)}I")
        self._blocks: dict[int, Block] = {}
        self._unlinked: set[int] = set()
        self._units: dict[int, list[int]] = {}
        self._last_unit = 0
        self._store: Store | None = None
        self._bytes = self._linked_bytes = 0
        self._is_scattered = False
        self._retired_in_store = 0

    def add(self, location: int, block: Block) -> None:
        self._blocks[location] = block
        self._bytes += block.size
        self._unlinked.add(location)

    def remove(self, location: int) -> None:
        """The rest of its unit may jump to it, so they wait for the next `link`."""
        if location in self.entries:
            self._unlink(self.entries[location])
        self._bytes -= self._blocks.pop(location).size
        self._unlinked.remove(location)

    def link(self) -> None:
        if not self._unlinked:
            return
        is_wasteful = self._linked_bytes > 2 * self._bytes + _WASTE_TOLERATED
        if self._store is None or is_wasteful or self._last_unit > MAX_UNITS // 2:
            self._start_afresh()
        elif self._store.optimises and len(self._unlinked) > len(self.entries):
            self._start_afresh()  # a patch or a rewrite has undone most of it, and may again
        self._link_the_rest()

    def run(self, location: int, limit: int) -> Site | None:
        """Returns where a block stopped, unless the run came to a location that has none."""
        processor, buffer, state = self._processor, self._arena.buffer, self._state
        assert self._store
        budget = min(limit - processor.cycles, _LONGEST_RUN)
        for recorder in self._recorders:
            budget = min(budget, recorder.log.make_room())  # a branch takes at least a cycle
        deadline = processor.cycles + budget
        # fmt: off
        state.pack_into(
            buffer, 0, deadline, location, MASK, GOES_ON, budget, 0, 0,
            processor.lowest_sp, processor.stack_floor, processor.saturated,
            *_FLAG_WORDS[processor.flags], *processor.registers,
        )
        while True:
            self._store.run()
            (
                _, location, source, number, left, retired, address,
                processor.lowest_sp, _, processor.saturated,
                negative, nonzero, carry, overflow, *registers,
            ) = words = state.unpack_from(buffer)
            # fmt: on
            site = self._sites.get(number)
            if not site or (location := site.step.location) not in self._polls.sites:
                break
            sizes = [uop.access.size for uop in site.step.instruction.uops if uop.access]
            if not sizes or not self._polls.foresee(address, sizes[0]):
                break
            state.pack_into(buffer, 0, deadline, location, *words[2:])
        self._polls.settle()
        if site:
            left -= site.cycles
            retired += site.instructions
            self.last_address = address
        elif source != MASK:
            processor.last_jump = source, location
        processor.registers[:] = registers
        processor.flags = negative >> 31 << 3 | (0 if nonzero else Z) | carry << 1 | overflow >> 31
        processor.pc, processor.thumb = location & ~1, location & 1 == 1
        processor.cycles = deadline - left
        processor.instructions += retired
        self._retired_in_store += retired
        if self._retired_in_store > _OPTIMISE_AFTER * (_LEAST_BYTES + self._bytes) and (
            not self._store.optimises
        ):
            self._start_afresh(optimise=True)
            self._link_the_rest()
        elif self._is_scattered:
            crossings = self._arena.words[self._linker.crossings >> 2]
            if crossings > _LEAST_CROSSINGS + _CROSSINGS_PER_BYTE * self._bytes:
                self._start_afresh()
                self._link_the_rest()
        return site

    def _link_the_rest(self) -> None:
        assert self._store
        self._is_scattered = bool(self.entries)
        for blocks in self._split(sorted(self._unlinked)):
            unit = self._last_unit = self._last_unit + 1
            self._store.add(self._linker.unit(unit, blocks))
            self._units[unit] = list(blocks)
            for place, location in enumerate(blocks):
                self._linker.directory.enter(location, unit, place)
                self.entries[location] = unit
        self._unlinked.clear()

    def _start_afresh(self, optimise: bool = False) -> None:
        for unit in list(self._units):
            self._unlink(unit)
        self._store = Store(self._memories, self._linker.dispatcher(), optimise)
        self._retired_in_store = 0
        self._last_unit, self._linked_bytes, self._is_scattered = 0, 0, False
        self._arena.words[self._linker.crossings >> 2] = 0

    def _unlink(self, unit: int) -> None:
        for location in self._units[unit]:
            self._linker.directory.enter(location, 0)
            del self.entries[location]
        self._unlinked.update(self._units.pop(unit))

    def _split(self, locations: Sequence[int]) -> Iterator[dict[int, Block]]:
        blocks: dict[int, Block] = {}
        size = 0
        for location in locations:
            block = blocks[location] = self._blocks[location]
            size += block.size
            self._linked_bytes += block.size
            if size >= MAX_UNIT_BYTES or location == locations[-1]:
                yield blocks
                blocks, size = {}, 0
