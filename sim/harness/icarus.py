"""Compiling a design with Icarus Verilog, the four-state cross-check."""

import re
from pathlib import Path

from systemorph.sim.harness.block import verilog_file
from systemorph.sim.harness.cache import cached, digest
from systemorph.sim.harness.design import NATIVE, Design
from systemorph.sim.harness.progress import progress
from systemorph.sim.harness.tools import ensure_compiler, ensure_icarus
from systemorph.sw.processes.batch import run_tools
from systemorph.sw.processes.child import Command

PROGRAM = "simulator.vvp"
BUFFER_LIBRARY = "buffers.vpi"

# Yosys wakes each `always @*` at time 0 with an initialised register. In SystemVerilog that
# happens before any block waits, so the logic would stay X.
_WAKER = re.compile(r"reg (\\\$auto\$verilog_backend\S+)\s+= 0;")

_DUMP = """module harness_dump;
  string file;
  initial if ($value$plusargs("waves=%s", file)) begin
    $dumpfile(file);
    $dumpvars(0, {top});
    {gate}
  end
endmodule
"""
_GATE = "forever @(top.recording) if (top.recording) $dumpon; else $dumpoff;"


def compile_with_icarus(design: Design) -> Path:
    """The cache entry that holds the design's simulator."""
    icarus = ensure_icarus()

    def fill(folder: Path) -> None:
        sources = []
        for generated in dict.fromkeys(map(verilog_file, design.blocks)):
            sources.append(folder / generated.name)
            text = generated.read_text()
            sources[-1].write_text(_WAKER.sub(r"reg \1 ; initial #0 \1 = 0;", text))
        gate = _GATE if design.shells else ""
        (folder / "dump.sv").write_text(_DUMP.format(top=design.top, gate=gate))
        (folder / "options").write_text("+timescale+1ns/1ns\n")
        commands: list[Command] = [
            [
                *(icarus.program, "-g2012", "-o", PROGRAM, "-f", "options"),
                *("-s", design.top, "-s", "harness_dump", *design.define_flags),
                "dump.sv",
                *sources,
                *design.write_shells(folder),
            ]
        ]
        if design.shells:
            headers = Path(icarus.program).resolve().parents[1] / "include/iverilog"
            compiler = (ensure_compiler().program, "-O1", "-shared", "-fPIC", f"-I{headers}")
            commands.append([*compiler, "-o", BUFFER_LIBRARY, NATIVE / "icarus_buffers.cpp"])
        with progress(f"Compiling the {design.title} for Icarus"):
            run_tools(commands, folder)

    key = digest(design.key(), icarus.version, Path(__file__))
    return cached("icarus", f"{design.blocks[0].name}-{key}", fill)
