"""`systemorph profile`: a program's hot loops, as the RTL profiler finds them."""

from dataclasses import asdict, dataclass
from pathlib import Path

from systemorph.cli.output import prepare_folder, write_report
from systemorph.sim.dap.loader import load_program
from systemorph.sim.dap.target import load_target
from systemorph.sim.harness.build import Simulator, build
from systemorph.sim.harness.job import run_job
from systemorph.sim.profiler.driver import ProfilerConfig, check_settings, profiler_block
from systemorph.sim.profiler.job import ProfiledRun, ProfileJob, profile_guest
from systemorph.sw.hotpath.path import HotPath, hot_path
from systemorph.sw.hotpath.tables import Edge
from systemorph.sw.toolchain.elf import read_elf

# So long that most programs' counts are totals, yet so short that none reaches its limit.
_LONG_AGEING_PERIOD = 1 << 22


@dataclass(frozen=True)
class Loop:
    function: str | None
    back_edges: int
    path: HotPath


@dataclass(frozen=True)
class Profile:
    run: ProfiledRun
    loops: tuple[Loop, ...]  # the heads at or over the threshold, hottest first


def profile_program(
    elf: Path,
    out: Path,
    *,
    target: str = "dap",
    threshold: int = 1024,
    ageing_period: int | None = None,
    max_cycles: int = 1_000_000_000,
    simulator: Simulator = Simulator.VERILATOR,
    waves: bool = False,
) -> Profile:
    """Write report.json, and with `waves` waves.fst. A guest that faults is still reported."""
    job = ProfileJob(
        program=read_elf(elf),
        target=load_target(target),
        config=ProfilerConfig(),
        threshold=threshold,
        ageing_period=_LONG_AGEING_PERIOD if ageing_period is None else ageing_period,
        max_cycles=max_cycles,
    )
    # Whatever can be refused is refused before the simulator is built.
    check_settings(job.config, job.threshold, job.ageing_period)
    load_program(job.program, job.target)
    prepare_folder(out)

    built = build([profiler_block(job.config)], simulator, waves)
    run = run_job(built, profile_guest, job, waves=out / "waves.fst" if waves else None)

    loops = []
    for head, count in sorted(run.tables.heads.items(), key=lambda row: -row[1]):
        if count >= threshold:
            function = job.program.function_at(head & ~1)
            loops.append(
                Loop(function.name if function else None, count, hot_path(run.tables, head))
            )
    profile = Profile(run, tuple(loops))
    write_report(out, "profile", _report(job, profile))
    return profile


def summary(profile: Profile, most_loops: int = 10) -> str:
    run = profile.run
    lines = [
        f"{run.cycles:,} cycles, {run.counters.events:,} branches, "
        f"{run.counters.evicted:,} evicted, {run.counters.dropped:,} dropped"
    ]
    if run.stopped_at:
        lines.append(f"Stopped by --max-cycles at {run.stopped_at}")
    if not profile.loops:
        return "\n".join([*lines, "No loop reached the threshold."])
    lines.append(f"{'head':<10}  {'state':<5}  {'back edges':>11}  {'hot path':<17}  function")
    for loop in profile.loops[:most_loops]:
        head, blocks = loop.path.head, len(loop.path.edges)
        path = f"{blocks} block{'s' * (blocks != 1)}, {'closed' if loop.path.closed else 'open'}"
        lines.append(
            f"{head & ~1:#010x}  {'Thumb' if head & 1 else 'ARM':<5}  "
            f"{loop.back_edges:>11,}  {path:<17}  {loop.function or '?'}"
        )
    if len(profile.loops) > most_loops:
        lines.append(f"and {len(profile.loops) - most_loops} more in report.json")
    return "\n".join(lines)


def _report(job: ProfileJob, profile: Profile) -> dict[str, object]:
    run = profile.run
    return {
        "exit_code": run.exit_code,
        "fault": run.fault,
        "cycles": run.cycles,
        "instructions": run.instructions,
        "stdout": run.stdout,
        "profiler": {
            **asdict(run.counters),
            "counted": sum(edge.count for edge in run.tables.edges),
            "threshold": job.threshold,
            "ageing_period": job.ageing_period,
        },
        "loops": [
            {
                "head": loop.path.head & ~1,
                "thumb": bool(loop.path.head & 1),
                "function": loop.function,
                "back_edges": loop.back_edges,
                "closed": loop.path.closed,
                "path": [_edge_fields(edge) for edge in loop.path.edges],
            }
            for loop in profile.loops
        ],
        "edges": [_edge_fields(edge) for edge in run.tables.edges],
    }


def _edge_fields(edge: Edge) -> dict[str, object]:
    return {
        "block_start": edge.block_start & ~1,
        "source": edge.source & ~1,
        "target": edge.target & ~1,
        "thumb": bool(edge.source & 1),
        "kind": edge.kind.name.lower(),
        "count": edge.count,
    }
