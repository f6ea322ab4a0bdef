"""The selector from end to end: profile, model, search, link, measure, and keep the best."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from operator import attrgetter

import numpy as np

from systemorph.sw.errors import InputError
from systemorph.sw.selector.budget import Budget
from systemorph.sw.selector.building.binary import FunctionId
from systemorph.sw.selector.building.builder import Build, Builder
from systemorph.sw.selector.cost_model import CostModel, build_cost_model
from systemorph.sw.selector.measuring.cache import MeasurementCache
from systemorph.sw.selector.measuring.interworking import InterworkingCheck
from systemorph.sw.selector.measuring.profile import read_profile
from systemorph.sw.selector.measuring.reference import run_reference
from systemorph.sw.selector.placement.placer import Placer
from systemorph.sw.selector.placement.regions import Regions
from systemorph.sw.selector.repair import Proposal, link_choice, link_within_budget
from systemorph.sw.selector.result import ChosenFunction, Figures, FrontPoint, Selection
from systemorph.sw.selector.search.exact import solve_exactly
from systemorph.sw.selector.search.front import non_dominated
from systemorph.sw.selector.search.greedy import greedy_choice
from systemorph.sw.selector.search.hybrid import SearchSettings, hybrid_search
from systemorph.sw.selector.search.problem import Choices
from systemorph.sw.selector.search.walk import Walk
from systemorph.sw.toolchain.gcc import Mode

_NOTABLE_LOSS = 0.01  # of the cycles; less would warn of the model's own error
_size = attrgetter("code_bytes")


class Selector:
    """Profiles a program once, and then answers for any number of budgets.

    With no `library`, that is chosen too. `ceiling` is the most code that the board can hold.
    """

    def __init__(
        self,
        builder: Builder,
        measurements: MeasurementCache,
        library: Mode | None = None,
        ceiling: int | None = None,
        regions: Regions | None = None,
        *,
        with_greedy: bool = True,
        interworking: InterworkingCheck | None = None,
    ) -> None:
        self._interworking = interworking or InterworkingCheck(builder, library)
        library = self._interworking.library
        self._measurements, self._with_greedy = measurements, with_greedy
        self._builder, self._ceiling, self._regions = builder, ceiling, regions
        self._uniform = {mode: builder.build_uniform(mode, library or mode) for mode in Mode}
        self._given = None if builder.project.owns_link else builder.build_as_given()
        self._reference = run_reference(measurements, self._uniform, builder.project.default_mode)
        self.models = {each: self._model(each) for each in ((library,) if library else Mode)}
        self._placer = None

        # Builds that need no search: they set the range of budgets, and stand in if it fails.
        if working := self._reference.only_working_mode:
            self._fallbacks = [self._uniform[working]]
            return
        smallest = {model: Walk.smallest(model.problem).choice for model in self.models.values()}
        least = (link_choice(builder, model, choice) for model, choice in smallest.items())
        self._fallbacks = [*self._uniform.values(), *filter(None, [*least, self._given])]
        self._fallbacks.sort(key=_size)
        if regions:
            libraries = list(self.models)
            self._placer = Placer(builder, regions, self._reference, self._uniform, libraries)

    def select(self, budget: Budget | None, settings: SearchSettings) -> Selection:
        """With no budget, all code may fill the board."""
        smallest, largest = self._fallbacks[0].code_bytes, self._fallbacks[-1].code_bytes
        limits = [budget.in_bytes(smallest, largest) if budget else None, self._ceiling]
        limit = min((each for each in limits if each is not None), default=largest)
        # For each library, its smallest build, if that fits.
        starts = {b.library: b for b in reversed(self._fallbacks) if self._fits(b, limit)}
        if not starts:
            raise self._refusal(limit, self._fallbacks)
        self._builder.failures.clear()
        proposal = self._propose(limit, sorted(starts.values(), key=_size), settings)
        greedy, by_file = proposal.greedy, proposal.by_file
        candidates = [*proposal.found, *filter(None, [greedy, by_file, self._given])]
        selected, rejections = self._best(candidates, limit)

        predicted = self._predict(selected)
        bound = predicted if proposal.bound is None else proposal.bound
        idles_in, frame = self._reference.expected.idles_in, self._reference.expected.last_frame
        ends = (f"the endless loop in {idles_in}",) if idles_in else ()
        warnings = [self._reference.warning, *rejections, *_departures_from_plan(selected)]
        if not proposal.found and predicted > bound * (1 + _NOTABLE_LOSS):
            causes = (f"does not build: {failure.cause}" for failure in self._builder.failures)
            warnings.append(f"the best choice {next(causes, 'is over a budget once linked')}")
        warnings += self._reference.expected.warnings
        warnings += self._interworking.warnings(selected)
        return Selection(
            program=selected.binary.elf.read_bytes(),
            plan=selected.plan,
            functions=self._functions(selected),
            fixed_files=self._builder.project.fixed_files,
            budget_bytes=limit,
            smallest_bytes=smallest,
            selected=self._figures(selected),
            greedy=self._figures(greedy) if greedy else None,
            by_file=self._figures(by_file) if by_file else None,
            as_given=self._figures(self._given) if self._given else None,
            all_arm=self._figures(self._uniform[Mode.ARM]),
            all_thumb=self._figures(self._uniform[Mode.THUMB]),
            cycles_measured=self._reference.complete,
            runs_end_at=(f"frame {frame:,}, and only busy cycles count",) if frame else ends,
            regions=self._regions.uses_of(selected.binary) if self._regions else {},
            predicted_cost=predicted,
            optimality_gap=max(predicted - bound, 0) / max(predicted, 1),
            front=tuple(FrontPoint(*point) for point in proposal.front),
            warnings=tuple(dict.fromkeys(filter(None, warnings))),
        )

    def _model(self, library: Mode) -> CostModel:
        builder = self._builder
        binaries = {mode: builder.build_uniform(mode, library).binary for mode in Mode}
        return build_cost_model(builder.free, library, binaries, self._reference.profiles)

    def _fits(self, build: Build, budget: int) -> bool:
        if self._regions is None:
            return build.code_bytes <= budget
        limits = [budget, *self._regions.limits.values()]
        return bool((self._regions.sizes_of(build.binary) <= limits).all())

    def _propose(self, budget: int, starts: Sequence[Build], settings: SearchSettings) -> Proposal:
        if self._reference.only_working_mode:
            return Proposal([], starts[0], None)
        if self._placer:
            return self._placer.propose(budget, starts)
        answers = [self._search(self.models[each.library], budget, settings) for each in starts]
        points = np.array([point for answer in answers for point in answer.front])
        return Proposal(
            found=[build for answer in answers for build in answer.found],
            greedy=self._greedy(starts[0], budget) if self._with_greedy else None,
            bound=min((each.bound for each in answers if each.bound is not None), default=None),
            front=[(size, cycles) for size, cycles in non_dominated(points).tolist()],
        )

    def _search(self, model: CostModel, budget: int, settings: SearchSettings) -> Proposal:
        @cache
        def solve(limit: int) -> tuple[Choices, int | None, Sequence[tuple[int, int]]]:
            searched = hybrid_search(model.problem, limit, settings)
            proven = solve_exactly(model.problem, limit, searched.choice)
            return proven.choice, proven.bound, searched.front

        build = link_within_budget(self._builder, model, budget, lambda limit: solve(limit)[0])
        _, bound, front = solve(budget)
        return Proposal([build] if build else [], None, bound, front)

    def _greedy(self, smallest: Build, budget: int) -> Build:
        """The library is the last thing that it turns to ARM."""
        if self._uniform[Mode.ARM].code_bytes <= budget:
            return self._uniform[Mode.ARM]
        model = self.models[smallest.library]
        choose = partial(greedy_choice, model.problem, call_counts=model.call_counts)
        return link_within_budget(self._builder, model, budget, choose) or smallest

    def _best(self, candidates: Sequence[Build], budget: int) -> tuple[Build, list[str]]:
        """The best build that fits and behaves, and what was wrong with any better ones."""
        rejections: list[str] = []
        for builds in ([*candidates, *self._uniform.values()], self._fallbacks):
            fitting = [build for build in builds if self._fits(build, budget)]
            if self._reference.complete:
                self._measurements.measure_all(fitting)
            for build in sorted(fitting, key=lambda each: (self._figures(each).cost, _size(each))):
                wrong = self._misbehaviour(build)
                if wrong is None:
                    return build, rejections
                if not self._reference.only_working_mode:
                    rejections.append(f"a build was passed over because it {wrong}")
        raise self._refusal(budget, [*candidates, *self._fallbacks])

    def _misbehaviour(self, build: Build) -> str | None:
        run = self._measurements.measure(build)
        return self._reference.misbehaviour(run) or self._interworking.objection(build)

    def _refusal(self, budget: int, builds: Sequence[Build]) -> InputError:
        for build in sorted(builds, key=_size):
            if self._misbehaviour(build) is None:
                cause = self._reference.warning if self._reference.only_working_mode else None
                what = "the board's room" if budget == self._ceiling else "a budget"
                return InputError(
                    f"{what} of {budget} bytes is too small: the smallest that works is "
                    f"{build.code_bytes} bytes, the C library included"
                    + (f"; {cause}" if cause else "")
                )
        cause = self._misbehaviour(min(builds, key=_size))
        return InputError(f"no build of the program works: the smallest {cause}")

    def _predict(self, build: Build) -> int:
        if self._placer:
            return self._placer.predict(build)
        return self.models[build.library].predict_cycles(build.plan)

    def _figures(self, build: Build) -> Figures:
        if not self._reference.complete:
            return Figures(build.code_bytes, self._predict(build))
        run = self._measurements.measure(build)
        return Figures(build.code_bytes, run.cycles, run.energy_pj)

    def _functions(self, build: Build) -> tuple[ChosenFunction, ...]:
        run = self._measurements.measure(build)
        profile = read_profile(build.binary, replace(run, function_energy=None))
        energy = run.function_energy and read_profile(build.binary, run).own_cycles
        functions = []
        for function, mode in build.binary.modes.items():
            if file := build.plan.files.get(function.file):
                planned = file.functions.get(function.name)
                functions.append(
                    ChosenFunction(
                        file=function.file,
                        name=function.name,
                        mode=mode,
                        region=planned.region if planned else None,
                        code_bytes=build.binary.sizes[function],
                        cycles=profile.own_cycles.get(function, 0),
                        pinned=planned.pinned if planned else None,
                        energy_pj=energy.get(function, 0) if energy else None,
                    )
                )
        return tuple(sorted(functions, key=lambda each: (-each.cycles, each.file, each.name)))


def _departures_from_plan(build: Build) -> Iterator[str]:
    for path, file in build.plan.files.items():
        for name, planned in file.functions.items():
            linked = build.binary.modes.get(FunctionId(path, name), planned.mode)
            if linked != planned.mode:
                yield f"{name} in {path} was linked as {linked.label}, against the plan"
