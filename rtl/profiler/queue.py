"""A first-in, first-out queue in block RAM."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from systemorph.rtl.profiler.ram import block_ram


class Queue(wiring.Component):
    """Holds `depth` words, a power of two. The ports are those of Amaranth's FIFOs.

    A word can be read `1 + ram_latency` clocks after it was written; `empty` counts it at once.
    Amaranth's own FIFOs use the RAM's output directly, and compare a level to tell `w_rdy`.
    """

    w_en: Signal
    w_data: Signal
    w_rdy: Signal
    r_en: Signal
    r_data: Signal
    r_rdy: Signal
    empty: Signal

    def __init__(self, width: int, depth: int, ram_latency: int) -> None:
        self._depth = depth
        self._ram_latency = ram_latency
        super().__init__(
            {
                "w_en": In(1),
                "w_data": In(width),
                "w_rdy": Out(1),
                "r_en": In(1),
                "r_data": Out(width),
                "r_rdy": Out(1),
                "empty": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        reader, writer = block_ram(m, "words", len(self.w_data), self._depth)
        # Each position has a bit more than an address, which tells a full ring from an empty one.
        written, fetched, taken = (
            Signal(self._depth.bit_length(), name=name) for name in ("written", "fetched", "taken")
        )
        m.d.comb += [
            self.w_rdy.eq((written ^ taken) != self._depth),
            self.empty.eq(written == taken),
            writer.addr.eq(written),
            writer.data.eq(self.w_data),
            writer.en.eq(self.w_en & self.w_rdy),
            reader.addr.eq(fetched),
        ]
        with m.If(writer.en):
            m.d.sync += written.eq(written + 1)
        with m.If(self.r_en & self.r_rdy):
            m.d.sync += taken.eq(taken + 1)

        unfetched = written != fetched
        ram_has_word = Signal()
        with m.If(reader.en):
            m.d.sync += [
                ram_has_word.eq(unfetched),
                fetched.eq(Mux(unfetched, fetched + 1, fetched)),
            ]

        output_free = self.r_en | ~self.r_rdy
        if self._ram_latency == 1:
            m.d.comb += [self.r_rdy.eq(ram_has_word), self.r_data.eq(reader.data)]
        else:
            word = Signal.like(self.r_data, reset_less=True)
            with m.If(output_free):
                m.d.sync += [self.r_rdy.eq(ram_has_word), word.eq(reader.data)]
            m.d.comb += self.r_data.eq(word)
        m.d.comb += reader.en.eq(output_free | ~ram_has_word)
        return m
