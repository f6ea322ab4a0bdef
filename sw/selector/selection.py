"""The selector from end to end: profile, model, search, link, measure, and keep the best."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from systemorph.sw.errors import InputError
from systemorph.sw.selector.binary import FunctionId
from systemorph.sw.selector.budget import Budget
from systemorph.sw.selector.cost_model import CostModel, build_cost_model
from systemorph.sw.selector.exact import solve_exactly
from systemorph.sw.selector.greedy import greedy_choice
from systemorph.sw.selector.hybrid import SearchSettings, hybrid_search, smallest_choice
from systemorph.sw.selector.measurement import Measure
from systemorph.sw.selector.problem import Choices
from systemorph.sw.selector.profile import read_profile
from systemorph.sw.selector.reference import run_reference
from systemorph.sw.selector.repair import link_choice, link_within_budget
from systemorph.sw.selector.result import ChosenFunction, Figures, Selection
from systemorph.sw.selector.sources import MODE_NAMES
from systemorph.sw.selector.workshop import Build, Workshop
from systemorph.sw.toolchain.gcc import MODES, Mode


def select_modes(
    sources: Sequence[Path],
    budget: Budget,
    measure: Measure,
    *,
    flags: Sequence[str] = (),
    library: Mode | None = None,
    settings: SearchSettings | None = None,
) -> Selection:
    """The fastest build found within the budget. With no `library`, that is chosen too."""
    with tempfile.TemporaryDirectory(prefix="systemorph-") as folder:
        workshop = Workshop(sources, flags, measure, Path(folder))
        return Selector(workshop, library).select(budget, settings or SearchSettings())


@dataclass(frozen=True, eq=False)
class _Proposal:
    """The search's answer for one library."""

    build: Build | None
    bound: int | None
    front: tuple[tuple[int, int], ...]


class Selector:
    """Profiles a program once, and then answers for any number of budgets."""

    def __init__(self, workshop: Workshop, library: Mode | None = None) -> None:
        self._workshop = workshop
        self._uniform = {mode: workshop.build_uniform(mode, library or mode) for mode in MODES}
        self._reference = run_reference(workshop, self._uniform)
        self._models = {each: self._model(each) for each in ((library,) if library else MODES)}

        # Builds that need no search: they set the range of budgets, and stand in if it fails.
        if working := self._reference.only_working_mode:
            self._standbys = [self._uniform[working]]
        else:
            least = (
                link_choice(workshop, model, smallest_choice(model.problem))
                for model in self._models.values()
            )
            self._standbys = [*self._uniform.values(), *filter(None, least)]

    def select(self, budget: Budget, settings: SearchSettings) -> Selection:
        smallest = min(self._standbys, key=lambda build: build.code_bytes)
        largest = max(build.code_bytes for build in self._standbys)
        limit = budget.in_bytes(smallest.code_bytes, largest)
        if limit < smallest.code_bytes:
            raise self._refusal(limit, self._standbys)

        models = [
            model
            for model in self._models.values()
            if not self._reference.only_working_mode
            and any(
                b.plan.library == model.library and b.code_bytes <= limit for b in self._standbys
            )
        ]
        proposals = [self._search(model, limit, settings) for model in models]
        greedy = self._greedy(smallest, limit)
        candidates = [*filter(None, (each.build for each in proposals)), greedy]
        selected, rejections = self._best(candidates, limit)

        predicted = self._predict(selected)
        bound = min((each.bound for each in proposals if each.bound is not None), default=predicted)
        warnings = [self._reference.warning, *rejections, *_departures_from_plan(selected)]
        return Selection(
            program=selected.binary.elf.read_bytes(),
            plan=selected.plan,
            functions=self._functions(selected),
            fixed_files=self._workshop.fixed_files,
            budget_bytes=limit,
            smallest_bytes=smallest.code_bytes,
            selected=self._figures(selected),
            greedy=self._figures(greedy),
            all_arm=self._figures(self._uniform["arm"]),
            all_thumb=self._figures(self._uniform["thumb"]),
            cycles_measured=self._reference.complete,
            predicted_cycles=predicted,
            optimality_gap=max(predicted - bound, 0) / max(predicted, 1),
            front=_merge_fronts(proposals),
            warnings=tuple(dict.fromkeys(filter(None, warnings))),
        )

    def _model(self, library: Mode) -> CostModel:
        workshop = self._workshop
        binaries = {mode: workshop.build_uniform(mode, library).binary for mode in MODES}
        return build_cost_model(workshop.free, library, binaries, self._reference.profiles)

    def _search(self, model: CostModel, budget: int, settings: SearchSettings) -> _Proposal:
        @cache
        def solve(limit: int) -> tuple[Choices, int | None, tuple[tuple[int, int], ...]]:
            searched = hybrid_search(model.problem, limit, settings)
            proven = solve_exactly(model.problem, limit, searched.choice)
            return proven.choice, proven.bound, searched.front

        build = link_within_budget(self._workshop, model, budget, lambda limit: solve(limit)[0])
        _, bound, front = solve(budget)
        return _Proposal(build, bound, front)

    def _greedy(self, smallest: Build, budget: int) -> Build:
        """The library is the last thing that it turns to ARM."""
        if self._reference.only_working_mode:
            return smallest
        if self._uniform["arm"].code_bytes <= budget:
            return self._uniform["arm"]
        model = self._models[smallest.plan.library]
        choose = partial(greedy_choice, model.problem, call_counts=model.call_counts)
        return link_within_budget(self._workshop, model, budget, choose) or smallest

    def _best(self, candidates: Sequence[Build], budget: int) -> tuple[Build, list[str]]:
        """The fastest build that fits and behaves, and what was wrong with any faster ones."""
        rejections: list[str] = []
        for builds in ([*candidates, *self._uniform.values()], self._standbys):
            fitting = [build for build in builds if build.code_bytes <= budget]
            for build in sorted(fitting, key=lambda each: (self._cycles(each), each.code_bytes)):
                wrong = self._reference.misbehaviour(self._workshop.measure(build))
                if wrong is None:
                    return build, rejections
                if not self._reference.only_working_mode:
                    rejections.append(f"a build was passed over because it {wrong}")
        raise self._refusal(budget, [*candidates, *self._standbys])

    def _refusal(self, budget: int, builds: Sequence[Build]) -> InputError:
        for build in sorted(builds, key=lambda each: each.code_bytes):
            if self._reference.misbehaviour(self._workshop.measure(build)) is None:
                cause = self._reference.warning if self._reference.only_working_mode else None
                return InputError(
                    f"a budget of {budget} bytes is too small: the smallest that works is "
                    f"{build.code_bytes} bytes, the C library included"
                    + (f"; {cause}" if cause else "")
                )
        return InputError(f"no build of the program works: {self._reference.expected.fault}")

    def _predict(self, build: Build) -> int:
        return self._models[build.plan.library].predict_cycles(build.plan)

    def _cycles(self, build: Build) -> int:
        if self._reference.complete:
            return self._workshop.measure(build).cycles
        return self._predict(build)

    def _figures(self, build: Build) -> Figures:
        return Figures(build.code_bytes, self._cycles(build))

    def _functions(self, build: Build) -> tuple[ChosenFunction, ...]:
        profile = read_profile(build.binary, self._workshop.measure(build))
        functions = []
        for function, mode in build.binary.modes.items():
            if file := build.plan.files.get(function.file):
                planned = file.functions.get(function.name)
                functions.append(
                    ChosenFunction(
                        file=function.file,
                        name=function.name,
                        mode=mode,
                        code_bytes=build.binary.sizes[function],
                        cycles=profile.own_cycles.get(function, 0),
                        pinned=planned.pinned if planned else None,
                    )
                )
        return tuple(sorted(functions, key=lambda each: (-each.cycles, each.file, each.name)))


def _departures_from_plan(build: Build) -> Iterator[str]:
    for path, file in build.plan.files.items():
        for name, planned in file.functions.items():
            linked = build.binary.modes.get(FunctionId(path, name), planned.mode)
            if linked != planned.mode:
                yield f"{name} in {path} was linked as {MODE_NAMES[linked]}, against the plan"


def _merge_fronts(proposals: Sequence[_Proposal]) -> tuple[Figures, ...]:
    front: list[Figures] = []
    for size, cycles in sorted(point for each in proposals for point in each.front):
        if not front or cycles < front[-1].cycles:
            front.append(Figures(size, cycles))
    return tuple(front)
