"""Memory lanes: LDA and LD, STA and ST.

A lane makes its address in the slot's clock, and a store enters the store queue then. In the next
clock a store is checked, against the ranges and against the loads that ran ahead of it, and a load
searches the store queue.

A load is checked and looked up in the buffers in the slot's clock or, with a `load_latency` of 3,
in the next. In the clock after that it picks its bytes.
"""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.rtl.dna_fabric.memory.buffers import fetch
from systemorph.rtl.dna_fabric.memory.load_queue import ACCESS, refusal_signals
from systemorph.rtl.dna_fabric.memory.port import line_bits
from systemorph.rtl.dna_fabric.memory.ranges import RANGE, within
from systemorph.rtl.dna_fabric.memory.store_queue import FORWARD, INSERT
from systemorph.rtl.dna_fabric.registers import FENCES, WINDOWS
from systemorph.rtl.dna_fabric.unit import (
    ITERATION_BITS,
    Configurable,
    Slot,
    tap,
    with_status,
)
from systemorph.rtl.dna_fabric.words import (
    LOAD,
    RESIDENT_LOAD,
    RESIDENT_STORE,
    SERIAL_BITS,
    STATUS,
    STORE,
    TOKEN,
    Unit,
)

# What lanes need to know of the run.
SCOPE = wiring.Signature(
    {
        "first_store": Out(SERIAL_BITS),  # of the newest iteration
        "next_first_store": Out(SERIAL_BITS),  # after the interval, or after a switch
        "ending": Out(1),
        "last_iteration": Out(ITERATION_BITS),
        "windows": Out(RANGE).array(WINDOWS),
        "fences": Out(RANGE).array(FENCES),
        "frame": Out(RANGE),
    }
)


class _Lane(Configurable):
    scope: Any
    base: Any
    index: Any
    predicate_tap: Any
    access: Any
    refusal: Any

    def __init__(self, geometry: Geometry, lane: int, ports: dict[str, wiring.Member]) -> None:
        self._lane = lane
        super().__init__(
            geometry,
            {
                "scope": In(SCOPE),
                "base": Out(tap(32)),
                "index": Out(tap(32)),
                "predicate_tap": Out(tap(STATUS.size)),
                "access": Out(ACCESS),
                "refusal": Out(refusal_signals(geometry)),
                **ports,
            },
        )

    def _issue(self, m: Module, layout: data.Layout, unit: Unit) -> tuple[Slot, Any]:
        """Step through the slots and make the address. The access is valid if its slot is live."""
        slot = self.schedule(m, "lane", layout, unit, self._lane, self._geometry.lane_slots)
        word, timing, scope = slot.word, self.timing, self.scope
        issued: Any = Signal(
            data.StructLayout({"access": ACCESS, "wanted": 1, "byte": 2, "word": layout})
        )
        access, total = issued.access, Signal(32)
        base, index = (
            self.operand(m, slot, name, getattr(self, name)) for name in ("base", "index")
        )
        # Iterations past an exit would only keep the port from those that count.
        iteration = (timing.newest - word.time.stage)[:ITERATION_BITS]
        doomed = scope.ending & (scope.last_iteration - iteration)[ITERATION_BITS - 1]
        wanted = self.predicate(m, slot, self.predicate_tap) & ~doomed
        covered = Cat(1, word.size != 0, word.size[1], word.size[1])
        live = Signal()
        m.d.comb += [
            live.eq(slot.acts & slot.begun),
            total.eq(base + word.offset + (index << word.scale)[:32]),
            access.valid.eq(live),
            access.address.eq(total[2:]),
            access.mask.eq(Mux(wanted, covered << total[:2], 0)),
            access.number.eq(self._number(m, slot)),
            access.iteration.eq(iteration),
            access.slot.eq(slot.number),
            issued.wanted.eq(live & wanted),
            issued.byte.eq(total),
            issued.word.eq(word),
        ]
        address = Signal(32)  # for waveforms
        with m.If(live):
            m.d.comb += address.eq(total)
        return slot, issued

    def _number(self, m: Module, slot: Slot) -> Value:
        """The count of stores before the access. A stall may hang on it, so early is better."""
        scope, upcoming = self.scope, slot.upcoming
        if upcoming is None:
            return Value.cast(scope.first_store + slot.word.order)
        number = Signal(SERIAL_BITS, reset_less=True)
        with m.If(upcoming.taken):
            first_store = upcoming.by_then(scope.first_store, scope.next_first_store)
            m.d.sync += number.eq(first_store + upcoming.word.order)
        return number

    def _a_clock_later(self, m: Module, name: str, stage: Any) -> Any:
        later: Any = Signal(stage.shape(), name=name, reset_less=True)
        valid, wanted = Signal(name=f"{name}_valid"), Signal(name=f"{name}_wanted")
        with m.If(self.timing.advance):
            m.d.sync += [valid.eq(stage.access.valid), wanted.eq(stage.wanted)]
            with m.If(stage.access.valid):
                m.d.sync += later.eq(stage)
        with m.If(~self.timing.running):
            m.d.sync += [valid.eq(0), wanted.eq(0)]
        shown: Any = Signal(stage.shape(), name=f"{name}_stage")
        m.d.comb += [shown.eq(later), shown.access.valid.eq(valid), shown.wanted.eq(wanted)]
        return shown

    def _place_refusal(self, m: Module, stage: Any) -> None:
        if self._geometry.resident:
            m.d.comb += self.refusal.after.eq(stage.word.after)

    def _is_wild(self, stage: Any) -> Value:
        size = stage.word.size
        unaligned = (stage.byte & Cat(size != 0, size[1])).any()
        return Value.cast(unaligned | ~within(stage.access.address, self.scope.windows))


class LoadLane(_Lane):
    """`out` holds a loaded value until the lane's next load replaces it."""

    fetch: Any
    forward: Any
    out: Signal

    def __init__(self, geometry: Geometry, lane: int) -> None:
        ports = {"fetch": Out(fetch(geometry)), "forward": Out(FORWARD), "out": Out(TOKEN.size)}
        super().__init__(geometry, lane, ports)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        _, asking = self._issue(m, RESIDENT_LOAD if self._geometry.resident else LOAD, Unit.LOAD)
        if self._geometry.load_latency == 3:
            asking = self._a_clock_later(m, "asking", asking)
        wild = self._is_wild(asking)
        m.d.comb += [
            self.refusal.valid.eq(asking.wanted & wild),
            self.refusal.iteration.eq(asking.access.iteration),
            self.fetch.valid.eq(asking.wanted & ~wild),
            self.fetch.address.eq(asking.access.address),
        ]
        self._place_refusal(m, asking)
        self._prefetch(m, asking.access.address, asking.word.stream)

        taking = self._a_clock_later(m, "taking", asking)
        searching = asking if self._geometry.load_latency == 3 else taking
        m.d.comb += [
            self.access.eq(searching.access),
            self.access.valid.eq(searching.access.valid & searching.word.ahead),
            self.forward.number.eq(searching.access.number),
            self.forward.address.eq(searching.access.address),
        ]
        word, value = self._merge(m, searching, taking), Signal(32)
        half = word.word_select(taking.byte[1], 16)
        byte = word.word_select(taking.byte, 8)
        with m.If(taking.wanted & self.timing.advance):
            with m.Switch(taking.word.size):
                for code, part in enumerate((byte, half)):
                    with m.Case(code):
                        m.d.sync += value.eq(Cat(part, part[-1] & taking.word.signed).as_signed())
                with m.Default():
                    m.d.sync += value.eq(word)
        m.d.comb += self.out.eq(with_status(value, value == 0))
        return m

    def _prefetch(self, m: Module, address: Value, stream: Value) -> None:
        """Half-way through a line, a stream asks for the next one."""
        word_bits = 30 - line_bits(self._geometry)
        half_way = address[word_bits - 1] != stream[1] if word_bits else 1
        m.d.comb += [
            self.fetch.line.eq(address[word_bits:] + stream),
            self.fetch.prefetch.eq(self.timing.advance & self.fetch.valid & stream[0] & half_way),
        ]

    def _merge(self, m: Module, searching: Any, taking: Any) -> Signal:
        """The loaded word. The buffers and the queue move on during a stall, so it is held."""
        forward, forwarded = self.forward, Signal(4)
        word, held = Signal(32), Signal(32, reset_less=True)
        with m.If(taking.wanted):
            m.d.sync += held.eq(word)
        if searching is taking:
            fresh = Signal()
            m.d.sync += fresh.eq(self.timing.advance)
            m.d.comb += forward.valid.eq(fresh & taking.wanted)
            with m.If(forward.valid):
                m.d.sync += forwarded.eq(forward.mask)
            known = Mux(fresh, 0, forwarded)
        else:
            m.d.comb += forward.valid.eq(searching.wanted)
            with m.If(self.timing.advance):
                m.d.sync += [forwarded.eq(forward.mask), held.eq(forward.data)]
            known = forwarded
        for byte in range(4):
            source = Mux(self.fetch.arrives & ~known[byte], self.fetch.word, held)
            if searching is taking:
                source = Mux(forward.mask[byte], forward.data, source)
            m.d.comb += word.word_select(byte, 8).eq(source.word_select(byte, 8))
        return word


class StoreLane(_Lane):
    value: Any
    insert: Any

    def __init__(self, geometry: Geometry, lane: int) -> None:
        super().__init__(geometry, lane, {"value": Out(tap(32)), "insert": Out(INSERT)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        layout = RESIDENT_STORE if self._geometry.resident else STORE
        slot, issued = self._issue(m, layout, Unit.STORE)
        value, size = self.operand(m, slot, "value", self.value), slot.word.size
        # A store that will be refused may enter too, since its iteration never commits.
        m.d.comb += [
            self.insert.valid.eq(issued.access.valid),
            self.insert.number.eq(issued.access.number),
            self.insert.address.eq(issued.access.address),
            self.insert.mask.eq(issued.access.mask),
            self.insert.data.eq(
                Mux(size[1], value, Mux(size[0], value[:16].replicate(2), value[:8].replicate(4)))
            ),
        ]
        stored = Signal(32)  # for waveforms
        with m.If(issued.access.valid):
            m.d.comb += stored.eq(value)

        checked = self._a_clock_later(m, "checked", issued)
        address, scope = checked.access.address, self.scope
        in_frame = checked.word.outside_frame & within(address, [scope.frame])
        forbidden = self._is_wild(checked) | within(address, scope.fences) | in_frame
        m.d.comb += [
            self.access.eq(checked.access),
            self.refusal.valid.eq(checked.wanted & forbidden),
            self.refusal.iteration.eq(checked.access.iteration),
        ]
        self._place_refusal(m, checked)
        return m
