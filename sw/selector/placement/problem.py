"""Wu and Li's problem with more than two answers for a function, and more than one budget.

A unit is code that is decided together. It has options, which are numbered through all units.
A choice is a vector of booleans, true for one option of each unit.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from systemorph.sw.selector.search.linear import LinearProgram
from systemorph.sw.selector.search.problem import Choices, Integers


@dataclass(frozen=True, eq=False)
class SharedVeneer:
    """A veneer, linked if any of `callers` is chosen with any of `callees`."""

    bytes: Integers
    callers: tuple[int, ...]
    callees: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class PlacementProblem:
    """Sizes are vectors, with an entry for each budget."""

    units: Sequence[range]
    base_bytes: Integers
    base_cycles: int
    bytes: Integers
    """A row for each option."""
    cycles: Integers
    pairs: Mapping[tuple[int, int], int]
    """Cycles paid when two options, of different units, are both chosen."""
    veneers: Sequence[SharedVeneer]

    def choice_of(self, options: Iterable[int]) -> Choices:
        choice = np.zeros(len(self.cycles), dtype=np.bool_)
        choice[list(options)] = True
        return choice

    def sizes(self, choice: Choices) -> Integers:
        sizes: Integers = self.base_bytes + self.bytes[choice].sum(axis=0)
        if self.veneers:
            options, starts, veneer_bytes = self._veneer_table
            ends = np.logical_or.reduceat(choice[options], starts)
            sizes += veneer_bytes[ends[::2] & ends[1::2]].sum(axis=0)
        return sizes

    def time(self, choice: Choices) -> int:
        first, second, cycles = self._pair_table
        paid = cycles[choice[first] & choice[second]].sum()
        return int(self.base_cycles + self.cycles[choice].sum() + paid)

    def fits(self, choice: Choices, limits: Integers) -> bool:
        return bool((self.sizes(choice) <= limits).all())

    def take_in_order(
        self, start: Choices, options: Iterable[int], limits: Integers, *, only_gains: bool
    ) -> Choices:
        """Switches to each option in turn, passing over those that don't fit."""
        choice = start
        for option in options:
            unit = self.units[self._unit_of[option]]
            trial = choice.copy()
            trial[unit.start : unit.stop] = False
            trial[option] = True
            if self.fits(trial, limits) and not (
                only_gains and self.time(trial) >= self.time(choice)
            ):
                choice = trial
        return choice

    def solve(self, start: Choices, limits: Integers) -> tuple[Choices, int | None]:
        """The fastest choice found within the limits, or else `start`; and a bound on its time."""
        least = [int(self.cycles[unit].min()) for unit in self.units]
        gains = np.array([self.cycles[unit][start[unit]][0] for unit in self.units])[self._unit_of]
        gains -= self.cycles
        order = np.argsort(-gains / np.maximum(self.bytes[:, 0], 1), kind="stable")
        best = self.take_in_order(start, order[gains[order] > 0].tolist(), limits, only_gains=True)

        bound, found = self._linear_program(limits).solve(best, sum(least))
        if found is not None:
            best = min(best, found, key=lambda each: (not self.fits(each, limits), self.time(each)))
        return best, None if bound is None else self.base_cycles + bound

    def _linear_program(self, limits: Integers) -> LinearProgram:
        program = LinearProgram(self.cycles.tolist())
        for unit in self.units:
            program.add_row(dict.fromkeys(unit, 1), 1, is_equation=True)

        # A column for each pair of options, summing to each option's: far tighter than a + b - 1.
        for one, other in sorted({(self._unit_of[a], self._unit_of[b]) for a, b in self.pairs}):
            sums: defaultdict[int, dict[int, int]] = defaultdict(dict)
            for pair in product(self.units[one], self.units[other]):
                column = program.add_column(self.pairs.get(pair, 0))
                sums[pair[0]][column] = sums[pair[1]][column] = 1
            for option, terms in sums.items():
                program.add_row({**terms, option: -1}, 0, is_equation=True)

        sizes = dict(enumerate(self.bytes))
        for veneer in self.veneers:
            column = program.add_column()
            sizes[column] = veneer.bytes
            for caller in veneer.callers:
                program.add_row({**Counter([caller, *veneer.callees]), column: -1}, 1)
        for index, room in enumerate((limits - self.base_bytes).tolist()):
            program.add_row({c: int(n[index]) for c, n in sizes.items() if n[index]}, room)
        return program

    @cached_property
    def _unit_of(self) -> list[int]:
        return [index for index, unit in enumerate(self.units) for _ in unit]

    @cached_property
    def _pair_table(self) -> Integers:
        rows = [(*pair, cycles) for pair, cycles in self.pairs.items()]
        return np.array(rows, dtype=np.int64).reshape(-1, 3).T

    @cached_property
    def _veneer_table(self) -> tuple[Integers, Integers, Integers]:
        ends = [end for veneer in self.veneers for end in (veneer.callers, veneer.callees)]
        starts = np.cumsum([0, *map(len, ends[:-1])])
        return np.concatenate(ends), starts, np.array([veneer.bytes for veneer in self.veneers])
