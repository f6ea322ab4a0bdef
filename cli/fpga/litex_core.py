"""The profiler as a core for a LiteX SoC with a VexRiscv. LiteX is loaded only when it is used."""

from pathlib import Path
from typing import Any

from systemorph.cli.fpga.design import Design, write_sources
from systemorph.cli.output import write_file
from systemorph.rtl.profiler.config import ProfilerConfig
from systemorph.rtl.profiler.register_port import WISHBONE
from systemorph.rtl.profiler.registers import ADDRESS_BITS
from systemorph.rtl.soc.memory_map import Device
from systemorph.rtl.soc.vexriscv import tapped_verilog
from systemorph.sw.errors import InputError

_DEFAULT = ProfilerConfig()
_JUMPS = 0b110  # bits 6 to 4 of a branch, JAL and JALR
_COMPRESSED_NOP = 0x0001


def add_litex_profiler(
    soc: Any,
    out: Path = Path("build/profiler"),
    *,
    config: ProfilerConfig = _DEFAULT,
    address: int = Device.PROFILER.value,
) -> Any:
    """Add the bus slave `profiler` to a LiteX SoC, and return its module.

    `out` receives the Verilog of the block and of the tapped core, and the header profiler.h.
    """
    from litex.soc.cores.cpu.vexriscv.core import CPU_VARIANTS, VexRiscv
    from litex.soc.integration.soc import SoCRegion

    cpu = getattr(soc, "cpu", None)
    if not isinstance(cpu, VexRiscv) or cpu.external_variant:
        raise InputError(
            "add_litex_profiler needs one of LiteX's own variants of `vexriscv`, with no profiler "
            "yet; for another core, wire up the block of `systemorph fpga profiler --rvfi`"
        )
    out = Path(out).absolute()
    soc.platform.add_source(str(write_sources(Design(config, rvfi=True), out)[0]))
    write_file(core := out / "VexRiscv.v", tapped_verilog(CPU_VARIANTS[cpu.variant]).encode())
    cpu.use_external_variant(str(core))

    profiler = _module(cpu)
    soc.add_module("profiler", profiler)
    region = SoCRegion(origin=address, size=4 << ADDRESS_BITS, cached=False)
    soc.bus.add_slave("profiler", profiler.bus, region)
    return profiler


def _module(cpu: Any) -> Any:
    from litex.gen import LiteXModule
    from litex.soc.interconnect import wishbone
    from migen import ClockSignal, Instance, ResetSignal, Signal

    profiler = LiteXModule()
    profiler.bus = bus = wishbone.Interface(data_width=32, address_width=32, addressing="word")
    profiler.interrupt = Signal()
    ports = {f"i_rvfi__{name}": signal for name, signal in _rvfi(profiler, cpu).items()}
    for name, member in WISHBONE.members.items():
        direction = "o" if name in ("dat_r", "ack") else "i"
        ports[f"{direction}_bus__{name}"] = getattr(bus, name)[: member.shape]
    profiler.specials += Instance(
        "rvfi_profiler",
        i_clk=ClockSignal(),
        i_rst=ResetSignal(),
        o_interrupt=profiler.interrupt,
        **ports,
    )
    return profiler


def _rvfi(module: Any, cpu: Any) -> dict[str, Any]:
    """Where an instruction led is known when the next retires, unless a trap comes between."""
    from migen import If, Mux, Signal

    retired, pc, word, trapping = Signal(), Signal(32), Signal(32), Signal()
    cpu.cpu_params.update(
        o_retired=retired, o_retired_pc=pc, o_retired_word=word, o_trapping=trapping
    )
    valid, trap, insn, pc_rdata, pc_wdata = Signal(), Signal(), Signal(32), Signal(32), Signal(32)
    last_word, has_trapped = Signal(32), Signal(reset=1)
    # The core shows a compressed instruction expanded, but the adapter must know its size.
    was_short = (pc[1] != pc_wdata[1]) & (last_word[4:7] != _JUMPS)
    module.sync += [
        valid.eq(retired),
        If(
            retired,
            pc_rdata.eq(pc_wdata),
            pc_wdata.eq(pc),
            insn.eq(Mux(was_short, _COMPRESSED_NOP, last_word)),
            last_word.eq(word),
            trap.eq(has_trapped),
            has_trapped.eq(0),
        ),
        If(trapping | cpu.cpu_params["i_reset"], has_trapped.eq(1)),
    ]
    signals = {"valid": valid, "insn": insn, "trap": trap, "intr": Signal()}
    return signals | {"pc_rdata": pc_rdata, "pc_wdata": pc_wdata}
