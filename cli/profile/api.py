"""`profile` as a Python function."""

import sys
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from systemorph.cli.output import prepare_folder, write_report
from systemorph.cli.places import find_places, is_arm
from systemorph.cli.profile.page import write_profile_page
from systemorph.cli.profile.report import ProfileResult, report_fields
from systemorph.rtl.profiler.config import ProfilerConfig
from systemorph.rtl.profiler.registers import ADDRESS_BITS
from systemorph.rtl.soc.memory_map import Device
from systemorph.sim.dap.loader import load_program
from systemorph.sim.dap.target import load_target
from systemorph.sim.harness.build import Simulator, build
from systemorph.sim.harness.job import run_job
from systemorph.sim.harness.progress import progress
from systemorph.sim.profiler.driver import check_settings, profiler_block
from systemorph.sim.profiler.instruction_log import RecordedLog, is_instruction_log, record_log
from systemorph.sim.profiler.job import Findings, Guest, ProfileJob, run_profile
from systemorph.sim.profiler.monitor import build_monitor
from systemorph.sim.profiler.trace_file import TraceFile
from systemorph.sw.errors import InputError
from systemorph.sw.hotpath.object_code import ObjectCodeWalker
from systemorph.sw.hotpath.path import Route
from systemorph.sw.isa.riscv.rv32 import RV32
from systemorph.sw.toolchain.elf import Program, read_elf

THRESHOLD = 1024  # back edges; fewer lists loops that hardly matter
# So long that most programs' counts are totals, yet so short that none reaches its limit.
AGEING_PERIOD = 1 << 22

_DEFAULT = ProfilerConfig()
_REGISTER_BYTES = 4 << ADDRESS_BITS
_MOST_SECONDS = 86_400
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


def profile_serial(
    port: str | Path,
    out: Path,
    *,
    elf: Path | None = None,
    baud: int = 115_200,
    address: int = Device.PROFILER.value,
    timeout: float = 1.0,
    seconds: float | None = None,
    threshold: int = THRESHOLD,
    ageing_period: int = AGEING_PERIOD,
) -> ProfileResult:
    """The same for the block at `address` in a running system, through its UARTBone bridge.

    With `seconds` it is emptied and counts for so long, with `ageing_period` as far as that fits.
    """
    from systemorph.cli.profile.running import RunningProfiler, widened, widener
    from systemorph.sw.soc.host_line import open_line

    if ageing_period != AGEING_PERIOD and seconds is None:
        raise InputError("--ageing-period needs --seconds: what is counted has aged already")
    if address % _REGISTER_BYTES or not 0 <= address < 1 << 32:
        raise InputError(f"the address must be a multiple of {_REGISTER_BYTES:#x} below 2**32")
    for name, value in (("--timeout", timeout), ("--seconds", seconds)):
        if value is not None and not 0 < value <= _MOST_SECONDS:
            raise InputError(f"{name} must be above 0 and at most {_MOST_SECONDS:,}, not {value}")
    if min(baud, threshold) < 1 or ageing_period < 0:
        raise InputError("--baud and --threshold must be at least 1, and --ageing-period 0")
    program = _decodable(elf)
    prepare_folder(out)
    with open_line(str(port), baud, timeout) as line, progress(f"Reading the profiler on {port}"):
        reading = RunningProfiler(line, address).read(threshold, seconds, ageing_period)

    findings, bits, warnings = reading.findings, reading.address_bits, []
    if reading.was_frozen:
        warnings.append("the block was frozen, and its counts may be old; --seconds counts afresh")
    if program and (widen := widener(program, bits)):
        findings = widened(findings, widen)
    elif program:
        warnings.append(f"the block's {bits} address bits are too few for {elf}, so no names")
        elf = program = None
    methods = _methods(findings, program)
    profile = ProfileResult(findings, None, methods, False, is_running=True, warnings=(*warnings,))
    profile = _with_places(profile, elf)
    parameters = {"address_bits": bits, "count_bits": reading.count_bits}
    fields = report_fields(profile, threshold, reading.ageing_period, parameters)
    write_report(out, "profile", fields)
    write_profile_page(out, Path(port), profile, elf, program)
    return profile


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
    methods = _methods(findings, program) | {"net": findings.net}
    if guest and guest.software:
        methods["software"] = guest.software.routes

    logs_arm = isinstance(job.source, RecordedLog) and job.source.is_arm
    profile = _with_places(ProfileResult(findings, guest, methods, logs_arm), elf)
    fields = report_fields(profile, job.threshold, job.ageing_period, asdict(job.config))
    write_report(out, "profile", fields)
    trace = None if isinstance(job.source, Guest) else job.source.path
    write_profile_page(out, trace, profile, elf, program)
    return profile


def _methods(findings: Findings, program: Program | None) -> dict[str, Mapping[int, Route]]:
    methods: dict[str, Mapping[int, Route]] = {}
    if program:
        walker = ObjectCodeWalker(findings.tables, program)
        methods["method1"] = {head: walker.hot_path(head).route for head in findings.walked}
    return methods | {"method2": findings.walked}


def _with_places(profile: ProfileResult, elf: Path | None) -> ProfileResult:
    if elf is None:
        return profile
    profile, walked = replace(profile, is_arm=is_arm(elf)), profile.findings.walked
    blocks = [block for route in walked.values() for block in route.blocks]
    addresses = {profile.address(block) for block in [*walked, *blocks]}
    return replace(profile, places=find_places(elf, addresses))
