"""The array's speed-up on each program of the suite, under each variant of the assumptions."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from statistics import geometric_mean, median
from tempfile import TemporaryDirectory
from typing import TypeVar

from systemorph.cli.bench.suite import GROUPS, SuiteProgram, markdown_table
from systemorph.cli.output import prepare_folder, write_file, write_report
from systemorph.rtl.dna_fabric.geometry import DEEP, FPGA, PAPER, SMALL
from systemorph.sim.harness.job import run_job
from systemorph.sim.harness.progress import announce
from systemorph.sim.runtime.accelerate import accelerate, make_machine
from systemorph.sim.runtime.cosimulate import build_system, compare
from systemorph.sim.runtime.settings import Settings
from systemorph.sim.runtime.timeline import break_even
from systemorph.sw.errors import InputError
from systemorph.sw.synthesis.planning.planner import RegionStyle
from systemorph.sw.toolchain.gcc import build_uniform
from systemorph.sw.toolchain.riscv_gcc import build_riscv, is_riscv

# What the headline rests on: each variant changes one thing.
VARIANTS: dict[str, Callable[[Settings], Settings]] = {
    "headline": lambda settings: settings,
    "single-path": lambda settings: replace(settings, regions=RegionStyle.SINGLE_PATH),
    "latency-10M": lambda settings: replace(settings, synthesis_latency=10_000_000),
    "32-bit-port": lambda settings: replace(settings, geometry=replace(PAPER, port_bits=32)),
    "caches": lambda settings: replace(settings, caches=True),
    "small": lambda settings: replace(settings, geometry=SMALL),
    "fpga": lambda settings: replace(settings, geometry=FPGA),
    "deep": lambda settings: replace(settings, geometry=DEEP),
}
_NOT_IN_ALL = {"latency-10M", "deep"}  # one outlasts the suite; `--images` has the other
_RIVAL_FLAGS = (["-Os"], ["-O3", "-funroll-loops"])
_Row = TypeVar("_Row")


@dataclass(frozen=True, kw_only=True)
class SpeedupRow:
    program: str
    group: str
    variant: str
    verified: bool
    baseline_cycles: int
    cycles: int
    speedup: float
    speedup_over_best_build: float | None  # against the fastest of -O2 and _RIVAL_FLAGS
    break_even_cycles: int | None  # of the plain run; None if the array is behind at the end
    array_share: float  # of the instructions
    loop_cycles: int  # spent in looping contexts
    bound_cycles: float  # the same, weighted by lower bound over interval
    synthesis_seconds: list[float]


def bench(
    programs: Mapping[str, SuiteProgram], out: Path, variants: Sequence[str], jobs: int, isa: str
) -> list[SpeedupRow]:
    """Writes report.json and results.md into `out`."""
    variants = choose_variants(variants)
    prepare_folder(out)

    rows: list[SpeedupRow] = []
    points = [(*program, variant, isa) for variant in variants for program in programs.values()]
    for row in measured(_measure, points, jobs):
        announce(f"{row.program} ({row.variant}): {row.speedup:.2f}x")
        rows.append(row)
        write_report(out, "bench", {"rows": [asdict(row) for row in rows]})
        write_file(out / "results.md", tabulate(rows).encode())
    return rows


def choose_variants(names: Sequence[str]) -> Sequence[str]:
    if unknown := [name for name in names if name not in (*VARIANTS, "all")]:
        raise InputError(f"unknown variant {unknown[0]!r}; choose from {', '.join(VARIANTS)}")
    return [each for each in VARIANTS if each not in _NOT_IN_ALL] if "all" in names else names


def measured(
    measure: Callable[..., _Row], points: Iterable[tuple[object, ...]], jobs: int
) -> Iterator[_Row]:
    """In order, with so many under way at once."""
    pool = ThreadPoolExecutor(jobs)
    try:
        yield from pool.map(lambda point: measure(*point), points)
    finally:
        pool.shutdown(cancel_futures=True)


def _build(source: Path, elf: Path, isa: str, flags: Sequence[str]) -> None:
    if is_riscv(isa):
        build_riscv([source], elf, isa, flags)
    else:
        build_uniform([source], elf, thumb=False, flags=flags)


def _measure(group: str, source: Path, variant: str, isa: str) -> SpeedupRow:
    with TemporaryDirectory(prefix="systemorph-") as folder:
        elf = Path(folder) / "program.elf"
        _build(source, elf, isa, [])
        settings = VARIANTS[variant](Settings(elf=elf))
        run = run_job(build_system(settings), accelerate, settings)
        comparison = compare(run, make_machine(settings, trace_branches=False), settings)
        even = break_even(run.timeline, make_machine(settings, trace_branches=False))
        fastest = comparison.baseline_cycles
        for flags in _RIVAL_FLAGS if variant == "headline" else ():
            _build(source, elf, isa, flags)
            rival = make_machine(settings, trace_branches=False)
            rival.run(fastest)
            fastest = min(fastest, rival.cycles)

    loops = [
        (context.cycles, context.lower_bound / context.interval)
        for region in run.regions
        for context in region.contexts
        if context.interval and context.lower_bound
    ]
    return SpeedupRow(
        program=source.stem,
        group=group,
        variant=variant,
        verified=comparison.mismatch is None and run.problem is None,
        baseline_cycles=comparison.baseline_cycles,
        cycles=run.cycles,
        speedup=comparison.speedup,
        speedup_over_best_build=fastest / run.cycles if variant == "headline" else None,
        break_even_cycles=even,
        array_share=run.ledger.dna_instructions / run.instructions,
        loop_cycles=sum(cycles for cycles, _ in loops),
        bound_cycles=sum(cycles * ratio for cycles, ratio in loops),
        synthesis_seconds=run.synthesis_seconds,
    )


def tabulate(rows: Sequence[SpeedupRow]) -> str:
    """Markdown: a line a program, a column a variant, and each group's geometric means."""
    columns: dict[str, dict[str, float]] = {}
    for row in rows:
        columns.setdefault(row.variant, {})[row.program] = row.speedup
        if row.speedup_over_best_build:
            columns.setdefault("best build", {})[row.program] = row.speedup_over_best_build
    first = {row.program: row for row in reversed(rows)}
    lines = []
    for group in GROUPS:
        names = sorted(name for name, row in first.items() if row.group == group)
        for name in names:
            row = first[name]
            even = "never" if row.break_even_cycles is None else f"{row.break_even_cycles:,}"
            figures = [f"{row.baseline_cycles:,}", even, f"{row.array_share:.0%}"]
            lines.append([name, *figures, *(_mean(column, [name]) for column in columns.values())])
        if names:
            means = (f"**{_mean(column, names)}**" for column in columns.values())
            lines.append([f"**{group}**", "", "", "", *means])

    notes = [f"NOT VERIFIED: {row.program} ({row.variant})" for row in rows if not row.verified]
    main = [row for row in rows if row.variant == rows[0].variant]
    if loop_cycles := sum(row.loop_cycles for row in main):
        ratio = sum(row.bound_cycles for row in main) / loop_cycles
        seconds = median(time for row in main for time in row.synthesis_seconds)
        notes.append(f"Lower bound over interval, weighted by cycles: {ratio:.2f}")
        notes.append(f"Median processor time to plan and map a region: {seconds:.2f} s")
    table = markdown_table(["Program", "Cycles", "Breaks even", "On the array", *columns], lines)
    return "\n".join([table, *notes, ""])


def _mean(column: dict[str, float], names: Iterable[str]) -> str:
    values = [column.get(name, 0) for name in names]
    return f"{geometric_mean(values):.2f}" if all(values) else ""
