"""Elements that only hold values: DELs, bridges and RAMs."""

from typing import Any

from amaranth import Cat, Module, Signal
from amaranth.lib import data
from amaranth.lib.wiring import Out

from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.rtl.dna_fabric.unit import Configurable, add_memory, tap, with_status
from systemorph.rtl.dna_fabric.words import DELAY, LOOKUP, TABLE_ENTRY, TOKEN, Unit


class Delay(Configurable):
    """Samples `a` at its phase. `out` then holds the sample of `depth` intervals earlier.

    With a capacity of one it is a plain register: a bridge, or a DEL that has a register file.
    """

    a: Any
    out: Signal

    def __init__(self, geometry: Geometry, index: int, capacity: int) -> None:
        self._index = index
        self._capacity = capacity
        super().__init__(geometry, {"a": Out(tap(TOKEN.size)), "out": Out(TOKEN.size)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        slot = self.schedule(m, "delay", DELAY, Unit.ELEMENT, self._index, self._geometry.slots)
        a, samples_now = self.operand(m, slot, "a", self.a), slot.acts & self.timing.advance
        with m.If(samples_now):
            m.d.sync += self.out.eq(a)
        if self._capacity == 1:
            return m

        samples = add_memory(m, "samples", TOKEN.size, self._capacity)
        write, read = samples.write_port(), samples.read_port(domain="comb")
        m.d.comb += [
            write.addr.eq(self.timing.newest),
            write.data.eq(a),
            write.en.eq(samples_now),
            read.addr.eq(self.timing.newest - slot.word.depth),
        ]
        with m.If(samples_now & (slot.word.depth != 0)):
            m.d.sync += self.out.eq(read.data)
        return m


class Ram(Configurable):
    """Look-up tables, indexed by a bit field of `a`. Their words outlive a change of bank."""

    a: Any
    out: Signal

    def __init__(self, geometry: Geometry, index: int) -> None:
        self._index = index
        super().__init__(geometry, {"a": Out(tap(32)), "out": Out(TOKEN.size)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        slot = self.schedule(m, "lookup", LOOKUP, Unit.ELEMENT, self._index, self._geometry.slots)
        word, a = slot.word, self.operand(m, slot, "a", self.a)
        # Block RAM answers late, so each word has its Z flag beside it.
        table = add_memory(m, "table", 33, self._geometry.ram_words, "block")
        write, read = table.write_port(), table.read_port()
        entry: Any = data.View(TABLE_ENTRY, self.loader.payload[: TABLE_ENTRY.size])
        m.d.comb += [
            write.en.eq(self.addressed(Unit.TABLE) & (self.loader.index == self._index)),
            write.addr.eq(entry.address),
            write.data.eq(Cat(entry.value, entry.value == 0)),
            read.en.eq(slot.acts & self.timing.advance),
            read.addr.eq(word.base + (a >> word.amount & word.mask)),
            self.out.eq(with_status(read.data[:32], read.data[32])),
        ]
        return m
