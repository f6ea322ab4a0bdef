"""Chooses a mode and a region for each function, and links the result within every budget."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from systemorph.sw.errors import InputError
from systemorph.sw.processes.fork import map_in_pairs
from systemorph.sw.selector.building.binary import FunctionId
from systemorph.sw.selector.building.builder import Build, Builder
from systemorph.sw.selector.measuring.profile import Profile, read_profile
from systemorph.sw.selector.measuring.reference import Reference
from systemorph.sw.selector.placement.model import ModelBuilder, PlacementModel
from systemorph.sw.selector.placement.regions import Regions
from systemorph.sw.selector.placement.veneers import Place
from systemorph.sw.selector.repair import REPAIR_STEPS, Proposal
from systemorph.sw.selector.search.problem import Choices, Integers
from systemorph.sw.toolchain.gcc import BuildError, Mode


class Placer:
    def __init__(
        self,
        builder: Builder,
        regions: Regions,
        reference: Reference,
        uniform: Mapping[Mode, Build],
        libraries: Sequence[Mode],
    ) -> None:
        self._builder, self._regions = builder, regions
        profiles = {Place(mode, regions.home): reference.profiles[mode] for mode in Mode}
        binaries = [uniform[mode].binary for mode in Mode]
        for name in regions.limits:
            if reference.complete:
                runs = map_in_pairs(partial(regions.measure_as, name=name), binaries)
                timed = list(map(read_profile, binaries, runs))
            else:
                timed = [self._estimate(reference.profiles[mode], mode, name) for mode in Mode]
            profiles.update(zip((Place(mode, name) for mode in Mode), timed, strict=True))
        if not reference.complete:
            thumb = Place(Mode.THUMB, regions.home)
            profiles[thumb] = self._estimate(profiles[thumb], *thumb)
        self._model_builders = {
            library: ModelBuilder(builder, regions, library, profiles) for library in libraries
        }
        self._models = {each: it.build(by_file=False) for each, it in self._model_builders.items()}

    def propose(self, budget: int, starts: Sequence[Build]) -> Proposal:
        """`starts` are builds within the budget, smallest first: one for each library to try."""
        limits = np.array([budget, *self._regions.limits.values()])
        best, bound = self._fastest(self._models, starts, limits)
        file_models = {each: it.build(by_file=True) for each, it in self._model_builders.items()}
        by_file, _ = self._fastest(file_models, starts, limits)
        model = self._models[starts[0].library]
        greedy = self._link(model, limits, lambda room: self._greedy(model, starts[0], room))
        return Proposal([best] if best else [], greedy or starts[0], bound, by_file=by_file)

    def predict(self, build: Build) -> int:
        model = self._models[build.library]
        return model.problem.time(model.choice_like(build, self._regions.home))

    def _estimate(self, profile: Profile, mode: Mode, name: str) -> Profile:
        """Runs that are cut short do unequal work, so the ARM run's is scaled by fetch time."""
        board = self._regions.board
        fetch = board.region(name).access_cycles(mode.instruction_bytes, sequential=True)
        # Data and internal cycles stay: about one for each instruction.
        scale = (fetch + 1) / (board.region(board.code).access_cycles(4, sequential=True) + 1)
        own = {function: round(cycles * scale) for function, cycles in profile.own_cycles.items()}
        return replace(profile, cycles=round(profile.cycles * scale), own_cycles=own)

    def _fastest(
        self, models: Mapping[Mode, PlacementModel], starts: Sequence[Build], limits: Integers
    ) -> tuple[Build | None, int | None]:
        """Only the library that is predicted to be faster is linked."""
        answers = []
        for start in starts:
            model = models[start.library]
            origin = model.choice_like(start, self._regions.home)
            answers.append((model, origin, *model.problem.solve(origin, limits)))
        model, origin, first, _ = min(answers, key=lambda each: each[0].problem.time(each[2]))

        def choose(room: Integers) -> Choices:
            return first if (room == limits).all() else model.problem.solve(origin, room)[0]

        bounds = [bound for *_, bound in answers if bound is not None]
        return self._link(model, limits, choose), min(bounds, default=None)

    def _greedy(self, model: PlacementModel, start: Build, limits: Integers) -> Choices:
        """The most often called code goes first, as ARM, to the fastest RAM that has room."""
        board, free = self._regions.board, set(self._builder.free)
        slowest_first = sorted(
            self._regions.limits, key=lambda name: -board.region(name).access_cycles(4, True)
        )

        def calls(unit: range) -> int:
            return max(model.call_counts.get(function, 0) for function in model.options[unit[0]])

        wanted = [
            index
            for unit in sorted(model.problem.units, key=calls, reverse=True)
            for name in slowest_first
            for index in unit
            if any(place.region == name for place in model.options[index].values())
            and all(
                place.mode is Mode.ARM for f, place in model.options[index].items() if f in free
            )
        ]
        origin = model.choice_like(start, self._regions.home)
        return model.problem.take_in_order(origin, wanted, limits, only_gains=False)

    def _link(
        self, model: PlacementModel, limits: Integers, choose: Callable[[Integers], Choices]
    ) -> Build | None:
        """While a build is too big anywhere, asks again with that limit moved by the error."""
        room = limits
        for step in REPAIR_STEPS:
            choice = choose(room)
            build = self._build(model, model.places(choice))
            if build is None:
                break
            excess = self._regions.sizes_of(build.binary) - limits
            if (excess <= 0).all():
                return build
            if not model.problem.fits(choice, room):
                break
            tighter = model.problem.sizes(choice) - excess * step
            room = np.where(excess > 0, tighter, room)
        return None

    def _build(self, model: PlacementModel, places: Mapping[FunctionId, Place]) -> Build | None:
        builder, home, region_of = self._builder, self._regions.home, self._regions.region_of
        modes = {f: places[f].mode if f in places else Mode.THUMB for f in builder.free}
        linked = builder.build_uniform(model.library, model.library).binary
        moved = {
            function: place.region
            for function, place in places.items()
            if place.region != home
            and (function not in linked.modes or region_of(linked, function) == home)
        }
        with suppress(BuildError):
            build = builder.build(modes, model.library, moved)
            self._check_arrival(build, moved)
            return build
        return None

    def _check_arrival(self, build: Build, moved: Mapping[FunctionId, str]) -> None:
        for function, name in moved.items():
            present = function in build.binary.modes and function.file in build.plan.files
            if present and self._regions.region_of(build.binary, function) != name:
                raise InputError(
                    f"the linker script does not send the section {build.plan.sections[name]} to "
                    f"{name}; name one that it does, as in --section {name}=.ramfunc"
                )
