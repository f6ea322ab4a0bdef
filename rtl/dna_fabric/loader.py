"""The loader: reads a list of configuration words from private memory, and hands them out."""

from typing import Any

from amaranth import Cat, Module, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.rtl.dna_fabric.memory.port import private_reads
from systemorph.rtl.dna_fabric.unit import loader_signals
from systemorph.rtl.dna_fabric.words import PAYLOAD_BITS, WORD, WORD_BYTES, Unit


class Loader(wiring.Component):
    """`start` begins at word `first`: of tables, or with `is_context` of a context for `bank`.

    It asks for lines until it has seen the final word, so it reads past it if memory is slow.
    `done` is high in the last clock, when all those answers are in.
    """

    start: Signal
    is_context: Signal
    first: Signal
    bank: Signal
    forget: Signal
    base: Signal
    done: Signal
    reads: Any
    words: Any

    def __init__(self, geometry: Geometry) -> None:
        self._geometry = geometry
        super().__init__(
            {
                "start": In(1),
                "is_context": In(1),
                "first": In(28),
                "bank": In(4),
                **({"forget": In(1)} if geometry.resident else {}),
                "base": In(32),  # of private memory
                "done": Out(1),
                "reads": Out(private_reads(geometry)),
                "words": Out(loader_signals(geometry)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        reads, words, port_bits = self.reads, self.words, self._geometry.port_bits
        lines = WORD.size // port_bits
        asking, line = Signal(), Signal(range(max(lines, 2)))
        earlier = Signal(WORD.size, reset_less=True)  # its low line is never used
        extension = Signal(len(words.payload) - PAYLOAD_BITS)
        word: Any = data.View(WORD, Cat(earlier[port_bits:], reads.data))
        ends = words.write & word.final
        m.d.comb += [
            words.write.eq(asking & reads.answered & (line == lines - 1)),
            words.unit.eq(word.unit),
            words.index.eq(word.index),
            words.last.eq(word.last),
            words.payload.eq(Cat(word.payload, extension)),
            reads.ask.valid.eq(asking & ~ends),
            self.done.eq(words.busy & ~reads.ask.valid & reads.settled),
        ]

        if self._geometry.resident:
            self._name_contexts(m, word)
        else:
            m.d.sync += words.clear.eq(self.start & self.is_context)
        with m.If(reads.ask.valid & reads.ask.ready):
            m.d.sync += reads.ask.payload.eq(reads.ask.payload + 1)
        with m.If(reads.answered):
            m.d.sync += [earlier.eq(word), line.eq(line + (lines > 1))]
        with m.If(words.write):
            m.d.sync += asking.eq(~word.final)
            with m.If(word.unit == Unit.EXTENSION):
                m.d.sync += extension.eq(word.payload)
            with m.Else():
                m.d.sync += [extension.eq(0), words.slot.eq(words.slot + 1)]
                with m.If(word.last):
                    m.d.sync += words.slot.eq(0)
        with m.If(self.done):
            m.d.sync += words.busy.eq(0)
        with m.If(~words.busy):  # `start` comes late, so few registers wait for it
            first = self.base[(WORD_BYTES - 1).bit_length() :] + self.first
            m.d.sync += reads.ask.payload.eq(first.shift_left((lines - 1).bit_length()))
            m.d.sync += [line.eq(0), words.slot.eq(0)]
            if not self._geometry.resident:
                m.d.sync += words.bank.eq(self.bank)
        with m.If(self.start):
            m.d.sync += [words.busy.eq(1), asking.eq(1)]
        return m

    def _name_contexts(self, m: Module, word: Any) -> None:
        """Any list may hold contexts. Each begins with a word that has its number."""
        words, context = self.words, Signal.like(self.words.bank)
        m.d.comb += [words.bank.eq(context), words.forget.eq(self.forget)]
        with m.If(words.write & (word.unit == Unit.CONTEXT)):
            m.d.comb += [words.clear.eq(1), words.bank.eq(word.payload)]
            m.d.sync += context.eq(word.payload)
