"""`sim` as a Python function."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from systemorph.cli.output import claim_folder, write_file, write_report
from systemorph.cli.select.api import DEFAULT_BUDGET, compile_selected
from systemorph.cli.simulate.page import write_sim_page
from systemorph.cli.simulate.report import report_fields
from systemorph.cli.simulate.settings import parse_simulator, run_settings
from systemorph.cli.simulate.summary import summarise
from systemorph.cli.simulate.wave_view import WAVE_FILE, write_view
from systemorph.cli.simulate.waves import describe_recording, require_region, wave_window
from systemorph.sim.dap.host_files import apply_changes
from systemorph.sim.harness.build import Simulator
from systemorph.sim.harness.progress import progress
from systemorph.sim.runtime.audit import BadRun
from systemorph.sim.runtime.cosimulate import cosimulate
from systemorph.sim.runtime.settings import Settings
from systemorph.sim.runtime.stopwatch import Stopwatch
from systemorph.sw.errors import InputError
from systemorph.sw.isa.riscv.rv32 import RV32
from systemorph.sw.optimiser.images.file import read_image
from systemorph.sw.toolchain.elf import read_elf
from systemorph.sw.toolchain.riscv_gcc import build_riscv, is_riscv

NO_RISCV_BUDGET = "a budget chooses between ARM and Thumb; for RISC-V, leave it out"
_SOURCE_SUFFIXES = (".c", ".s", ".cc", ".cpp", ".cxx", ".o", ".a")


class _Default(str):
    """Equal to a geometry's name, but known not to have been asked for."""


DEFAULT_GEOMETRY = _Default("paper")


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
    isa: str = "arm",
    image: Path | None = None,
    geometry: str | Path = DEFAULT_GEOMETRY,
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
    energy_table: Path | None = None,
) -> SimResult:
    """Run one ELF as it is, or sources built for `isa`, and write the reports into `out`.

    A run that reaches `max_cycles` is compared as far as it got. Without that argument, a guest
    that outlasts the default limit raises GuestError. An `image` brings its own geometry, and
    takes the place of the profiler and the optimiser.
    """
    inputs = [Path(name) for name in inputs]
    if is_riscv(isa) and budget:
        raise InputError(NO_RISCV_BUDGET)
    settings = run_settings(
        geometry=geometry,
        profiler=profiler,
        regions=regions,
        synthesis_latency=synthesis_latency,
        max_cycles=max_cycles,
        caches=caches,
        host_folder=host_folder,
        arguments=arguments,
        stdin=stdin,
        heap=heap,
        target=target,
        energy_table=energy_table,
    )
    settings = replace(settings, waves=wave_window(waves, waves_cycles, waves_region))
    if image is not None:
        settings = _with_image(settings, Path(image), geometry is not DEFAULT_GEOMETRY)
    chosen_simulator = parse_simulator(simulator)
    options = {
        "--image": image,
        "--geometry": None if image else geometry,
        "--profiler": profiler,
        "--regions": regions,
        "--synthesis-latency": synthesis_latency,
        "--caches": caches,
        "--host-folder": host_folder,
        "--args": shlex.join(arguments) or None,
        "--stdin": stdin,
        "--heap": heap,
        "--target": target if settings.board else None,
        "--simulator": simulator,
        "--out": Path(out) / "replay",
    }
    with claim_folder(Path(out)) as out:
        return _simulate(inputs, out, budget, flags, isa, settings, chosen_simulator, options)


def _with_image(settings: Settings, path: Path, geometry_is_given: bool) -> Settings:
    image = read_image(path)
    if geometry_is_given and image.geometry != settings.geometry:
        raise InputError(
            f"the image {path} was made for another geometry ({image.geometry.name}); "
            "leave out --geometry, or make a new one with `systemorph map`"
        )
    return replace(settings, image=image, geometry=image.geometry)


def _simulate(
    inputs: Sequence[Path],
    out: Path,
    budget: str | None,
    flags: Sequence[str],
    isa: str,
    settings: Settings,
    simulator: Simulator,
    replay_options: Mapping[str, object],
) -> SimResult:
    selection, stopwatch = None, Stopwatch()
    if elf := given_elf(inputs, flags):
        if budget:
            raise InputError(f"{elf} runs as it is; a budget needs its sources")
        if is_riscv(isa) and read_elf(elf).isa != RV32:
            raise InputError(f"{elf} is an ARM program, and runs as it is; --isa needs its sources")
    elif is_riscv(isa):
        with progress("Compiling"), stopwatch.timing("compiler"):
            program = build_riscv_program(inputs, isa, ["-g1", *flags], settings.heap_bytes)
        write_file(elf := out / "program.elf", program)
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
    if settings.waves:
        require_region(settings.waves, read_elf(elf))
    wave_file = out / WAVE_FILE if settings.waves else None
    with unchanged(elf):
        comparison = cosimulate(settings, simulator, wave_file, stopwatch)
    if settings.host_folder:
        apply_changes(settings.host_folder, comparison.files)
    run = comparison.accelerated
    with stopwatch.timing("report"):
        subject = ", ".join(path.name for path in inputs)
        write_sim_page(out, subject, comparison, settings, selection, stopwatch.seconds)
    report = report_fields(comparison, settings, selection, stopwatch.seconds)
    write_report(out, "sim", report)
    summary = [summarise(comparison, settings, selection)]
    if bad_run := comparison.bad_run:
        summary += ["Replay it with waves:", f"  {_replay_command(elf, replay_options, bad_run)}"]
    if run.recording:
        write_view(out, settings.geometry, run.recording, read_elf(elf))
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
def unchanged(elf: Path) -> Iterator[None]:
    """Each run reads the program for itself."""
    before = read_elf(elf).segments
    yield
    if read_elf(elf).segments != before:
        raise InputError(f"{elf} was rebuilt while it was being simulated; run it again")


def build_riscv_program(
    sources: Sequence[Path], isa: str, flags: Sequence[str], heap_bytes: int = Settings.heap_bytes
) -> bytes:
    with TemporaryDirectory(prefix="systemorph-") as folder:
        build_riscv(sources, elf := Path(folder, "program.elf"), isa, flags, heap_bytes=heap_bytes)
        return elf.read_bytes()


def is_source(program: Path) -> bool:
    return program.suffix.lower() in _SOURCE_SUFFIXES


def given_elf(inputs: Sequence[Path], flags: Sequence[str]) -> Path | None:
    """The one program that is built already, or None if the inputs are sources."""
    if len(inputs) != 1 or is_source(inputs[0]):
        return None
    if flags:
        raise InputError(f"{inputs[0]} runs as it is; flags need its sources")
    return inputs[0]


def _replay_command(elf: Path, options: Mapping[str, object], bad_run: BadRun) -> str:
    words = ["systemorph", "sim", str(elf), "--max-cycles", str(bad_run.last_cycle)]
    words += ["--waves-cycles", f"{bad_run.first_cycle}:{bad_run.last_cycle}"]
    for name, value in options.items():
        if value is True:
            words.append(name)
        elif value is not False and value is not None:
            words += [name, str(value)]
    return shlex.join(words)
