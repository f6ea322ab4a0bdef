"""`sweep` as a Python function."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import asdict, replace
from functools import partial
from hashlib import sha256
from importlib.util import find_spec
from pathlib import Path

from systemorph.cli.output import prepare_folder, write_file, write_report
from systemorph.cli.select.api import DEFAULT_BUDGET
from systemorph.cli.simulate.api import NO_RISCV_BUDGET, build_riscv_program, is_source
from systemorph.cli.simulate.settings import timed_settings
from systemorph.cli.sweep.axes import SweepPoint, plan_points
from systemorph.cli.sweep.front import candidates, pareto_front, write_front
from systemorph.cli.sweep.hardware import HardwareCost, Measure, hardware_cost, parse_measure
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
from systemorph.cli.sweep.results import ResultStore, SweepRow, write_csv
from systemorph.sim.harness.cache import digest
from systemorph.sim.harness.progress import announce
from systemorph.sim.runtime.settings import Settings
from systemorph.sw.energy.table import load_energy_table
from systemorph.sw.errors import InputError, ToolError
from systemorph.sw.selector.budget import parse_budget
from systemorph.sw.toolchain.elf import read_elf
from systemorph.sw.toolchain.gcc import check_sources
from systemorph.sw.toolchain.riscv_gcc import is_riscv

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
    isa: str = "arm",
    synthesis_latency: int = Settings.synthesis_latency,
    max_cycles: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    vary: Mapping[str, Sequence[object]] | None = None,
    fpga: str | None = None,
    arguments: Sequence[str] = (),
    training_arguments: Sequence[str] | None = None,
    energy_table: Path | None = None,
) -> list[SweepRow]:
    """Write sweep.csv, sweep.svg and report.json into `out`, reusing the points that it holds.

    With `fpga`, which is "area" or "clock", write front.svg too.
    """
    out, programs = Path(out), [Path(program) for program in programs]
    common = timed_settings(synthesis_latency, max_cycles)
    common = replace(common, arguments=tuple(arguments), energy=load_energy_table(energy_table))
    if jobs is not None and jobs < 1:
        raise InputError("a sweep needs at least one job")
    check_sources(programs)
    if is_riscv(isa) and list(budgets) != [DEFAULT_BUDGET]:
        raise InputError(NO_RISCV_BUDGET)
    selected = None if is_riscv(isa) else budgets
    settings = plan_points(programs, geometries, profilers, selected, vary or {}, common)
    points, measure = list(settings), None if fpga is None else parse_measure(fpga)
    training = tuple(arguments if training_arguments is None else training_arguments)
    if training == common.arguments and any(point.options.image for point in points):
        announce("Images will run on the input that they are made from; see --training-args")

    local = LocalPool(jobs or os.cpu_count() or 1)
    with closing(local), closing(_cluster(scheduler) if scheduler else local) as pool:
        store = ResultStore(prepare_folder(out))
        builds = _build(points, isa, flags, common, store, local)
        outcomes: dict[SweepPoint, PointResult] = {}
        costs: dict[str, HardwareCost] = {}

        def publish() -> list[SweepRow]:
            rows = [_row(p, outcomes[p], costs.get(p.geometry)) for p in points if p in outcomes]
            is_complete = len(rows) == len(points) and (
                not measure or all(point.geometry in costs for point in points)
            )
            _write(out, rows, is_complete, common, measure)
            return rows

        try:
            for number, finished in enumerate(_simulate(settings, training, builds, store, pool)):
                outcomes |= finished
                if number % (1 + len(points) // _MOST_UPDATES) == 0:
                    publish()
            for name, cost in _measure(settings, measure, pool) if measure else ():
                costs[name] = cost
                publish()
        finally:
            rows = publish()
    return rows


def _cluster(address: str) -> Pool:
    if find_spec("distributed") is None:
        raise ToolError("--scheduler needs Dask; install systemorph with its extra [dask]")
    from systemorph.cli.sweep.dask import DaskPool

    return DaskPool(address)


def _build(
    points: Sequence[SweepPoint],
    isa: str,
    flags: Sequence[str],
    common: Settings,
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
                # A copy, so that rebuilding the file meanwhile cannot change a point's meaning.
                content = _without_selection(program, isa, flags)
                key = keys[name, budget] = sha256(content).hexdigest()[:20]
                write_file(store.elf(key), content)
                continue
            if name not in digests:
                digests[name] = source_digest(program, flags)
        except InputError as error:
            failures[key] = Failure(str(error))
            continue
        key = keys[name, budget] = digest(
            digests[name], parse_budget(budget), common.max_cycles, common.arguments
        )
        if not store.elf(key).is_file():
            tasks[key] = partial(build_program, program, flags, budget, common)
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


def _without_selection(program: Path, isa: str, flags: Sequence[str]) -> bytes:
    if is_source(program):
        return build_riscv_program([program], isa, flags)
    read_elf(program)
    return program.read_bytes()


def _simulate(
    settings: Mapping[SweepPoint, Settings],
    training: tuple[str, ...],
    builds: _Builds,
    store: ResultStore,
    pool: Pool,
) -> Iterator[dict[SweepPoint, PointResult]]:
    """First the outcomes that need no simulation, then those of each simulation as it ends."""
    known: dict[SweepPoint, PointResult] = {}
    waiting: dict[str, list[SweepPoint]] = defaultdict(list)
    tasks: dict[str, Callable[[], PointResult]] = {}
    contents: dict[Path, bytes] = {}
    for point, each in settings.items():
        elf = builds[point.program, point.budget]
        trained = training if point.options.image else None
        if isinstance(elf, Failure):
            known[point] = PointResult(status=PointStatus.FAILED, message=elf.message)
        elif outcome := store.load(key := simulation_key(replace(each, elf=elf), trained)):
            known[point] = outcome
        else:
            waiting[key].append(point)
            program = contents.setdefault(elf, elf.read_bytes())
            tasks[key] = partial(simulate_program, program, each, trained)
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


def _measure(
    settings: Mapping[SweepPoint, Settings], measure: Measure, pool: Pool
) -> Iterator[tuple[str, HardwareCost]]:
    tasks = {
        point.geometry: partial(hardware_cost, each.geometry, measure)
        for point, each in settings.items()
    }
    announce(f"Arrays to find the {measure} of: {len(tasks):,}. A new one takes minutes.")
    for name, cost in pool.run(tasks):
        if isinstance(cost, Failure):
            cost = HardwareCost(fpga_message=cost.message)
        figures = cost.lut4 and f"{cost.lut4:,} LUT4s", cost.fmax_mhz and f"{cost.fmax_mhz} MHz"
        announce(f"{name}: {', '.join(str(f) for f in (*figures, cost.fpga_message) if f)}")
        yield name, cost


def _row(point: SweepPoint, outcome: PointResult, cost: HardwareCost | None) -> SweepRow:
    outcome = replace(outcome, **asdict(point.options), **asdict(cost or HardwareCost()))
    if outcome.cycles and outcome.fmax_mhz:
        outcome = replace(outcome, seconds=outcome.cycles / (1e6 * outcome.fmax_mhz))
    return SweepRow(point, outcome)


def _write(
    out: Path,
    rows: Sequence[SweepRow],
    is_complete: bool,
    common: Settings,
    measure: Measure | None,
) -> None:
    write_csv(out / "sweep.csv", rows)
    write_plot(out / "sweep.svg", rows, common.synthesis_latency)
    designs = candidates(rows, in_seconds=measure is Measure.CLOCK)
    if measure:
        write_front(out / "front.svg", designs, in_seconds=measure is Measure.CLOCK)
    else:
        (out / "front.svg").unlink(missing_ok=True)  # an earlier sweep's
    report = {
        "complete": is_complete,
        "assumptions": {
            "synthesis_latency_cycles": common.synthesis_latency,
            "energy_table_pj": dict(common.energy.picojoules),
        },
        "points": [row.cells() for row in rows],
        "front": [each.label for each in pareto_front(designs)],
    }
    write_report(out, "sweep", report)
