"""`systemorph bench --speed`: the host's time, each part beside its peer in one run."""

import json
import sys
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory

from systemorph.cli.bench.dap import DapSpeed, measure_dap_speed
from systemorph.cli.bench.harness import HarnessSpeed, measure_harness_speed
from systemorph.cli.bench.long_run import LongRunSpeed, measure_long_run, run_timed
from systemorph.cli.bench.suite import KERNELS, SuiteProgram, markdown_table
from systemorph.cli.output import prepare_folder, write_file, write_report
from systemorph.sim.harness.progress import progress
from systemorph.sim.runtime.cosimulate import build_system
from systemorph.sim.runtime.settings import Settings
from systemorph.sw.errors import ToolError
from systemorph.sw.toolchain.gcc import build_uniform


@dataclass(frozen=True, kw_only=True)
class SimSpeed:
    """The whole `sim` command with a warm cache, in processor seconds."""

    from_elf_seconds: float
    from_source_seconds: float
    parts: dict[str, float]  # of the run from source, in elapsed seconds


def bench_speed(programs: Mapping[str, SuiteProgram], out: Path, model_only: bool) -> str:
    """Writes report.json and results.md into `out`, and returns the latter."""
    prepare_folder(out)
    dap: dict[str, DapSpeed] = {}
    long_runs: dict[str, LongRunSpeed] = {}
    with TemporaryDirectory(prefix="systemorph-") as folder:
        elves = {name: Path(folder) / f"{name}.elf" for name in programs}
        for name, program in programs.items():
            build_uniform([program.source], elves[name], thumb=False)
            with progress(f"Timing {name} on the model, on Unicorn and on QEMU"):
                dap[name] = measure_dap_speed(elves[name])
                long_runs[name] = measure_long_run(
                    program.source, dap[name].instructions, Path(folder)
                )
        fields: dict[str, object] = {"dap": _rows(dap), "long_run": _rows(long_runs)}
        text = _tabulate_model(dap, long_runs)
        if not model_only:
            sim = {
                name: _measure_sim(program.source, elves[name])
                for name, program in programs.items()
                if program.group == KERNELS
            }
            # Most of `fir` fits the small array, which is the one that the peer can build.
            harness_program = "fir" if "fir" in programs else next(iter(programs))
            harness = measure_harness_speed(elves[harness_program])
            fields |= {
                "sim": _rows(sim),
                "harness": {"program": harness_program, **asdict(harness)},
            }
            text += _tabulate_sim(sim) + _describe_harness(harness_program, harness)
    write_report(out, "bench", {"speed": fields})
    write_file(out / "results.md", text.encode())
    return text


def _rows(speeds: Mapping[str, DapSpeed | LongRunSpeed | SimSpeed]) -> dict[str, object]:
    return {name: asdict(speed) for name, speed in speeds.items()}


def _measure_sim(source: Path, elf: Path) -> SimSpeed:
    build_system(Settings(elf=elf))
    out, seconds = elf.with_suffix(""), []
    for program in (elf, source):
        command = [sys.executable, "-m", "systemorph.cli", "sim", str(program), "--out", str(out)]
        with progress(f"Timing sim on {program.name}"):
            result, spent = run_timed(command)
        seconds.append(spent)
        if result.returncode:
            raise ToolError(f"sim failed on {program.name}:\n{result.stdout}{result.stderr}")
    parts = json.loads((out / "report.json").read_text())["host_seconds"]
    return SimSpeed(from_elf_seconds=seconds[0], from_source_seconds=seconds[1], parts=parts)


def _tabulate_model(dap: Mapping[str, DapSpeed], long_runs: Mapping[str, LongRunSpeed]) -> str:
    titles = ["Program", "Model, s", "Unicorn, s", "Unicorn / model"]
    titles += ["`run` of 10⁹, s", "QEMU, s", "`run` / QEMU"]
    gains = {name: speed.peer_seconds / speed.model_seconds for name, speed in dap.items()}
    losses = {name: speed.run_seconds / speed.qemu_seconds for name, speed in long_runs.items()}
    rows = [
        [
            *(name, f"{cold.model_seconds:.3f}", f"{cold.peer_seconds:.2f}", f"{gains[name]:.1f}"),
            *(f"{long.run_seconds:.2f}", f"{long.qemu_seconds:.2f}", f"{losses[name]:.1f}"),
        ]
        for (name, cold), long in zip(dap.items(), long_runs.values(), strict=True)
    ]
    gain, loss = (f"**{geometric_mean(each.values()):.1f}**" for each in (gains, losses))
    return markdown_table(titles, [*rows, ["**geometric mean**", "", "", gain, "", "", loss]])


def _tabulate_sim(sim: Mapping[str, SimSpeed]) -> str:
    titles = ["Program", "`sim` of the ELF, s", "`sim` of the source, s"]
    rows = [
        [name, f"{speed.from_elf_seconds:.1f}", f"{speed.from_source_seconds:.1f}"]
        for name, speed in sim.items()
    ]
    return "\n" + markdown_table(titles, rows) if rows else ""


def _describe_harness(program: str, speed: HarnessSpeed) -> str:
    return (
        f"\nHarness: {speed.peer_seconds / speed.harness_seconds:.1f}x as fast as cocotb's default "
        f"flow ({speed.harness_seconds:.2f} s against {speed.peer_seconds:.2f} s for "
        f"{speed.array_clocks:,} array clocks and {speed.branches:,} branches of {program})\n"
    )
