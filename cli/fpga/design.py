"""What `systemorph fpga` can build, and the source files of each."""

from dataclasses import asdict, dataclass, replace
from functools import partial
from inspect import getfile
from pathlib import Path

from systemorph.cli.fpga.fabric_header import fabric_registers
from systemorph.cli.fpga.profiler_header import profiler_registers
from systemorph.cli.fpga.verilog import readable
from systemorph.cli.output import prepare_folder, write_file
from systemorph.rtl import wishbone, wishbone_master
from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.rtl.dna_fabric.memory import port
from systemorph.rtl.profiler.config import ProfilerConfig
from systemorph.rtl.profiler.rvfi import RvfiProfiler
from systemorph.sim.fabric.driver import fabric_block
from systemorph.sim.harness.block import Block, verilog_file
from systemorph.sim.profiler.driver import profiler_block


@dataclass(frozen=True)
class Design:
    parameters: ProfilerConfig | Geometry
    rvfi: bool = False  # whether a profiler has an RVFI port in place of its tap
    monitor: bool = False  # whether a fabric counts its clocks by cause

    @property
    def block(self) -> Block:
        if isinstance(self.parameters, Geometry):
            return fabric_block(self.parameters, monitor=self.monitor)
        block = profiler_block(self.parameters)
        if self.rvfi:
            make = partial(RvfiProfiler, self.parameters)
            return replace(block, module="rvfi_profiler", make=make, shell=None)
        return block


def write_sources(design: Design, out: Path) -> list[Path]:
    """Write the block's Verilog, which is listed first, its C header and its register table.

    For the fabric, the adapter from its memory port to Wishbone comes last.
    """
    prepare_folder(out)
    parameters, block = design.parameters, design.block
    if isinstance(parameters, Geometry):
        registers = fabric_registers(parameters, design.monitor)
        adapters = [_master_block(parameters.port_bits)]
    else:
        registers, adapters = profiler_registers(parameters), []
    texts = {
        f"{block.module}.v": _verilog(block, design),
        f"{registers.name}.h": registers.c_header(),
        "registers.md": registers.markdown_table(),
        **{f"{adapter.module}.v": _verilog(adapter, design) for adapter in adapters},
    }
    for name, text in texts.items():
        write_file(out / name, text.encode())
    return [out / name for name in texts]


def _master_block(port_bits: int) -> Block:
    return Block(
        name="fabric's Wishbone master",
        module="dna_wishbone_master",
        make=partial(wishbone_master.WishboneMaster, port_bits),
        sources=tuple(Path(getfile(module)) for module in (wishbone_master, wishbone, port)),
        parameters=port_bits,
    )


def _verilog(block: Block, design: Design) -> str:
    banner = [f"The systemorph {block.name}, generated from Amaranth; do not edit."]
    banner += [f"  {name} = {value}" for name, value in asdict(design.parameters).items()]
    return "".join(f"// {line}\n" for line in banner) + readable(verilog_file(block).read_text())
