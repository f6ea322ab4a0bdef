"""Elements that only hold values: DELs, bridges and RAMs."""

from typing import Any

from amaranth import Module, Signal
from amaranth.lib import data
from amaranth.lib.wiring import Out

from systemorph.rtl.dna_fabric.unit import Configurable, add_memory, tap, with_status
from systemorph.rtl.dna_fabric.words import DELAY, LOOKUP, TABLE_ENTRY, TOKEN, Unit


class Delay(Configurable):
    """Samples `a` at its phase. `out` then holds the sample of `depth` intervals earlier.

    With a capacity of one it is a plain register: a bridge between segments.
    """

    a: Any
    out: Signal

    def __init__(self, banks: int, index: int, capacity: int) -> None:
        self._index = index
        self._capacity = capacity
        super().__init__(banks, {"a": Out(tap(TOKEN.size)), "out": Out(TOKEN.size)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        word, used = self.word(m, "delay", DELAY, Unit.ELEMENT, self._index)
        due = self.due(m, "due", word.time, used)
        with m.If(due):
            self.route(m, self.a, word.a, word.time)
            with m.If(self.timing.advance):
                m.d.sync += self.out.eq(self.a.data)
        if self._capacity == 1:
            return m

        samples = add_memory(m, "samples", TOKEN.size, self._capacity)
        write, read = samples.write_port(), samples.read_port(domain="comb")
        m.d.comb += [
            write.addr.eq(self.timing.newest),
            write.data.eq(self.a.data),
            write.en.eq(due & self.timing.advance),
            read.addr.eq(self.timing.newest - word.depth),
        ]
        with m.If(write.en):
            with m.If(word.depth != 0):
                m.d.sync += self.out.eq(read.data)
        return m


class Ram(Configurable):
    """A look-up table, indexed by a bit field of `a`. Its words outlive a change of bank."""

    a: Any
    out: Signal

    def __init__(self, banks: int, index: int, words: int) -> None:
        self._index = index
        self._words = words
        super().__init__(banks, {"a": Out(tap(32)), "out": Out(TOKEN.size)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        word, used = self.word(m, "lookup", LOOKUP, Unit.ELEMENT, self._index)
        due = self.due(m, "due", word.time, used)
        table = add_memory(m, "table", 32, self._words)
        write, read = table.write_port(), table.read_port()
        entry: Any = data.View(TABLE_ENTRY, self.loader.word.payload[: TABLE_ENTRY.size])
        m.d.comb += [
            write.en.eq(self.addressed(Unit.TABLE) & (self.loader.word.index == self._index)),
            write.addr.eq(entry.address),
            write.data.eq(entry.value),
            read.en.eq(due & self.timing.advance),
            self.out.eq(with_status(read.data)),
        ]
        with m.If(due):
            self.route(m, self.a, word.a, word.time)
            m.d.comb += read.addr.eq(word.base + (self.a.data >> word.amount & word.mask))
        return m
