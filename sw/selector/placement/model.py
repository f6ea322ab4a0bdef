"""From the uniform builds, timed in each region, to the coefficients of a `PlacementProblem`."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import accumulate, pairwise, product

import numpy as np

from systemorph.sw.selector.building.binary import Binary, FunctionId
from systemorph.sw.selector.building.builder import Build, Builder
from systemorph.sw.selector.cost_model import assign_variables
from systemorph.sw.selector.measuring.profile import Profile
from systemorph.sw.selector.placement.problem import PlacementProblem, SharedVeneer
from systemorph.sw.selector.placement.regions import Regions
from systemorph.sw.selector.placement.veneers import Place, refill_cycles, veneer_between
from systemorph.sw.selector.search.problem import Choices, Integers
from systemorph.sw.toolchain.board_link import COPY_CYCLES_PER_BYTE, is_movable_member
from systemorph.sw.toolchain.gcc import Mode

Option = Mapping[FunctionId, Place]
"""Where each function of a unit goes."""
_Units = Mapping[FunctionId, range]


@dataclass(frozen=True, eq=False)
class PlacementModel:
    """The problem for one build of the C library."""

    library: Mode
    problem: PlacementProblem
    options: Sequence[Option]
    call_counts: Mapping[FunctionId, int]

    def places(self, choice: Choices) -> dict[FunctionId, Place]:
        chosen = (self.options[index] for index in np.flatnonzero(choice).tolist())
        return {function: place for option in chosen for function, place in option.items()}

    def choice_like(self, build: Build, home: str) -> Choices:
        """For each unit, the option that is nearest to what the build's plan says."""
        plan = build.plan

        def departures(index: int) -> int:
            count = 0
            for (file, name), place in self.options[index].items():
                planned = plan.files[file].functions.get(name) if file in plan.files else None
                region = planned.region if planned else plan.library_regions.get(file)
                count += place.region != (region or home)
                count += planned is not None and place.mode != planned.mode
            return count

        return self.problem.choice_of(min(unit, key=departures) for unit in self.problem.units)


class ModelBuilder:
    """`profiles` are of the all-ARM and all-Thumb runs, with their code timed as in each region."""

    def __init__(
        self, builder: Builder, regions: Regions, library: Mode, profiles: Mapping[Place, Profile]
    ) -> None:
        self._builder, self._regions = builder, regions
        self._library, self._profiles = library, profiles
        self._builds = {mode: builder.build_uniform(mode, library) for mode in Mode}
        self._binaries = {mode: build.binary for mode, build in self._builds.items()}
        self._free = set(builder.free)
        self._veneer = cache(partial(veneer_between, regions.board))
        self._refill = cache(partial(refill_cycles, regions.board))
        self._entries = {mode: self._at_home(mode).entries for mode in Mode}

    def build(self, *, by_file: bool) -> PlacementModel:
        """`by_file` gives all of a file's functions one mode and one region, as people do."""
        units = [self._options(functions) for functions in self._units(by_file)]
        options = [option for unit in units for option in unit]
        ranges = [range(*ends) for ends in pairwise([0, *accumulate(map(len, units))])]
        unit_of = {f: span for span in ranges for f in options[span.start]}
        cycles, pairs = self._cycles(options, unit_of)
        problem = PlacementProblem(
            units=ranges,
            base_bytes=np.zeros(1 + len(self._regions.limits), dtype=np.int64),
            base_cycles=0,
            bytes=np.array([self._bytes(option) for option in options]),
            cycles=cycles,
            pairs=pairs,
            veneers=self._veneers(options, unit_of),
        )
        model = PlacementModel(self._library, problem, options, self._entries[Mode.ARM])

        # The base is whatever makes the model exact for the build that is in the library's mode.
        build = self._builds[self._library]
        choice = model.choice_like(build, self._regions.home)
        problem = replace(
            problem,
            base_bytes=self._regions.sizes_of(build.binary) - problem.sizes(choice),
            base_cycles=self._at_home(self._library).cycles - problem.time(choice),
        )
        return replace(model, problem=problem)

    def _at_home(self, mode: Mode) -> Profile:
        return self._profiles[Place(mode, self._regions.home)]

    def _units(self, by_file: bool) -> list[list[FunctionId]]:
        variables = assign_variables(self._builder.free, self._binaries)
        units: defaultdict[object, list[FunctionId]] = defaultdict(list)
        for function in sorted({f for binary in self._binaries.values() for f in binary.modes}):
            alone = function.file in self._builder.project.c_files and not by_file
            units[variables.get(function, function) if alone else function.file].append(function)
        return list(units.values())

    def _options(self, functions: Sequence[FunctionId]) -> list[Option]:
        """Code that never ran gains nothing from moving."""
        ran = any(self._at_home(mode).own_cycles.get(f) for mode in Mode for f in functions)
        regions = [self._regions.home, *(self._regions.limits if ran else ())]
        options: list[Option] = []
        for region, mode in product(regions, Mode):
            option = {function: self._place(function, mode, region) for function in functions}
            if option not in options:
                options.append(option)
        return options

    def _place(self, function: FunctionId, mode: Mode, region: str) -> Place:
        """As near to what is asked as the function can go."""
        binary = self._binary_with(function)
        linked = self._regions.region_of(binary, function)
        is_member = self._regions.moves_members and is_movable_member(function.file)
        can_move = (function in self._builder.movable or is_member) and function != binary.entry
        return Place(
            mode if function in self._free else binary.modes[function],
            region if can_move and linked == self._regions.home else linked,
        )

    def _binary_with(self, function: FunctionId) -> Binary:
        preferred = self._binaries[self._library]
        return preferred if function in preferred.modes else self._binaries[self._library.other]

    def _view(self, function: FunctionId, place: Place) -> tuple[Binary, Mode]:
        """The binary that shows the function as it is at the place, and the run that times it."""
        if function in self._free:
            return self._binaries[place.mode], place.mode
        ran = function in self._at_home(self._library).own_cycles
        return self._binary_with(function), self._library if ran else self._library.other

    def _own_cycles(self, function: FunctionId, place: Place) -> int:
        _, run = self._view(function, place)
        profile = self._profiles.get(Place(run, place.region)) or self._at_home(run)
        return profile.own_cycles.get(function, 0)

    def _per_cycle(self, place: Place) -> float:
        return (self._profiles.get(place) or self._at_home(place.mode)).per_cycle

    def _size(self, function: FunctionId, place: Place) -> int:
        return self._view(function, place)[0].sizes.get(function, 0)

    def _bytes(self, option: Option) -> Integers:
        rows = [self._regions.charge(to.region, self._size(f, to)) for f, to in option.items()]
        total: Integers = np.sum(rows, axis=0)
        return total

    def _cycles(
        self, options: Sequence[Option], unit_of: _Units
    ) -> tuple[Integers, Mapping[tuple[int, int], int]]:
        """A function whose mode is fixed is paid for by the call, as its callers' modes decide."""
        own = np.zeros(len(options), dtype=np.int64)
        pairs: Counter[tuple[int, int]] = Counter()
        callees: defaultdict[tuple[Mode, FunctionId], list[tuple[FunctionId, int]]]
        callees = defaultdict(list)
        for mode in Mode:
            for (caller, callee), count in self._at_home(mode).calls.items():
                if callee in unit_of:
                    callees[mode, caller].append((callee, count))

        for index, option in enumerate(options):
            for caller, place in option.items():
                binary, run = self._view(caller, place)
                # Some of libgcc's routines are never called, but are jumped into by others.
                if caller in self._free or not self._entries[run][caller]:
                    own[index] += self._own_cycles(caller, place)
                if place.region != self._regions.home:
                    copying = COPY_CYCLES_PER_BYTE * self._size(caller, place)
                    own[index] += round(copying * self._at_home(run).per_cycle)
                for callee, count in callees[run, caller]:
                    is_direct = binary.calls.has_edge(caller, callee)
                    for other in [index] if callee in option else unit_of[callee]:
                        target = options[other][callee]
                        price = self._price(caller, callee, target)
                        if is_direct:
                            price += self._veneer(place, target).cycles * self._per_cycle(place)
                        if other == index or len(unit_of[callee]) == 1:
                            own[index] += round(count * price)
                        elif len(unit_of[caller]) == 1:
                            own[other] += round(count * price)
                        elif price:
                            pairs[min(index, other), max(index, other)] += round(count * price)
        return own, pairs

    def _price(self, caller: FunctionId, callee: FunctionId, place: Place) -> float:
        _, run = self._view(callee, place)
        # A veneer's cycles assume that the callee was timed returning to code in its own mode.
        timed = Place(self._binaries[run].modes.get(caller, place.mode), place.region)
        unpaid = (self._refill(place) - self._refill(timed)) * self._per_cycle(place)
        if callee in self._free:
            return unpaid
        return unpaid + self._own_cycles(callee, place) / max(self._entries[run][callee], 1)

    def _veneers(self, options: Sequence[Option], unit_of: _Units) -> list[SharedVeneer]:
        """ld shares a veneer among the callers that need the same one in the same region."""
        callers: defaultdict[tuple[FunctionId, Place], set[int]] = defaultdict(set)
        for index, option in enumerate(options):
            for caller, place in option.items():
                for callee in self._view(caller, place)[0].calls.succ.get(caller, ()):
                    callers[callee, place].add(index)
        veneers = []
        for (callee, place), users in callers.items():
            for target in sorted({options[index][callee] for index in unit_of[callee]}):
                if size := self._veneer(place, target).padded_bytes:
                    gates = tuple(i for i in unit_of[callee] if options[i][callee] == target)
                    charge = self._regions.charge(place.region, size)
                    veneers.append(SharedVeneer(charge, tuple(sorted(users)), gates))
        return veneers
