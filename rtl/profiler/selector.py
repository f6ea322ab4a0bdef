"""The selector (Yoshida 4.1), with the one-address buffer that yields the BSA (4.4)."""

from typing import Any

from amaranth import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from systemorph.rtl.profiler.compare import below
from systemorph.rtl.profiler.config import ProfilerConfig
from systemorph.rtl.profiler.events import Kind, edge_layout, tap_signature


class Selector(wiring.Component):
    """Turns each branch into an edge, one clock later.

    A branch is passed on if `enable` is high and its source is from `low` to `high`. Every event,
    passed on or not, gives the start of the next block.
    """

    tap: Any
    enable: Signal
    low: Signal
    high: Signal
    valid: Signal
    edge: Any

    def __init__(self, config: ProfilerConfig) -> None:
        super().__init__(
            {
                "tap": In(tap_signature(config)),
                "enable": In(1),
                "low": In(config.address_bits),
                "high": In(config.address_bits),
                "valid": Out(1),
                "edge": Out(edge_layout(config)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        tap = self.tap
        inside = ~below(tap.source, self.low) & ~below(self.high, tap.source)
        m.d.sync += self.valid.eq(tap.valid & self.enable & inside & (tap.kind != Kind.RESUME))
        with m.If(tap.valid):
            m.d.sync += [
                self.edge.block_start.eq(self.edge.target),
                self.edge.source.eq(tap.source),
                self.edge.target.eq(tap.target),
                self.edge.kind.eq(tap.kind),
                self.edge.backward.eq((tap.kind == Kind.BRANCH) & ~below(tap.source, tap.target)),
            ]
        return m
