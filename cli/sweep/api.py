"""`sweep` as a Python function."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from itertools import product
from pathlib import Path

from systemorph.cli.geometry_file import load_geometry
from systemorph.cli.output import prepare_folder, write_file, write_report
from systemorph.cli.select.api import DEFAULT_BUDGET
from systemorph.cli.simulate.api import is_source
from systemorph.cli.simulate.settings import parse_profiler, timed_settings
from systemorph.cli.sweep.plot import write_plot
from systemorph.cli.sweep.point import (
    PointResult,
    PointStatus,
    build_program,
    simulate_program,
    simulation_key,
    source_digest,
)
from systemorph.cli.sweep.pool import LocalPool, Pool
from systemorph.cli.sweep.process import Failure
from systemorph.cli.sweep.results import ResultStore, SweepPoint, SweepRow, write_csv
from systemorph.sim.harness.cache import digest
from systemorph.sim.harness.progress import announce
from systemorph.sim.runtime.settings import Settings
from systemorph.sw.errors import InputError, ToolError
from systemorph.sw.selector.budget import parse_budget
from systemorph.sw.toolchain.elf import read_elf
from systemorph.sw.toolchain.gcc import check_sources

_MOST_POINTS = 10_000
_MOST_UPDATES = 100  # of the files, each of which takes a second at the most points

_Builds = dict[tuple[str, str], Path | Failure]  # by program and budget


def sweep(
    programs: Sequence[Path],
    *,
    out: Path,
    geometries: Sequence[str | Path] = ("paper",),
    profilers: Sequence[str] = ("default",),
    budgets: Sequence[str] = (DEFAULT_BUDGET,),
    flags: Sequence[str] = (),
    synthesis_latency: int = Settings.synthesis_latency,
    max_cycles: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> list[SweepRow]:
    """Write sweep.csv, sweep.svg and report.json into `out`, reusing the points that it holds."""
    out, programs = Path(out), [Path(program) for program in programs]
    if not (programs and geometries and profilers and budgets):
        raise InputError("a sweep needs at least one program, geometry, profiler and budget")
    common = timed_settings(synthesis_latency, max_cycles)
    if jobs is not None and jobs < 1:
        raise InputError("a sweep needs at least one job")
    check_sources(programs)
    arrays = {str(name): load_geometry(name) for name in geometries}
    sizes = {text: parse_profiler(text) for text in profilers}
    for budget in budgets:
        parse_budget(budget)
    points = [
        SweepPoint(str(program), *axes)
        for program in dict.fromkeys(programs)
        for axes in product(arrays, sizes, dict.fromkeys(budgets if is_source(program) else [""]))
    ]
    if len(points) > _MOST_POINTS:
        raise InputError(f"that is {len(points):,} points, and the limit is {_MOST_POINTS:,}")
    settings = {
        point: replace(common, geometry=arrays[point.geometry], profiler=sizes[point.profiler])
        for point in points
    }

    local = LocalPool(jobs or os.cpu_count() or 1)
    with closing(local), closing(_cluster(scheduler) if scheduler else local) as pool:
        store = ResultStore(prepare_folder(out))
        builds = _build(points, flags, common.max_cycles, store, local)
        outcomes: dict[SweepPoint, PointResult] = {}
        try:
            for number, finished in enumerate(_simulate(settings, builds, store, pool)):
                outcomes |= finished
                if number % (1 + len(points) // _MOST_UPDATES) == 0:
                    _publish(out, points, outcomes, synthesis_latency)
        finally:
            rows = _publish(out, points, outcomes, synthesis_latency)
    return rows


def _cluster(address: str) -> Pool:
    if find_spec("distributed") is None:
        raise ToolError("--scheduler needs Dask; install systemorph with its extra [dask]")
    from systemorph.cli.sweep.dask import DaskPool

    return DaskPool(address)


def _build(
    points: Sequence[SweepPoint],
    flags: Sequence[str],
    max_cycles: int,
    store: ResultStore,
    pool: Pool,
) -> _Builds:
    """Always on this machine, where the headers are."""
    keys: dict[tuple[str, str], str] = {}
    tasks: dict[str, Callable[[], bytes]] = {}
    titles, digests, failures = {}, {}, {}
    for name, budget in dict.fromkeys((point.program, point.budget) for point in points):
        program = Path(name)
        key = keys[name, budget] = name
        try:
            if not budget:
                read_elf(program)
                # A copy, so that rebuilding the file meanwhile cannot change a point's meaning.
                key = keys[name, budget] = digest(program)
                write_file(store.elf(key), program.read_bytes())
                continue
            if name not in digests:
                digests[name] = source_digest(program, flags)
        except InputError as error:
            failures[key] = Failure(str(error))
            continue
        key = keys[name, budget] = digest(digests[name], parse_budget(budget), max_cycles)
        if not store.elf(key).is_file():
            tasks[key] = partial(build_program, program, flags, budget, max_cycles)
            titles[key] = f"{name} for {budget}"
    if tasks:
        announce(f"Builds to make: {len(tasks):,}")
    for key, built in pool.run(tasks):
        if isinstance(built, Failure):
            failures[key] = built
        else:
            write_file(store.elf(key), built)
            announce(f"Built {titles[key]}")
    return {build: failures.get(key) or store.elf(key) for build, key in keys.items()}


def _simulate(
    settings: Mapping[SweepPoint, Settings], builds: _Builds, store: ResultStore, pool: Pool
) -> Iterator[dict[SweepPoint, PointResult]]:
    """First the outcomes that need no simulation, then those of each simulation as it ends."""
    known: dict[SweepPoint, PointResult] = {}
    waiting: dict[str, list[SweepPoint]] = defaultdict(list)
    tasks: dict[str, Callable[[], PointResult]] = {}
    contents: dict[Path, bytes] = {}
    for point, each in settings.items():
        elf = builds[point.program, point.budget]
        if isinstance(elf, Failure):
            known[point] = PointResult(status=PointStatus.FAILED, message=elf.message)
        elif outcome := store.load(key := simulation_key(replace(each, elf=elf))):
            known[point] = outcome
        else:
            waiting[key].append(point)
            tasks[key] = partial(simulate_program, contents.setdefault(elf, elf.read_bytes()), each)
    reused = sum(outcome.status is not PointStatus.FAILED for outcome in known.values())
    announce(f"Points: {len(settings):,}, of which reused: {reused:,}")
    yield known
    if tasks:
        announce(f"Simulations to run: {len(tasks):,}. A new geometry or profiler takes minutes.")
    for number, (key, result) in enumerate(pool.run(tasks), start=1):
        if isinstance(result, Failure):
            result = PointResult(status=PointStatus.FAILED, message=result.message)
        else:
            store.save(key, result)
        figure = f"{result.speedup:.2f}x" if result.is_verified else result.status
        announce(f"[{number}/{len(tasks)}] {waiting[key][0].label}: {figure}")
        yield dict.fromkeys(waiting[key], result)


def _publish(
    out: Path,
    points: Sequence[SweepPoint],
    outcomes: Mapping[SweepPoint, PointResult],
    synthesis_latency: int,
) -> list[SweepRow]:
    rows = [SweepRow(point, outcomes[point]) for point in points if point in outcomes]
    write_csv(out / "sweep.csv", rows)
    write_plot(out / "sweep.svg", rows, synthesis_latency)
    report = {
        "complete": len(rows) == len(points),
        "assumptions": {"synthesis_latency_cycles": synthesis_latency},
        "points": [row.cells() for row in rows],
    }
    write_report(out, "sweep", report)
    return rows
