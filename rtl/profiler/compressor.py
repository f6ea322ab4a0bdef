"""The compressor (Yoshida 4.1): edges in, messages of an edge and a count out.

The slots form a shift register, so the oldest edge leaves without a wide multiplexer. An edge is
compared in one clock and counted in the next, against the slots as they will be by then.
"""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from systemorph.rtl.profiler.config import ProfilerConfig
from systemorph.rtl.profiler.events import edge_layout, message_layout


class Compressor(wiring.Component):
    """Merges repeats among the last few distinct edges. Neither side can stall.

    After each window of edges, and while `flush` is high, the slots are sealed: they count no
    more, and leave as soon as they can. That bounds a count, and how long it is kept from the
    tables. `idle` says that a clock without an edge would change nothing.
    """

    valid: Signal
    edge: Any
    flush: Signal
    message_valid: Signal
    message: Any
    idle: Signal

    def __init__(self, config: ProfilerConfig) -> None:
        self._config = config
        super().__init__(
            {
                "valid": In(1),
                "edge": In(edge_layout(config)),
                "flush": In(1),
                "message_valid": Out(1),
                "message": Out(message_layout(config)),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        config, depth = self._config, self._config.compressor_depth
        width = edge_layout(config).size
        edges = [Signal(width, name=f"slot{n}_edge", reset_less=True) for n in range(depth)]
        amounts = [Signal(config.amount_bits, name=f"slot{n}_amount") for n in range(depth)]
        occupied = Signal(depth)
        counting = Signal(depth)

        arriving = self.edge.as_value()
        compared = Signal(width, reset_less=True)
        compared_valid = Signal()
        hits = Signal(depth)
        inserting = Signal()
        shifting = Signal()
        sealed = (occupied & ~counting).any()
        m.d.comb += [
            inserting.eq(compared_valid & ~hits.any()),
            shifting.eq(inserting | (~compared_valid & sealed)),
        ]

        age = Signal(range(config.compressor_window))
        with m.If(self.valid):
            m.d.sync += [age.eq(age + 1), compared.eq(arriving)]
        sealing = self.flush | (self.valid & (age == 0))

        still_counting = Mux(shifting, Cat(inserting, counting), counting) & ~sealing.replicate(
            depth
        )
        same = Cat(arriving == edge for edge in edges)
        same_after_shift = Mux(shifting, Cat(arriving == compared, same), same)
        m.d.sync += [
            compared_valid.eq(self.valid),
            counting.eq(still_counting),
            hits.eq(Mux(self.valid, same_after_shift & still_counting, 0)),
        ]

        with m.If(shifting):
            m.d.sync += occupied.eq(Cat(inserting, occupied))
            m.d.sync += [new.eq(old) for new, old in zip(edges, [compared, *edges], strict=False)]
            m.d.sync += [new.eq(old) for new, old in zip(amounts, [1, *amounts], strict=False)]
        with m.Else():
            m.d.sync += [amount.eq(amount + hits[n]) for n, amount in enumerate(amounts)]

        m.d.comb += [
            self.message_valid.eq(shifting & occupied[-1]),
            self.message.edge.eq(edges[-1]),
            self.message.amount.eq(amounts[-1]),
            self.idle.eq(~compared_valid & ~sealed & ~(self.flush & occupied.any())),
        ]
        return m
