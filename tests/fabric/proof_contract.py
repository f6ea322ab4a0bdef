"""What the commit and memory units promise, as a circuit whose outputs must never rise.

It holds the real sequencer, commit unit and memory unit, and stands in for the elements, the loader
and memory. The solver chooses, in every clock, each address, predicate and branch outcome, whether
a run begins or is interrupted, and whether memory is ready or answers.

The solver also picks one store of one iteration to watch. Every store's data is its place in
program order: before that one, that one, or after it. Nothing in the hardware depends on data, so
what holds for the watched store holds for all.
"""

from dataclasses import replace
from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple

from amaranth import Cat, ClockDomain, Const, Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from systemorph.rtl.dna_fabric import latencies, words
from systemorph.rtl.dna_fabric.commit import CommitUnit
from systemorph.rtl.dna_fabric.geometry import SMALL
from systemorph.rtl.dna_fabric.memory.unit import MemoryUnit
from systemorph.rtl.dna_fabric.sequencer import Sequencer
from systemorph.rtl.dna_fabric.words import Action, Condition, Unit
from systemorph.sw.synthesis.image.configuration import pack

TINY = replace(
    SMALL,
    banks=1,
    contexts=4,
    load_lanes=1,
    lane_slots=2,
    buffer_lines=2,
    load_history=1,
    store_queue=4,
    probes=2,
    iterations=4,
    slots=2,
    write_ports=2,
    port_bits=32,
)
WINDOW_BYTES = 8  # and as many after it, which are refused
PROMISES = ("out_of_order", "uncommitted_store", "lost_store", "bad_commit", "bad_register")
WITNESSES = ("store_leaves", "failure_after_store", "exit_between_stores", "full_queue")


class Loop(NamedTuple):
    """Clocks from an iteration's start. In program order it is a guard, a store, an exit, a write
    to r0, and perhaps another store. The exit may chain to the loop's own head."""

    interval: int
    guard: int
    exit: int
    write: int
    stores: tuple[int, ...]
    load: int | None = None

    @property
    def commit(self):
        accessed = max(*self.stores, self.load or 0) + latencies.ACCESS_TO_COMMIT
        return max(accessed, max(self.guard, self.exit, self.write) + latencies.SAMPLE_TO_COMMIT)


LOOPS = {
    # An iteration begins in every clock, and stores before its guard is known.
    "overlapped": (replace(TINY, slots=1, write_ports=16), Loop(1, 1, 0, 0, stores=(0,))),
    # The second store runs before the first, and before those of the last iteration commit.
    "reversed": (TINY, Loop(2, 2, 1, 0, stores=(1, 0))),
    # A load competes for the port, stalls the array, and runs ahead of both stores.
    "loading": (TINY, Loop(2, 2, 1, 0, stores=(1, 2), load=0)),
}


class Place(IntEnum):
    BEFORE = 1
    WATCHED = 2
    AFTER = 3


_IF_ZERO = {"test": {"condition": Condition.EQ, "table": 0b1010}}


def configuration(loop):
    """Each unit's words, in order of phase."""

    def at(clock):
        return {"time": {"stage": clock // loop.interval, "phase": clock % loop.interval}}

    def access(clock, position):
        order = position - clock // loop.interval * len(loop.stores)
        return at(clock) | {"predicate": _IF_ZERO, "order": order}

    header = at(loop.commit) | {"interval": loop.interval, "stores": len(loop.stores)}
    guard = at(loop.guard) | {"predicate": _IF_ZERO, "action": Action.FAIL}
    leave = at(loop.exit) | {"predicate": _IF_ZERO, "action": Action.EXIT, "stores": 1, "chain": 1}
    stores = [access(clock, position) for position, clock in enumerate(loop.stores)]
    units = {
        (Unit.HEADER, 0): (words.HEADER, [header]),
        (Unit.PROBE, 0): (words.PROBE, [guard]),
        (Unit.PROBE, 1): (words.PROBE, [leave]),
        (Unit.WRITE_BACK, 0): (words.WRITE_BACK, [at(loop.write) | {"after": 2}]),
        (Unit.STORE, 0): (words.STORE, sorted(stores, key=lambda word: word["time"]["phase"])),
    }
    if loop.load is not None:
        units[Unit.LOAD, 0] = words.LOAD, [access(loop.load, len(stores)) | {"ahead": 1}]
    return [
        (unit, index, slot, word is slots[-1], pack(layout, word))
        for (unit, index), (layout, slots) in units.items()
        for slot, word in enumerate(slots)
    ]


def status(zero):
    return zero << words.STATUS["z"].offset


class Contract(wiring.Component):
    def __init__(self, geometry, loop):
        self._geometry, self._loop = geometry, loop
        bits = ("run", "interrupt", "hold", "ready", "answer", "guard", "exit", "watch", "second")
        super().__init__(
            {
                **{name: In(1) for name in (*bits, "stores", "loads")},
                # One of two bytes, in one of two words, inside the window or outside it.
                **{name: In(3) for name in ("store_at", "load_at")},
                **{name: Out(1) for name in (*PROMISES, *WITNESSES)},
            }
        )

    def elaborate(self, platform):
        m = Module()
        m.domains.sync = ClockDomain(reset_less=True)
        self._build(m)
        self._configure(m)
        self._answer_reads(m)
        self._follow_iterations(m)
        self._check_commits(m)
        self._check_port(m)
        return m

    def _build(self, m):
        """As `Fabric` does."""
        m.submodules.sequencer = self._sequencer = sequencer = Sequencer(self._geometry)
        m.submodules.commit = self._commit = commit = CommitUnit(self._geometry)
        self._memory = memory = MemoryUnit(self._geometry)
        memory.build(m, sequencer, commit)
        (load,), (store,) = memory.loads, memory.stores
        m.submodules.load = load
        self._units = load, store, commit
        for unit in self._units:
            wiring.connect(m, sequencer.timing, unit.timing)
        wiring.connect(m, commit.verdict, sequencer.verdict)
        self._busy = ~sequencer.idle | ~memory.store_queue.empty | memory.buffers.holding
        m.d.comb += [
            sequencer.interval.eq(commit.header.interval),
            sequencer.run.eq(self.run & ~self._busy),
            sequencer.hold.eq(self.hold),
            sequencer.interrupt.eq(self.interrupt),
            commit.interrupt.eq(self.interrupt),
            commit.probes[0].wire.eq(status(self.guard)),
            commit.probes[1].wire.eq(status(self.exit)),
            memory.scope.windows[0].end.eq(WINDOW_BYTES // 4),
            memory.buffers.memory.request.ready.eq(self.ready),
        ]
        for lane, at, enabled in (
            (store, self.store_at, self.stores),
            (load, self.load_at, self.loads),
        ):
            m.d.comb += lane.base.wire.eq(Cat(at[0], 0, at[1:]))
            m.d.comb += lane.predicate_tap.wire.eq(status(enabled))

    def _configure(self, m):
        """The loader: a word a clock, once."""
        image = configuration(self._loop)
        step = Signal(range(len(image) + 1))
        m.d.sync += step.eq(step + (step < len(image)))
        m.d.comb += self._sequencer.loaded.eq(step == len(image))
        for loader in (unit.loader for unit in self._units):
            for number, (unit, index, slot, last, payload) in enumerate(image):
                with m.If(step == number):
                    m.d.comb += [loader.busy.eq(1), loader.write.eq(1), loader.unit.eq(unit)]
                    m.d.comb += [loader.index.eq(index), loader.slot.eq(slot)]
                    m.d.comb += [loader.last.eq(last), loader.payload.eq(payload)]

    def _answer_reads(self, m):
        """Memory's one rule: it answers only reads that it has taken."""
        port, unanswered = self._memory.buffers.memory, Signal(4)
        reads = port.request.valid & self.ready & ~port.request.payload.write
        m.d.comb += port.response.valid.eq(self.answer & (unanswered != 0))
        m.d.sync += unanswered.eq(unanswered + reads - port.response.valid)

    def _follow_iterations(self, m):
        """Note what the solver does to the watched iteration, and give each store its data."""
        loop, timing = self._loop, self._sequencer.timing
        chosen, second = Signal(), Signal()
        stages = [Signal(2, name=f"place{n}") for n in range(loop.commit // loop.interval + 1)]
        wraps = timing.advance & (timing.phase == loop.interval - 1)
        with m.If(wraps):
            m.d.sync += [later.eq(stage) for stage, later in pairwise(stages)]
        with m.If(timing.switch):
            m.d.sync += [stage.eq(0) for stage in stages]
        with m.If(wraps | timing.switch):
            m.d.sync += stages[0].eq(Mux(chosen, Place.AFTER, Place.BEFORE))
            with m.If(self.watch & ~chosen):
                m.d.sync += [stages[0].eq(Place.WATCHED), chosen.eq(1)]
                m.d.sync += second.eq(self.second & (len(loop.stores) > 1))

        def place(clock):
            return stages[clock // loop.interval]

        def due(clock):
            return timing.advance & (timing.phase == clock % loop.interval)

        def watched(clock):
            return due(clock) & (place(clock) == Place.WATCHED)

        facts = {"fails": 1, "exits": 1, "enabled": 1, "address": 2}
        self._watched = seen = Signal(data.StructLayout(facts))
        self._second, self._retiring = second, due(loop.commit) & (place(loop.commit) != 0)
        self._retiring_place = place(loop.commit)
        with m.If(watched(loop.guard) & self.guard):
            m.d.sync += seen.fails.eq(1)
        with m.If(watched(loop.exit) & self.exit):
            m.d.sync += seen.exits.eq(1)
        m.d.comb += self._commit.values[0].wire.eq(place(loop.write))
        self._wild = wild = Signal(len(loop.stores))
        for position, clock in enumerate(loop.stores):
            other = Place.AFTER if position else Place.BEFORE
            in_watched = Mux(second == position, Place.WATCHED, other)
            own = Mux(place(clock) == Place.WATCHED, in_watched, place(clock))
            with m.If(timing.phase == clock % loop.interval):
                m.d.comb += self._memory.stores[0].value.wire.eq(own)
            with m.If(watched(clock)):
                m.d.sync += wild[position].eq(self.stores & self.store_at[2])
                with m.If(second == position):
                    m.d.sync += [seen.enabled.eq(self.stores), seen.address.eq(self.store_at)]

    def _check_commits(self, m):
        commit, seen = self._commit, self._watched
        commits = commit.verdict.commit
        watched = self._retiring & (self._retiring_place == Place.WATCHED)
        refused = self._wild[0] | self._wild[-1] & ~seen.exits
        self._committed = Signal()
        with m.If(watched & commits & ~(seen.exits & self._second)):
            m.d.sync += self._committed.eq(seen.enabled)

        # After an iteration that fails or exits, no later one of that visit commits.
        ended = Signal()
        with m.If(watched & (seen.fails | seen.exits | refused | ~commits)):
            m.d.sync += ended.eq(1)
        with m.If(self._sequencer.timing.switch):
            m.d.sync += ended.eq(0)
        forbidden = ~self._retiring | ended | watched & (seen.fails | refused)

        # r0 takes the place of an iteration that commits past the exit, and is otherwise kept.
        r0, before, offered = commit.registers[0], Signal(2), Signal(2)
        may_keep, may_take = Signal(init=1), Signal()
        m.d.sync += [
            before.eq(r0),
            offered.eq(self._retiring_place),
            may_take.eq(commits & ~(watched & seen.exits)),
            may_keep.eq(~(commits & watched & ~seen.exits)),
        ]
        explained = may_keep & (r0 == before) | may_take & (r0 == offered)
        m.d.comb += [
            self.bad_commit.eq(commits & forbidden),
            self.bad_register.eq(~explained | Cat(commit.registers[1:]).any()),
            self.failure_after_store.eq(watched & seen.enabled & seen.fails),
            self.exit_between_stores.eq(watched & commits & seen.exits & seen.enabled),
            self.full_queue.eq(self._memory.store_queue.stall),
        ]

    def _check_port(self, m):
        request, seen = self._memory.buffers.memory.request, self._watched
        line = request.payload
        writes = request.valid & self.ready & line.write
        left = {place: Const(0) for place in Place}
        at_home, strays = Const(0), Const(0)
        for byte in range(len(line.mask)):
            written, place = writes & line.mask[byte], line.data.word_select(byte, 8)
            is_home = line.address + byte == Cat(seen.address[0], 0, seen.address[1])
            left = {each: any_left | written & (place == each) for each, any_left in left.items()}
            at_home |= written & is_home & (place >= Place.WATCHED)
            strays |= written & (place == Place.WATCHED) & ~is_home
            strays |= written & ((place == 0) | (line.address >= WINDOW_BYTES))

        # A later store to the same byte may take the watched one's place in its own transfer.
        passed, landed = Signal(), Signal()
        moves_on = left[Place.WATCHED] | left[Place.AFTER]
        with m.If(moves_on):
            m.d.sync += passed.eq(1)
        with m.If(at_home & ~passed):
            m.d.sync += landed.eq(1)
        m.d.comb += [
            self.out_of_order.eq(passed & (left[Place.BEFORE] | left[Place.WATCHED])),
            self.uncommitted_store.eq(left[Place.WATCHED] & ~self._committed | strays),
            self.lost_store.eq(self._committed & ~landed & (passed | ~self._busy)),
            self.store_leaves.eq(left[Place.WATCHED]),
        ]
