"""What `systemorph fpga` can build, and the source files of each."""

from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

from systemorph.cli.fpga.registers import c_header, markdown_table
from systemorph.cli.fpga.verilog import readable
from systemorph.cli.output import prepare_folder, write_file
from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.rtl.profiler.config import ProfilerConfig
from systemorph.rtl.profiler.rvfi import RvfiProfiler
from systemorph.sim.fabric.driver import fabric_block
from systemorph.sim.harness.block import Block, verilog_file
from systemorph.sim.profiler.driver import profiler_block


@dataclass(frozen=True)
class Design:
    parameters: ProfilerConfig | Geometry
    rvfi: bool = False  # whether a profiler has an RVFI port in place of its tap

    @property
    def block(self) -> Block:
        if isinstance(self.parameters, Geometry):
            return fabric_block(self.parameters)
        block = profiler_block(self.parameters)
        if self.rvfi:
            make = partial(RvfiProfiler, self.parameters)
            return replace(block, module="rvfi_profiler", make=make, shell=None)
        return block


def write_sources(design: Design, out: Path) -> list[Path]:
    """Write the Verilog, which is listed first, and for a profiler its C header and registers."""
    prepare_folder(out)
    block = design.block
    banner = [f"The systemorph {block.name}, generated from Amaranth; do not edit."]
    banner += [f"  {name} = {value}" for name, value in asdict(design.parameters).items()]
    comment = "".join(f"// {line}\n" for line in banner)
    texts = {out / f"{block.module}.v": comment + readable(verilog_file(block).read_text())}
    if isinstance(design.parameters, ProfilerConfig):
        texts[out / "profiler.h"] = c_header(design.parameters)
        texts[out / "registers.md"] = markdown_table()
    for path, text in texts.items():
        write_file(path, text.encode())
    return list(texts)
