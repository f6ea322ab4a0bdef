"""Wu and Li's equations 2 to 6: a program's size and time as functions of its modes.

A choice is a vector of booleans, true for ARM (equation 1). Nothing here knows about GCC.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

Choices = NDArray[np.bool_]
Integers = NDArray[np.int64]
Reals = NDArray[np.float64]


@dataclass(frozen=True, slots=True)
class Switch:
    """Cycles paid while one variable is Thumb and another is ARM (equation 5)."""

    thumb: int
    arm: int
    cycles: int


@dataclass(frozen=True, slots=True)
class SharedCode:
    """Bytes linked once if any of `users` is in the mode `arm` (equation 3).

    A veneer names its `callee`, and is needed only while the callee is in the other mode.
    A library helper, or a veneer to one, names none.
    """

    bytes: int
    users: tuple[int, ...]
    arm: bool
    callee: int | None = None


@dataclass(frozen=True, eq=False)
class Problem:
    """`arm_bytes` and `arm_cycles` are what each variable adds to the base by being ARM."""

    base_bytes: int
    base_cycles: int
    arm_bytes: Integers
    arm_cycles: Integers
    switches: tuple[Switch, ...] = ()
    shared: tuple[SharedCode, ...] = ()

    def __len__(self) -> int:
        return len(self.arm_bytes)

    def evaluate(self, population: Choices) -> tuple[Integers, Integers]:
        """The size (equation 2) and the time (equation 4) of each row."""
        # With a row for each variable, the look-ups below copy whole rows.
        columns = np.ascontiguousarray(population.T)
        sizes = self.base_bytes + _weighted_sum(self.arm_bytes, columns)
        times = self.base_cycles + _weighted_sum(self.arm_cycles, columns)
        if self.switches:
            thumb, arm, cycles = self._switch_table
            times += _weighted_sum(cycles, columns[arm] & ~columns[thumb])
        if self.shared:
            users, starts, gates, shared_bytes = self._shared_table
            literals = np.packbits(np.vstack([~columns, columns, np.ones_like(columns[0])]), axis=1)
            needed = np.bitwise_or.reduceat(literals[users], starts) & literals[gates]
            needed = np.unpackbits(needed, axis=1, count=len(population))
            sizes += _weighted_sum(shared_bytes, needed.view(np.bool_))
        return sizes, times

    def cost(self, choice: Choices) -> tuple[int, int]:
        """The size and the time of one choice."""
        sizes, times = self.evaluate(choice[np.newaxis])
        return int(sizes[0]), int(times[0])

    def rank(self, choice: Choices, budget: int) -> tuple[int, int, int]:
        """Equation 6 as a sort key: within the budget, then fast, then small."""
        size, time = self.cost(choice)
        return max(size - budget, 0), time, size

    @cached_property
    def _switch_table(self) -> Integers:
        return np.array([(each.thumb, each.arm, each.cycles) for each in self.switches]).T.copy()

    @cached_property
    def _shared_table(self) -> tuple[Integers, Integers, Integers, Integers]:
        """Indices into the rows 'is Thumb' for each variable, 'is ARM' for each, and 'always'."""
        count = len(self)
        users = [user + count * code.arm for code in self.shared for user in code.users]
        starts = np.cumsum([0, *(len(code.users) for code in self.shared[:-1])])
        gates = [
            2 * count if code.callee is None else code.callee + count * (not code.arm)
            for code in self.shared
        ]
        sizes = [code.bytes for code in self.shared]
        return np.array(users), starts, np.array(gates), np.array(sizes)


def _weighted_sum(weights: Integers, rows: Choices) -> Integers:
    total: Integers = np.einsum("i,ij->j", weights, rows)
    return total
