"""The tap for a 32-bit RISC-V processor with a RISC-V Formal Interface (RVFI) port.

Calls and returns are told apart by the link registers x1 and x5, as the return-address hints of
the unprivileged specification have it.
"""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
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
_TRAP_RETURN = "0--- ---- 0010 00000 000 00000 1110011"  # MRET, SRET, MNRET and DRET


class RvfiAdapter(wiring.Component):
    """Takes one retired instruction a clock, in order, and gives a jump's event two clocks later.

    Only a jump's `pc_wdata` is believed, since cores differ over that of a trap and of a return
    from one. An instruction that is not where the last one led starts a block, by an event of its
    own a clock earlier. A jump that is first after reset or in a handler is not counted: it is a
    vector. Addresses lose the bits above `address_bits`.
    """

    rvfi: Any
    tap: Any

    def __init__(self, config: ProfilerConfig) -> None:
        super().__init__({"rvfi": In(RVFI), "tap": Out(tap_signature(config))})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        rvfi, tap = self.rvfi, self.tap
        bits = len(tap.source)
        here = rvfi.pc_rdata[:bits]
        following = (here + Mux(rvfi.insn[:2].all(), 4, 2))[:bits]
        led_to = Cat(0, rvfi.pc_wdata[1:bits])  # JALR clears bit 0, though some ports show it
        kind = _decode(m, rvfi.insn, led_to != following)
        jumps = (kind != Kind.RESUME) & ~rvfi.trap

        # The last instruction, whose event leaves in this clock if it is `waiting`.
        waiting, last_jumped, last_returned = Signal(), Signal(), Signal()
        last_trapped = Signal(init=1)
        source, target, last_kind = Signal(bits), Signal(bits), Signal(Kind)

        # `intr` may mark whatever follows a wrong `pc_wdata`, and not only a handler.
        entering = last_trapped | (rvfi.intr & ~last_returned)
        strays = rvfi.valid & (entering | (here != target))
        m.d.sync += waiting.eq(rvfi.valid & (jumps | (strays & waiting)))
        with m.If(rvfi.valid):
            m.d.sync += [
                source.eq(here),
                target.eq(Mux(jumps, led_to, following)),
                last_kind.eq(Mux(~jumps | entering | (strays & waiting), Kind.RESUME, kind)),
                last_jumped.eq(jumps),
                last_trapped.eq(rvfi.trap),
                last_returned.eq(rvfi.insn.matches(_TRAP_RETURN)),
            ]
        m.d.sync += [
            tap.valid.eq(waiting | strays),
            tap.source.eq(source),
            tap.target.eq(Mux(waiting, Mux(last_jumped, target, source), here)),
            tap.kind.eq(Mux(waiting, last_kind, Kind.RESUME)),
        ]
        return m


def _decode(m: Module, word: Value, leaves: Value) -> Signal:
    """The kind of a branch or a jump; RESUME for any other instruction.

    Zcmp and Zcmt reuse the encodings of C.FSDSP, so theirs are jumps only if control `leaves`.
    """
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
        with m.Case("101 111 -0 ------ 10"):  # CM.POPRET and CM.POPRETZ
            m.d.comb += kind.eq(Mux(leaves, Kind.RETURN, Kind.RESUME))
        with m.Case("101 000 -------- 10"):  # CM.JT, and from entry 32 on CM.JALT
            with m.If(leaves):
                m.d.comb += kind.eq(Mux(word[7:10].any(), Kind.CALL, Kind.BRANCH))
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
