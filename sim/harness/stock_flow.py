"""A design built by cocotb's own Verilator runner: the peer that `bench --speed` times us beside.

It has Yosys's Verilog and every signal public, and the job must drive `tick` from Python.
"""

import os
import shlex
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import cocotb_tools.config
from cocotb_tools.runner import get_runner

from systemorph.sim.harness.block import Block, verilog_file
from systemorph.sim.harness.build import Simulator, SimulatorBuild
from systemorph.sim.harness.cache import cached, digest
from systemorph.sim.harness.design import NATIVE, Design
from systemorph.sim.harness.progress import progress
from systemorph.sim.harness.tools import ensure_verilator
from systemorph.sim.harness.verilator import PROGRAM
from systemorph.sw.processes.batch import run_tools


def build_with_stock_flow(blocks: Sequence[Block]) -> SimulatorBuild:
    design, verilator = Design(blocks, waves=False), ensure_verilator()

    def fill(folder: Path) -> None:
        with TemporaryDirectory(prefix="systemorph-") as name:
            work = Path(name)
            (work / "verilator").write_text(f'#!/bin/sh\nexec {shlex.join(verilator.command)} "$@"')
            (work / "verilator").chmod(0o755)
            (work / "buffers.cpp").write_text(f'#include "{NATIVE / "buffers.h"}"')
            files = [shutil.copy(verilog_file(block), work) for block in blocks]
            files += [
                shutil.copy(file, work / f"_{file.name}") for file in design.write_shells(work)
            ]
            command = [
                *("env", f"PATH={work}{os.pathsep}{os.environ['PATH']}"),
                "MAKEFLAGS=CXX=g++ LINK=g++ AR=ar PYTHON3=python3",  # not conda's own
                *(sys.executable, "-m", __name__, *design.define_flags, *files),
            ]
            with progress(f"Building the {design.title} with cocotb's runner"):
                run_tools([command], work)
            shutil.copy(work / "sim_build" / design.top, folder / PROGRAM)

    key = digest(design.key(), verilator.version, str(cocotb_tools.config.libs_dir), Path(__file__))
    folder = cached("verilator", f"stock-{key}", fill)
    return SimulatorBuild(
        Simulator.VERILATOR, folder, design.top, tuple(design.shells), waves=False
    )


if __name__ == "__main__":
    defines = [word for word in sys.argv[1:] if word.startswith("-D")]
    shared_memory = [str(Path("buffers.cpp").absolute()), "-LDFLAGS", "-rdynamic"]
    get_runner("verilator").build(
        sources=sys.argv[1 + len(defines) :],
        hdl_toplevel="top",
        timescale=("1ns", "1ns"),
        build_args=["-Wno-fatal", *defines, *shared_memory],
    )
