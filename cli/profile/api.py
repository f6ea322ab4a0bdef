"""`profile` as a Python function."""

import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from systemorph.cli.output import prepare_folder, write_report
from systemorph.cli.places import find_places, is_arm
from systemorph.cli.profile.page import write_profile_page
from systemorph.cli.profile.report import ProfileResult, report_fields
from systemorph.rtl.profiler.config import ProfilerConfig
from systemorph.sim.dap.loader import load_program
from systemorph.sim.dap.target import load_target
from systemorph.sim.harness.build import Simulator, build
from systemorph.sim.harness.job import run_job
from systemorph.sim.profiler.driver import check_settings, profiler_block
from systemorph.sim.profiler.instruction_log import RecordedLog, is_instruction_log, record_log
from systemorph.sim.profiler.job import Guest, ProfileJob, run_profile
from systemorph.sim.profiler.monitor import build_monitor
from systemorph.sim.profiler.trace_file import TraceFile
from systemorph.sw.errors import InputError
from systemorph.sw.hotpath.object_code import ObjectCodeWalker
from systemorph.sw.isa.riscv.rv32 import RV32
from systemorph.sw.toolchain.elf import Program, read_elf

THRESHOLD = 1024  # back edges; fewer lists loops that hardly matter
# So long that most programs' counts are totals, yet so short that none reaches its limit.
AGEING_PERIOD = 1 << 22

_DEFAULT = ProfilerConfig()
# The other methods and the exact profile take these as they are by default.
_FIXED = ("address_bits", "path_length", "call_depth")


def profile_program(
    elf: Path,
    out: Path,
    *,
    target: str = "dap",
    max_cycles: int = 1_000_000_000,
    software: bool = False,
    config: ProfilerConfig = _DEFAULT,
    threshold: int = THRESHOLD,
    ageing_period: int = AGEING_PERIOD,
    simulator: Simulator = Simulator.VERILATOR,
    waves: bool = False,
) -> ProfileResult:
    """Write report.json, and with `waves` waves.fst. A guest that faults is still reported."""
    _check(config, threshold, ageing_period)
    guest = Guest(program=read_elf(elf), target=load_target(target), max_cycles=max_cycles)
    guest.target.isa_for(guest.program)  # these two refuse before the simulator is built
    load_program(guest.program, guest.target)
    if software:
        if target not in ("dap", "arm7tdmi") or guest.program.isa == RV32:
            raise InputError("the software profiler runs only ARM code, on dap and arm7tdmi")
        guest = replace(guest, monitor=build_monitor(config, threshold, ageing_period))
    job = ProfileJob(source=guest, config=config, threshold=threshold, ageing_period=ageing_period)
    return _profile(job, elf, guest.program, out, simulator, waves)


def profile_trace(
    trace: Path,
    out: Path,
    *,
    elf: Path | None = None,
    hexadecimal: bool = False,
    config: ProfilerConfig = _DEFAULT,
    threshold: int = THRESHOLD,
    ageing_period: int = AGEING_PERIOD,
    simulator: Simulator = Simulator.VERILATOR,
    waves: bool = False,
) -> ProfileResult:
    """The same for a CSV trace, or QEMU's or Spike's log; `-` is a log on standard input.

    Any processor's `elf` gives names; one that the model runs, method 1 too.
    """
    _check(config, threshold, ageing_period)
    program = _decodable(elf)
    with TemporaryDirectory(prefix="systemorph-") as folder:
        source = _open_trace(Path(trace), hexadecimal, Path(folder, "events"))
        job = ProfileJob(
            source=source, config=config, threshold=threshold, ageing_period=ageing_period
        )
        return _profile(job, elf, program, out, simulator, waves)


def _open_trace(trace: Path, hexadecimal: bool, scratch: Path) -> TraceFile | RecordedLog:
    """Refuses most bad files before the simulator is built."""
    if str(trace) == "-":
        return record_log(sys.stdin.buffer, Path("standard input"), scratch)
    if is_instruction_log(trace):
        with trace.open("rb") as log:
            return record_log(log, trace, scratch)
    table = TraceFile(trace, hexadecimal)
    next(table.batches())
    return table


def _check(config: ProfilerConfig, threshold: int, ageing_period: int) -> None:
    for name in _FIXED:
        if getattr(config, name) != getattr(_DEFAULT, name):
            raise InputError(f"profile needs {name} to stay {getattr(_DEFAULT, name)}")
    check_settings(config, threshold, ageing_period)


def _decodable(elf: Path | None) -> Program | None:
    if elf is None:
        return None
    try:
        return read_elf(elf)
    except InputError:  # another architecture still gives names
        is_arm(elf)  # refuses what is no ELF file
        return None


def _profile(
    job: ProfileJob,
    elf: Path | None,
    program: Program | None,
    out: Path,
    simulator: Simulator,
    waves: bool,
) -> ProfileResult:
    prepare_folder(out)
    built = build([profiler_block(job.config)], simulator, waves)
    findings, guest = run_job(built, run_profile, job, waves=out / "waves.fst" if waves else None)

    methods = {}
    if program:
        walker = ObjectCodeWalker(findings.tables, program)
        methods["method1"] = {head: walker.hot_path(head).route for head in findings.walked}
    methods |= {"method2": findings.walked, "net": findings.net}
    if guest and guest.software:
        methods["software"] = guest.software.routes

    logs_arm = isinstance(job.source, RecordedLog) and job.source.is_arm
    profile = ProfileResult(findings, guest, methods, is_arm(elf) if elf else logs_arm)
    if elf:
        blocks = [block for route in findings.walked.values() for block in route.blocks]
        addresses = {profile.address(block) for block in [*findings.walked, *blocks]}
        profile = replace(profile, places=find_places(elf, addresses))
    write_report(out, "profile", report_fields(job, profile))
    write_profile_page(out, job, profile, elf, program)
    return profile
