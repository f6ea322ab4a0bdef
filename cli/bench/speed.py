"""`systemorph bench --speed`: the host's time, each part beside its peer in one run."""

import json
import sys
import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory

from systemorph.cli.bench.dap import DapSpeed, measure_dap_speed
from systemorph.cli.bench.harness import HarnessSpeed, measure_harness_speed
from systemorph.cli.bench.suite import KERNELS, SuiteProgram, markdown_table
from systemorph.cli.output import prepare_folder, write_file, write_report
from systemorph.sim.harness.progress import progress
from systemorph.sim.runtime.cosimulate import build_system
from systemorph.sim.runtime.settings import Settings
from systemorph.sw.errors import ToolError
from systemorph.sw.processes.child import run_captured
from systemorph.sw.toolchain.gcc import build_uniform


@dataclass(frozen=True, kw_only=True)
class SimSpeed:
    """The whole `sim` command with a warm cache, in elapsed seconds."""

    from_elf_seconds: float
    from_source_seconds: float
    parts: dict[str, float]  # of the run from source


def bench_speed(programs: Mapping[str, SuiteProgram], out: Path) -> str:
    """Writes report.json and results.md into `out`, and returns the latter."""
    prepare_folder(out)
    dap: dict[str, DapSpeed] = {}
    sim: dict[str, SimSpeed] = {}
    with TemporaryDirectory(prefix="systemorph-") as folder:
        elves = {name: Path(folder) / f"{name}.elf" for name in programs}
        for name, program in programs.items():
            build_uniform([program.source], elves[name], thumb=False)
            with progress(f"Timing {name} on the model and on Unicorn"):
                dap[name] = measure_dap_speed(elves[name])
            if program.group == KERNELS:
                sim[name] = _measure_sim(program.source, elves[name])
        # Most of `fir` fits the small array, which is the one that the peer can build.
        harness_program = "fir" if "fir" in programs else next(iter(programs))
        harness = measure_harness_speed(elves[harness_program])
    fields = {
        "dap": {name: asdict(speed) for name, speed in dap.items()},
        "sim": {name: asdict(speed) for name, speed in sim.items()},
        "harness": {"program": harness_program, **asdict(harness)},
    }
    write_report(out, "bench", {"speed": fields})
    text = _tabulate(dap, sim) + _describe_harness(harness_program, harness)
    write_file(out / "results.md", text.encode())
    return text


def _measure_sim(source: Path, elf: Path) -> SimSpeed:
    build_system(Settings(elf=elf))
    out, seconds = elf.with_suffix(""), []
    for program in (elf, source):
        command = [sys.executable, "-m", "systemorph.cli", "sim", str(program), "--out", str(out)]
        with progress(f"Timing sim on {program.name}"):
            start = time.perf_counter()
            result = run_captured(command)
            seconds.append(time.perf_counter() - start)
        if result.returncode:
            raise ToolError(f"sim failed on {program.name}:\n{result.stdout}{result.stderr}")
    parts = json.loads((out / "report.json").read_text())["host_seconds"]
    return SimSpeed(from_elf_seconds=seconds[0], from_source_seconds=seconds[1], parts=parts)


def _tabulate(dap: Mapping[str, DapSpeed], sim: Mapping[str, SimSpeed]) -> str:
    titles = ["Program", "Model, M instructions/s", "Unicorn, s", "Unicorn / model"]
    titles += ["`sim` of the ELF, s", "`sim` of the source, s"]
    ratios = {name: speed.peer_seconds / speed.model_seconds for name, speed in dap.items()}
    rows = []
    for name, speed in dap.items():
        row = [name, f"{speed.instructions / speed.model_seconds / 1e6:.1f}"]
        row += [f"{speed.peer_seconds:.2f}", f"{ratios[name]:.2f}"]
        if name in sim:
            row += [f"{sim[name].from_elf_seconds:.1f}", f"{sim[name].from_source_seconds:.1f}"]
        rows.append(row)
    rows.append(["**geometric mean**", "", "", f"**{geometric_mean(ratios.values()):.2f}**"])
    return markdown_table(titles, rows)


def _describe_harness(program: str, speed: HarnessSpeed) -> str:
    return (
        f"\nHarness: {speed.peer_seconds / speed.harness_seconds:.1f}x as fast as cocotb's default "
        f"flow ({speed.harness_seconds:.2f} s against {speed.peer_seconds:.2f} s for "
        f"{speed.array_clocks:,} array clocks and {speed.branches:,} branches of {program})\n"
    )
