"""Memory lanes: LDA and LD, STA and ST. Unlike other elements, each runs a schedule of slots.

A lane makes its address in the slot's clock. In the next, a load picks its bytes and a store is
checked against the loads that ran ahead of it. A load's value is ready in the clock after that.
"""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from systemorph.rtl.dna_fabric.buffers import FETCH
from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.rtl.dna_fabric.registers import FENCES, WINDOWS
from systemorph.rtl.dna_fabric.store_queue import FORWARD, INSERT
from systemorph.rtl.dna_fabric.unit import (
    SERIAL_BITS,
    Configurable,
    add_memory,
    broadcast,
    tap,
    with_status,
)
from systemorph.rtl.dna_fabric.words import LOAD, STATUS, STORE, TOKEN, Unit

RANGE = data.StructLayout({"start": 32, "end": 32})

# What lanes need to know of the run: stores are numbered from `first_store`.
SCOPE = wiring.Signature(
    {
        "first_store": Out(SERIAL_BITS),
        "stores": Out(6),
        "ending": Out(1),
        "last_iteration": Out(SERIAL_BITS),
        "windows": Out(RANGE).array(WINDOWS),
        "fences": Out(RANGE).array(FENCES),
        "frame": Out(RANGE),
    }
)

# An access in its second clock. `mask` is empty if it touched nothing.
ACCESS = {
    "valid": 1,
    "refused": 1,
    "address": 30,
    "mask": 4,
    "number": SERIAL_BITS,
    "iteration": 6,
    "label": 6,  # a load's slot, a store's position
}


def _within(address: Value, ranges: list[Any]) -> Value:
    return Value.cast(Cat((address >= span.start) & (address < span.end) for span in ranges).any())


class _Lane(Configurable):
    scope: Any
    base: Any
    index: Any
    condition: Any
    access: Any

    def __init__(self, geometry: Geometry, lane: int, ports: dict[str, wiring.Member]) -> None:
        self._lane = lane
        self._slots = geometry.lane_slots
        super().__init__(
            geometry.banks,
            {
                "scope": In(SCOPE),
                "base": Out(tap(32)),
                "index": Out(tap(32)),
                "condition": Out(tap(STATUS.size)),
                "access": Out(broadcast(ACCESS)),
                **ports,
            },
        )
        self._slot = Signal(range(self._slots), name="slot")
        self._live = Signal(name="live")  # the slot is due, and its iteration exists
        self._wanted = Signal(name="wanted")  # and its predicate holds
        self._refused = Signal(name="refused")
        self._address = Signal(32, name="address")
        self._mask = Signal(4, name="mask")
        self._iteration = Signal(SERIAL_BITS, name="iteration")
        self._number = Signal(SERIAL_BITS, name="number")

    def _schedule(self, m: Module, layout: data.Layout, unit: Unit) -> Any:
        """Step through the slots and make the address. Returns the present slot's word."""
        slot_bits = len(self._slot)
        slots = add_memory(m, "slots", layout.size, self._banks << slot_bits)
        write, read = slots.write_port(), slots.read_port()
        written = self.addressed(unit) & (self.loader.word.index[4:] == self._lane)
        word: Any = data.View(layout, read.data)
        due = self.due(m, "due", word.time, self.used(m, "lane", written))
        following = Mux(word.last | self.timing.switch, 0, self._slot + 1)[:slot_bits]
        m.d.comb += [
            write.en.eq(written),
            write.addr.eq(Cat(self.loader.word.index[:slot_bits], self.loader.bank)),
            write.data.eq(self.loader.word.payload),
            read.en.eq(self.timing.switch | due & self.timing.advance),
            read.addr.eq(Cat(following, self.timing.bank)),
            self._live.eq(due & (self.timing.started >= word.time.stage)),
        ]
        with m.If(read.en):
            m.d.sync += self._slot.eq(following)

        with m.If(self._live):
            self.route(m, self.base, word.base, word.time)
            self.route(m, self.index, word.index, word.time)
            holds = self.predicate(m, self.condition, word.predicate, word.time)
            # Iterations past an exit would only keep the port from those that count.
            doomed = (
                self.scope.ending & (self.scope.last_iteration - self._iteration)[SERIAL_BITS - 1]
            )
            m.d.comb += [
                self._wanted.eq(holds & ~doomed),
                self._address.eq(self.base.data + (self.index.data << word.scale) + word.offset),
                self._iteration.eq(self.timing.newest - word.time.stage),
                self._number.eq(
                    self.scope.first_store + self._iteration * self.scope.stores + word.position
                ),
            ]
        return word

    def _admit(self, m: Module, word: Any, forbidden: Value, label: Value) -> None:
        """Check the address, and pass the access on to its second clock."""
        address = self._address
        with m.If(self._wanted):
            unaligned = (address[:2] & Cat(word.size != 0, word.size[1])).any()
            m.d.comb += self._refused.eq(
                unaligned | ~_within(address, self.scope.windows) | forbidden
            )
            with m.If(~self._refused):
                lanes = Cat(1, word.size != 0, word.size[1], word.size[1])
                m.d.comb += self._mask.eq(lanes << address[:2])

        with m.If(self.timing.switch):
            m.d.sync += self.access.valid.eq(0)
        with m.Elif(self.timing.advance):
            m.d.sync += self.access.valid.eq(self._live)
            with m.If(self._live):
                m.d.sync += [
                    self.access.refused.eq(self._refused),
                    self.access.address.eq(address[2:]),
                    self.access.mask.eq(self._mask),
                    self.access.number.eq(self._number),
                    self.access.iteration.eq(self._iteration),
                    self.access.label.eq(label),
                ]


class LoadLane(_Lane):
    """`out` holds a loaded value until the lane's next load replaces it."""

    fetch: Any
    forward: Any
    ahead: Signal
    out: Signal

    def __init__(self, geometry: Geometry, lane: int) -> None:
        super().__init__(
            geometry,
            lane,
            {"fetch": Out(FETCH), "forward": Out(FORWARD), "ahead": Out(1), "out": Out(TOKEN.size)},
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        word = self._schedule(m, LOAD, Unit.LOAD)
        self._admit(m, word, Const(0), self._slot)
        m.d.comb += [
            self.fetch.valid.eq(self._mask.any()),
            self.fetch.address.eq(self._address[2:]),
        ]

        # Half-way through a line, a stream asks for the next one.
        with m.If(self.fetch.valid & word.stream[0] & (self._address[3] != word.stream[1])):
            m.d.comb += self.fetch.line.eq(self._address[4:] + word.stream)
            next_line = Cat(Const(0, 4), self.fetch.line)
            m.d.comb += self.fetch.prefetch.eq(
                self.timing.advance & _within(next_line, self.scope.windows)
            )

        # The buffers and the queue move on during a stall, so the value is taken at once and held.
        arriving = Signal()
        size, signed, offset = Signal(2), Signal(), Signal(2)
        merged, aligned, value, held = Signal(32), Signal(32), Signal(32), Signal(32)
        m.d.sync += arriving.eq(self._live & self.timing.advance)
        with m.If(self._live & self.timing.advance):
            m.d.sync += [size.eq(word.size), signed.eq(word.signed), offset.eq(self._address)]
            m.d.sync += self.ahead.eq(word.ahead)
        m.d.comb += [
            self.forward.valid.eq(arriving),
            self.forward.number.eq(self.access.number),
            self.forward.address.eq(self.access.address),
        ]
        with m.If(arriving):
            m.d.comb += [
                merged.eq(
                    Cat(
                        Mux(
                            self.forward.mask[byte], self.forward.data, self.fetch.word
                        ).word_select(byte, 8)
                        for byte in range(4)
                    )
                ),
                aligned.eq(merged >> Cat(Const(0, 3), offset)),
            ]
            with m.Switch(size):
                for code, bits in enumerate((8, 16)):
                    with m.Case(code):
                        m.d.comb += value.eq(
                            Cat(aligned[:bits], aligned[bits - 1] & signed).as_signed()
                        )
                with m.Default():
                    m.d.comb += value.eq(aligned)
            m.d.sync += held.eq(value)
        with m.If(self.access.valid & self.timing.advance):
            m.d.sync += self.out.eq(with_status(Mux(arriving, value, held)))
        return m


class StoreLane(_Lane):
    value: Any
    insert: Any

    def __init__(self, geometry: Geometry, lane: int) -> None:
        super().__init__(geometry, lane, {"value": Out(tap(32)), "insert": Out(INSERT)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        word = self._schedule(m, STORE, Unit.STORE)
        # Fences are whole words, so the first byte of an aligned store decides.
        in_frame = word.outside_frame & _within(self._address, [self.scope.frame])
        self._admit(m, word, _within(self._address, self.scope.fences) | in_frame, word.position)
        with m.If(self._live):
            self.route(m, self.value, word.value, word.time)
            m.d.comb += self.insert.data.eq(self.value.data << Cat(Const(0, 3), self._address[:2]))
        m.d.comb += [
            self.insert.valid.eq(self._live),
            self.insert.number.eq(self._number),
            self.insert.address.eq(self._address[2:]),
            self.insert.mask.eq(self._mask),
        ]
        return m
