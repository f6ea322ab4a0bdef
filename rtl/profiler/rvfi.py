"""The tap for a 32-bit RISC-V processor with a RISC-V Formal Interface (RVFI) port.

Calls and returns are told apart by the link registers x1 and x5, as the return-address hints of
the unprivileged specification have it.
"""

from typing import Any

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from systemorph.rtl.profiler.config import ProfilerConfig
from systemorph.rtl.profiler.events import Kind, tap_signature
from systemorph.rtl.profiler.profiler import Profiler
from systemorph.rtl.profiler.register_port import WISHBONE

RVFI = wiring.Signature(
    {
        "valid": Out(1),
        "insn": Out(32),
        "trap": Out(1),
        "intr": Out(1),
        "pc_rdata": Out(32),
        "pc_wdata": Out(32),
    }
)


class RvfiAdapter(wiring.Component):
    """Takes one retired instruction a clock, and gives its event, if any, in the next.

    A trap, a return from one, and the first instruction after reset or in a handler each start a
    block without being counted. Addresses lose the bits above `address_bits`.
    """

    rvfi: Any
    tap: Any

    def __init__(self, config: ProfilerConfig) -> None:
        super().__init__({"rvfi": In(RVFI), "tap": Out(tap_signature(config))})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        rvfi, tap = self.rvfi, self.tap
        kind = _decode(m, rvfi.insn)
        bits = len(tap.source)
        source, target = rvfi.pc_rdata[:bits], rvfi.pc_wdata[:bits]
        following = (source + Mux(rvfi.insn[:2].all(), 4, 2))[:bits]
        ends_block = (kind != Kind.RESUME) | rvfi.trap | (target != following)

        started = Signal()
        entering = rvfi.intr | ~started
        m.d.sync += [
            started.eq(started | rvfi.valid),
            tap.valid.eq(rvfi.valid & (ends_block | entering)),
            tap.source.eq(source),
            tap.target.eq(Mux(ends_block, target, source)),
            tap.kind.eq(Mux(entering | rvfi.trap, Kind.RESUME, kind)),
        ]
        return m


def _decode(m: Module, word: Value) -> Signal:
    """The kind of a branch or a jump; RESUME for any other instruction."""
    kind = Signal(Kind, init=Kind.RESUME)
    rd, rs1 = word[7:12], word[15:20]
    links, returns = rd.matches(1, 5), rs1.matches(1, 5)
    with m.Switch(word[:16]):
        with m.Case("--------- 1100011", "11- ----------- 01", "101 ----------- 01"):
            m.d.comb += kind.eq(Kind.BRANCH)  # the conditional branches, and C.J
        with m.Case("--------- 1101111"):  # JAL
            m.d.comb += kind.eq(Mux(links, Kind.CALL, Kind.BRANCH))
        with m.Case("--------- 1100111"):  # JALR
            m.d.comb += kind.eq(Mux(links, Kind.CALL, Mux(returns, Kind.RETURN, Kind.BRANCH)))
        with m.Case("001 ----------- 01"):  # C.JAL
            m.d.comb += kind.eq(Kind.CALL)
        with m.Case("100 - ----- 00000 10"):  # C.JR and C.JALR, whose base is in rd's place
            with m.If(rd.any()):
                m.d.comb += kind.eq(Mux(word[12], Kind.CALL, Mux(links, Kind.RETURN, Kind.BRANCH)))
    return kind


class RvfiProfiler(wiring.Component):
    """`Profiler` with an RVFI port in place of its tap."""

    rvfi: Any
    bus: Any
    interrupt: Signal

    def __init__(self, config: ProfilerConfig) -> None:
        self._config = config
        super().__init__({"rvfi": In(RVFI), "bus": In(WISHBONE), "interrupt": Out(1)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.adapter = adapter = RvfiAdapter(self._config)
        m.submodules.profiler = profiler = Profiler(self._config)
        wiring.connect(m, wiring.flipped(self.rvfi), adapter.rvfi)
        wiring.connect(m, adapter.tap, profiler.tap)
        wiring.connect(m, wiring.flipped(self.bus), profiler.bus)
        m.d.comb += self.interrupt.eq(profiler.interrupt)
        return m
