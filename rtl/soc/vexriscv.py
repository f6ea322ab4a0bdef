"""VexRiscv, from its package, with the two ports that the SoC needs and that it lacks.

The variant is the standard one with all its CSRs: RV32IM, five stages, and direct-mapped caches of
4 KB for instructions and for data. The data cache writes through.
"""

import re
from importlib.resources import files
from typing import Any

from amaranth import ClockSignal, Instance, Module, ResetSignal, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from systemorph.rtl.profiler.rvfi import RVFI
from systemorph.rtl.soc.bus import BUS

_LINE_BITS, _CACHE_BITS = 5, 12
_INCREMENTING = 2  # Wishbone's CTI
_INVALIDATE = "input invalidate, input [6:0] invalidated_line,"
_RETIRED = "output retired, output [31:0] retired_pc, output [31:0] retired_word,"
_TRAPPING = "assign trapping = CsrPlugin_hadException || CsrPlugin_interruptJump;\n  "
_INVALIDATING = {
    r"DataCache dataCache_1 \(": "DataCache dataCache_1 ("
    ".invalidate(invalidate), .invalidated_line(invalidated_line),",
    r"module DataCache \(": f"module DataCache ({_INVALIDATE}",
    r"if\((\w+)\) begin\s+ways_0_tags\[(tagsWriteCmd\w+)\] <= (\w+);": r"if(\1 || invalidate) begin"
    r" ways_0_tags[invalidate ? invalidated_line : \2] <= invalidate ? 0 : \3;",
}


def vexriscv_verilog() -> str:
    """The SoC's core."""
    return _edited("VexRiscv_Full", _retiring(f"{_INVALIDATE} {_RETIRED}") | _INVALIDATING)


def tapped_verilog(variant: str) -> str:
    """Any of the package's cores, showing what it retires and when it enters a trap handler."""
    return _edited(variant, _retiring(f"{_RETIRED} output trapping,", _TRAPPING))


def _retiring(ports: str, more_logic: str = "") -> dict[str, str]:
    return {
        r"module VexRiscv \((.*?\);)": rf"module VexRiscv ({ports}\1",
        r"assign lastStagePc = ": "assign retired = lastStageIsFiring, retired_pc = lastStagePc,"
        f" retired_word = lastStageInstruction;\n  {more_logic}assign lastStagePc = ",
    }


def _edited(variant: str, edits: dict[str, str]) -> str:
    text = (files("pythondata_cpu_vexriscv") / f"verilog/{variant}.v").read_text()
    for pattern, replacement in edits.items():
        text, count = re.subn(pattern, replacement, text, flags=re.DOTALL)
        if count != 1:
            raise ValueError(f"this VexRiscv has {count} places like {pattern}, not one")
    return text


class Core(wiring.Component):
    """It starts at address 0 when `running` rises.

    `invalidate` drops the cached line that an address would be in. That is safe only while the core
    waits for an uncached load, and the instruction after that one is not a load from RAM.
    """

    running: Signal
    instructions: Any
    data: Any
    invalidate: Any
    rvfi: Any

    def __init__(self) -> None:
        super().__init__(
            {
                "running": In(1),
                "instructions": Out(BUS),
                "data": Out(BUS),
                "invalidate": In(stream.Signature(_CACHE_BITS, always_ready=True)),
                "rvfi": Out(RVFI),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        retired = Signal()
        pc, word = Signal(32, name="pc"), Signal(32, name="word")
        ports: dict[str, Any] = {}
        for prefix, bus in ("iBusWishbone", self.instructions), ("dBusWishbone", self.data):
            cti = Signal(3, name=f"{prefix}_cti")
            m.d.comb += bus.bursting.eq(cti == _INCREMENTING)
            outputs = {name.upper(): getattr(bus, name) for name in ("cyc", "stb", "we", "adr")}
            outputs |= {"SEL": bus.sel, "DAT_MOSI": bus.dat_w, "CTI": cti}
            inputs = {"ACK": bus.ack, "DAT_MISO": bus.dat_r, "ERR": 0}
            ports |= {f"o_{prefix}_{name}": signal for name, signal in outputs.items()}
            ports |= {f"i_{prefix}_{name}": signal for name, signal in inputs.items()}
        m.submodules.vexriscv = Instance(
            "VexRiscv",
            i_clk=ClockSignal(),
            i_reset=ResetSignal() | ~self.running,
            i_externalResetVector=Signal(32, name="reset_vector"),
            i_externalInterruptArray=Signal(32, name="no_interrupts"),
            i_timerInterrupt=0,
            i_softwareInterrupt=0,
            i_invalidate=self.invalidate.valid,
            i_invalidated_line=self.invalidate.payload[_LINE_BITS:],
            o_retired=retired,
            o_retired_pc=pc,
            o_retired_word=word,
            **ports,
        )

        # Where an instruction led is known when the next retires.
        rvfi = self.rvfi
        last_word = Signal(32)
        m.d.sync += rvfi.valid.eq(retired)
        with m.If(retired):
            m.d.sync += [rvfi.pc_wdata.eq(pc), rvfi.pc_rdata.eq(rvfi.pc_wdata)]
            m.d.sync += [last_word.eq(word), rvfi.insn.eq(last_word)]
        return m
