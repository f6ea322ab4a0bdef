"""Joins the lanes, the queues and the buffers to each other and to the commit unit."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import wiring

from systemorph.rtl.dna_fabric.commit import CommitUnit
from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.rtl.dna_fabric.memory.buffers import Buffers
from systemorph.rtl.dna_fabric.memory.lanes import SCOPE, LoadLane, StoreLane
from systemorph.rtl.dna_fabric.memory.load_queue import LoadQueue
from systemorph.rtl.dna_fabric.memory.store_queue import StoreQueue
from systemorph.rtl.dna_fabric.sequencer import Sequencer
from systemorph.rtl.dna_fabric.words import FRAME_REGISTER


class MemoryUnit:
    """Its parts are submodules of the fabric itself, which keeps their names in waveforms short."""

    def __init__(self, geometry: Geometry) -> None:
        self.loads = [LoadLane(geometry, lane) for lane in range(geometry.load_lanes)]
        self.stores = [StoreLane(geometry, lane) for lane in range(geometry.store_lanes)]
        self.buffers = Buffers(geometry)
        self.store_queue = StoreQueue(geometry)
        self.load_queue = LoadQueue(geometry)
        self.scope: Any = SCOPE.create(path=("scope",))

    def build(self, m: Module, sequencer: Sequencer, commit: CommitUnit) -> None:
        """The caller adds the load lanes, which are elements, and sets the windows and fences."""
        m.submodules.buffers = buffers = self.buffers
        m.submodules.store_queue = store_queue = self.store_queue
        m.submodules.load_queue = load_queue = self.load_queue
        self._set_scope(m, sequencer, commit)
        for lane, load in enumerate(self.loads):
            wiring.connect(m, load.fetch, buffers.fetches[lane])
            wiring.connect(m, load.forward, store_queue.forwards[lane])
            m.d.comb += load_queue.loads[lane].eq(load.access)
        for lane, store in enumerate(self.stores):
            m.submodules[f"st{lane}"] = store
            wiring.connect(m, store.insert, store_queue.inserts[lane])
            m.d.comb += load_queue.stores[lane].eq(store.access)
        for each, refusal in zip((*self.loads, *self.stores), load_queue.refusals, strict=True):
            wiring.connect(m, self.scope, each.scope)
            wiring.connect(m, each.refusal, refusal)
        wiring.connect(m, store_queue.drain, buffers.drain)
        wiring.connect(m, load_queue.violations, commit.violations)

        timing = sequencer.timing
        m.d.comb += [
            *(
                ours.eq(theirs)
                for ours, theirs in zip(buffers.windows, self.scope.windows, strict=True)
            ),
            load_queue.advance.eq(timing.advance),
            load_queue.clear.eq(timing.switch),
            store_queue.advance.eq(timing.advance),
            store_queue.committed.eq(commit.committed_stores),
            store_queue.squash.eq(timing.switch),
            buffers.flush.eq(sequencer.run),  # the DAP may have written anything since the last run
            buffers.running.eq(timing.running),
            buffers.advance.eq(timing.advance),
            sequencer.stall.eq(Cat(buffers.stall, store_queue.stall)),
        ]

    def _set_scope(self, m: Module, sequencer: Sequencer, commit: CommitUnit) -> None:
        scope, timing, header = self.scope, sequencer.timing, commit.header
        entry_sp = Signal(32)
        m.d.comb += scope.next_first_store.eq(
            Mux(timing.running, scope.first_store + header.stores, commit.committed_stores)
        )
        with m.If(timing.switch | timing.advance & sequencer.wraps):
            m.d.sync += scope.first_store.eq(scope.next_first_store)
        with m.If(timing.switch):
            m.d.sync += entry_sp.eq(commit.registers[FRAME_REGISTER])
        # No store is checked in a context's first clock, which leaves time for these sums.
        # They are rounded outwards to whole words.
        m.d.sync += scope.frame.start.eq((entry_sp + header.frame_start)[2:])
        m.d.sync += scope.frame.end.eq((entry_sp + header.frame_end + 3)[2:])
        m.d.comb += [scope.ending.eq(commit.ending), scope.last_iteration.eq(commit.last_iteration)]
