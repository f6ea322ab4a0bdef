"""The points of a sweep: the product of its axes, and the settings of each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

from systemorph.cli.geometry_file import PARAMETERS, load_geometry
from systemorph.cli.simulate.api import is_source
from systemorph.cli.simulate.settings import parse_profiler
from systemorph.cli.sweep.point import RunOptions
from systemorph.sim.runtime.settings import Settings
from systemorph.sw.errors import InputError
from systemorph.sw.selector.budget import parse_budget
from systemorph.sw.synthesis.planning.planner import RegionStyle

_MOST_POINTS = 10_000
_SWITCH = {"no": False, "yes": True, "false": False, "true": True}
_OPTIONS: dict[str, Mapping[str, Any]] = {
    "caches": _SWITCH,
    "regions": {style.value: style for style in RegionStyle},
    "image": _SWITCH,
}


@dataclass(frozen=True)
class SweepPoint:
    """Each axis as the user wrote it. Only C that is built for ARM has a budget."""

    program: str
    geometry: str
    profiler: str
    budget: str
    options: RunOptions = RunOptions()  # noqa: RUF009 (it is frozen)

    @property
    def configuration(self) -> tuple[str, ...]:
        """All but the program."""
        return self.geometry, self.profiler, self.budget, *self.options.departures()

    @property
    def label(self) -> str:
        return ", ".join(filter(None, (self.program, *self.configuration)))


def parse_axes(texts: Sequence[str]) -> dict[str, list[str]]:
    """From NAME=VALUE,VALUE. A name that is repeated gains values."""
    axes: dict[str, list[str]] = {}
    for text in texts:
        name, _, values = text.partition("=")
        axes.setdefault(name, []).extend(filter(str.strip, values.split(",")))
    return axes


def plan_points(
    programs: Sequence[Path],
    geometries: Sequence[str | Path],
    profilers: Sequence[str],
    budgets: Sequence[str] | None,
    vary: Mapping[str, Sequence[object]],
    common: Settings,
) -> dict[SweepPoint, Settings]:
    if not (programs and geometries and profilers and (budgets or budgets is None)):
        raise InputError("a sweep needs at least one program, geometry, profiler and budget")
    axes = _checked(vary)
    bases, sizes = dict.fromkeys(map(str, geometries)), {p: parse_profiler(p) for p in profilers}
    for budget in budgets or ():
        parse_budget(budget)
    builds = dict.fromkeys(
        (str(program), budget)
        for program in programs
        for budget in (budgets if budgets and is_source(program) else [""])
    )
    count = len(builds) * len(bases) * len(sizes) * prod(map(len, axes.values()))
    if count > _MOST_POINTS:
        raise InputError(f"that is {count:,} points, and the limit is {_MOST_POINTS:,}")

    changes = [[f"{name}={value}" for value in axes[name]] for name in axes if name in PARAMETERS]
    arrays = {name: load_geometry(name) for name in map(",".join, product(bases, *changes))}
    varied = [name for name in axes if name in _OPTIONS]
    choices = [[_OPTIONS[name][value] for value in axes[name]] for name in varied]
    runs = [RunOptions(**dict(zip(varied, each, strict=True))) for each in product(*choices)]
    return {
        SweepPoint(program, array, size, budget, run): replace(
            common,
            geometry=arrays[array],
            profiler=sizes[size],
            caches=run.caches,
            regions=RegionStyle(run.regions),
        )
        for program in dict.fromkeys(map(str, programs))
        for array, size, budget, run in product(arrays, sizes, ["", *(budgets or ())], runs)
        if (program, budget) in builds
    }


def _checked(vary: Mapping[str, Sequence[object]]) -> dict[str, list[str]]:
    axes: dict[str, list[str]] = {}
    for written, given in vary.items():
        if isinstance(given, str | int):
            raise InputError(f"{written} is varied over a list of values, not {given!r}")
        name, values = written.strip().lower(), [str(value).strip().lower() for value in given]
        if name not in _OPTIONS and name not in PARAMETERS:
            raise InputError(f"cannot vary {name!r}; give {', '.join([*_OPTIONS, *PARAMETERS])}")
        if not values:
            raise InputError(f"{name} is varied over no values; write --vary {name}=A,B")
        for value in values:
            if name in _OPTIONS and value not in _OPTIONS[name]:
                first, second, *_ = _OPTIONS[name]
                raise InputError(f"{name} is {first} or {second}, not {value!r}")
        axes[name] = list(dict.fromkeys(axes.get(name, []) + values))
    return axes
