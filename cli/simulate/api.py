"""`sim` as a Python function."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from enum import StrEnum
from pathlib import Path
from typing import TypeVar

from systemorph.cli.geometry_file import load_geometry
from systemorph.cli.output import claim_folder, write_report
from systemorph.cli.select.api import DEFAULT_BUDGET, compile_selected, report_fields
from systemorph.cli.simulate.page import write_sim_page
from systemorph.cli.simulate.settings import parse_profiler, parse_target, timed_settings
from systemorph.cli.simulate.summary import summarise
from systemorph.cli.simulate.wave_view import WAVE_FILE, write_view
from systemorph.cli.simulate.waves import describe_recording, wave_window
from systemorph.sim.dap.host_files import apply_changes
from systemorph.sim.harness.build import Simulator
from systemorph.sim.harness.progress import progress
from systemorph.sim.runtime.audit import BadRun
from systemorph.sim.runtime.cosimulate import Comparison, cosimulate
from systemorph.sim.runtime.settings import Settings
from systemorph.sim.runtime.stopwatch import Stopwatch
from systemorph.sw.errors import InputError
from systemorph.sw.isa.armv4t import THUMB_STATE
from systemorph.sw.optimiser.records import RegionRecord
from systemorph.sw.selector.measuring.workloads import read_input
from systemorph.sw.selector.result import Selection
from systemorph.sw.synthesis.planning.planner import RegionStyle
from systemorph.sw.toolchain.elf import read_elf

_Choice = TypeVar("_Choice", bound=StrEnum)
_SOURCE_SUFFIXES = (".c", ".s", ".cc", ".cpp", ".cxx", ".o", ".a")


@dataclass(frozen=True, kw_only=True)
class SimResult:
    """`problem` says why the guest did not exit, and `mismatch` why the run is not verified."""

    elf: Path
    exit_code: int | None
    problem: str | None
    stdout: str
    verified: bool
    mismatch: str | None
    speedup: float
    report: dict[str, object]  # the contents of report.json
    summary: str  # what the command prints


def simulate(
    inputs: Sequence[Path],
    *,
    out: Path,
    budget: str | None = None,
    flags: Sequence[str] = (),
    geometry: str | Path = "paper",
    profiler: str = "default",
    regions: str = "full",
    synthesis_latency: int = Settings.synthesis_latency,
    max_cycles: int | None = None,
    caches: bool = False,
    host_folder: Path | None = None,
    arguments: Sequence[str] = (),
    stdin: Path | None = None,
    heap: str | None = None,
    target: str = "dap",
    simulator: str = "verilator",
    waves: bool = False,
    waves_cycles: str | None = None,
    waves_region: str | None = None,
) -> SimResult:
    """Run one ELF as it is, or sources after the selector, and write the reports into `out`.

    A run that reaches `max_cycles` is compared as far as it got. Without that argument, a guest
    that outlasts the default limit raises GuestError.
    """
    inputs = [Path(name) for name in inputs]
    surroundings = parse_target(target, heap)
    settings = replace(
        timed_settings(synthesis_latency, max_cycles),
        geometry=load_geometry(geometry),
        profiler=parse_profiler(profiler),
        regions=_choice("kind of region", regions, RegionStyle),
        caches=caches,
        board=surroundings.board,
        heap_bytes=surroundings.heap_bytes,
        host_folder=host_folder,
        arguments=tuple(arguments),
        stdin=b"" if stdin is None else read_input(Path(stdin)),
        waves=wave_window(waves, waves_cycles, waves_region),
    )
    chosen_simulator = _choice("simulator", simulator, Simulator)
    if host_folder and not host_folder.is_dir():
        raise InputError(f"the host folder {host_folder} is not a folder")
    options = {
        "--geometry": geometry,
        "--profiler": profiler,
        "--regions": regions,
        "--synthesis-latency": synthesis_latency,
        "--caches": caches,
        "--host-folder": host_folder,
        "--args": shlex.join(arguments) or None,
        "--stdin": stdin,
        "--heap": heap,
        "--target": target if surroundings.board else None,
        "--simulator": simulator,
        "--out": Path(out) / "replay",
    }
    with claim_folder(Path(out)) as out:
        return _simulate(inputs, out, budget, flags, settings, chosen_simulator, options)


def _simulate(
    inputs: Sequence[Path],
    out: Path,
    budget: str | None,
    flags: Sequence[str],
    settings: Settings,
    simulator: Simulator,
    replay_options: Mapping[str, object],
) -> SimResult:
    selection, stopwatch = None, Stopwatch()
    if len(inputs) == 1 and not is_source(inputs[0]):
        if budget or flags:
            raise InputError(f"{inputs[0]} runs as it is; a budget and flags need its sources")
        elf = inputs[0]
    else:
        flags = ["-g1", *flags]  # line tables for the page; the code is the same
        budget = budget or DEFAULT_BUDGET
        title = "Compiling, and choosing ARM or Thumb for each function"
        with progress(title), stopwatch.timing("selector"):
            built = compile_selected(
                inputs,
                out=out,
                budget=budget,
                flags=flags,
                max_cycles=settings.max_cycles,
                target=settings.target,
                arguments=settings.arguments,
                stdin=settings.stdin or None,
                host_folder=settings.host_folder,
            )
        elf, selection = built.elf, built.selection

    settings = replace(settings, elf=elf)
    wave_file = out / WAVE_FILE if settings.waves else None
    with _unchanged(elf):
        comparison = cosimulate(settings, simulator, wave_file, stopwatch)
    if settings.host_folder:
        apply_changes(settings.host_folder, comparison.files)
    run = comparison.accelerated
    report = _report(comparison, settings, selection)
    with stopwatch.timing("report"):
        subject = ", ".join(path.name for path in inputs)
        write_sim_page(out, subject, comparison, settings, selection, stopwatch.seconds)
    report["host_seconds"] = {part: round(time, 3) for part, time in stopwatch.seconds.items()}
    write_report(out, "sim", report)
    summary = [summarise(comparison, settings, selection)]
    if bad_run := comparison.bad_run:
        summary += ["Replay it with waves:", f"  {_replay_command(elf, replay_options, bad_run)}"]
    if run.recording:
        write_view(out, settings.geometry, run.recording, run.regions)
        summary += describe_recording(run.recording, out)
    return SimResult(
        elf=elf,
        exit_code=run.snapshot.exit_code,
        problem=run.problem,
        stdout=run.snapshot.stdout.text,
        verified=comparison.mismatch is None,
        mismatch=comparison.mismatch,
        speedup=comparison.speedup,
        report=report,
        summary="\n".join(summary),
    )


@contextmanager
def _unchanged(elf: Path) -> Iterator[None]:
    """Each of the two runs reads the program for itself."""
    before = read_elf(elf).segments
    yield
    if read_elf(elf).segments != before:
        raise InputError(f"{elf} was rebuilt while it was being simulated; run it again")


def is_source(program: Path) -> bool:
    return program.suffix.lower() in _SOURCE_SUFFIXES


def _choice(what: str, value: str, choices: type[_Choice]) -> _Choice:
    if value not in list(choices):
        raise InputError(f"unknown {what} {value!r}; choose one of {', '.join(choices)}")
    return choices(value)


def _replay_command(elf: Path, options: Mapping[str, object], bad_run: BadRun) -> str:
    words = ["systemorph", "sim", str(elf), "--max-cycles", str(bad_run.last_cycle)]
    words += ["--waves-cycles", f"{bad_run.first_cycle}:{bad_run.last_cycle}"]
    for name, value in options.items():
        if value is True:
            words.append(name)
        elif value is not False and value is not None:
            words += [name, str(value)]
    return shlex.join(words)


def _region_fields(region: RegionRecord) -> dict[str, object]:
    return {
        "head": region.head,
        "thumb": region.state == THUMB_STATE,
        **_fields_except(region, "location", "state", "detail"),
        "status": region.status,
        "reason": region.explanation,
        "hot_path": [block.address for block in region.hot_path],
        "contexts": [_fields_except(context, "code", "tasks") for context in region.contexts],
    }


def _fields_except(record: object, *names: str) -> dict[str, object]:
    return {name: value for name, value in vars(record).items() if name not in names}


def _report(
    comparison: Comparison, settings: Settings, selection: Selection | None
) -> dict[str, object]:
    run = comparison.accelerated
    return {
        "exit_code": run.snapshot.exit_code,
        "problem": run.problem,
        "warnings": run.warnings,
        "stdout": run.snapshot.stdout.text,
        "stderr": run.snapshot.stderr.text,
        "verified": comparison.mismatch is None,
        "mismatch": comparison.mismatch,
        "first_bad_run": asdict(comparison.bad_run) if comparison.bad_run else None,
        "speedup": comparison.speedup,
        "geometry": settings.geometry.name,
        "geometry_parameters": asdict(settings.geometry),
        "caches": settings.caches,
        "assumptions": {"synthesis_latency_cycles": settings.synthesis_latency},
        "baseline": {
            "cycles": comparison.baseline_cycles,
            "instructions": comparison.baseline_instructions,
            "idle_cycles": comparison.baseline_idle_cycles,
        },
        "accelerated": {
            "cycles": run.cycles,
            "instructions": run.instructions,
            "dap_cycles": run.dap_cycles,
            "idle_cycles": run.idle_cycles,
            **asdict(run.ledger),
        },
        "interrupts": {**asdict(run.interrupts), "worst_array_delay": run.array_delay},
        "profiler": {**asdict(run.profiler), "parameters": asdict(settings.profiler)},
        "regions": [_region_fields(region) for region in run.regions],
        "selection": report_fields(selection) if selection else None,
    }
