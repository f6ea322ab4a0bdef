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

_BITS_OF_OCTET = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1).astype(np.float64)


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
        # Each variable's row holds a bit for each choice, so one operation serves 64 choices.
        count = len(population)
        columns = np.zeros((len(self), -(-count // 64) * 64), dtype=np.bool_)
        columns[:, :count] = population.T
        is_arm = np.packbits(columns, axis=1).view(np.uint64)
        size_rows = time_rows = is_arm
        if self.switches:
            thumb, arm = self._switch_table
            time_rows = np.concatenate([is_arm, is_arm.take(arm, 0) & ~is_arm.take(thumb, 0)])
        if self.shared:
            users, starts, gates = self._shared_table
            literals = np.concatenate([~is_arm, is_arm, is_arm[:1] | ~is_arm[:1]])
            used = np.bitwise_or.reduceat(literals.take(users, 0), starts)
            size_rows = np.concatenate([is_arm, used & literals.take(gates, 0)])
        row_bytes, row_cycles = self._weights
        return (
            self.base_bytes + _weighted_sum(row_bytes, size_rows, count),
            self.base_cycles + _weighted_sum(row_cycles, time_rows, count),
        )

    def cost(self, choice: Choices) -> tuple[int, int]:
        """The size and the time of one choice."""
        sizes, times = self.evaluate(choice[np.newaxis])
        return int(sizes[0]), int(times[0])

    def rank(self, choice: Choices, budget: int) -> tuple[int, int, int]:
        """Equation 6 as a sort key: within the budget, then fast, then small."""
        size, time = self.cost(choice)
        return max(size - budget, 0), time, size

    @cached_property
    def _weights(self) -> tuple[Reals, Reals]:
        """Whole numbers, whose sums are exact below 2**53."""
        sizes = [*self.arm_bytes.tolist(), *(code.bytes for code in self.shared)]
        times = [*self.arm_cycles.tolist(), *(switch.cycles for switch in self.switches)]
        return np.array(sizes, dtype=np.float64), np.array(times, dtype=np.float64)

    @cached_property
    def _switch_table(self) -> Integers:
        return np.array([(each.thumb, each.arm) for each in self.switches]).T.copy()

    @cached_property
    def _shared_table(self) -> tuple[Integers, Integers, Integers]:
        """Indices into the rows 'is Thumb' for each variable, 'is ARM' for each, and 'always'."""
        count = len(self)
        users = [user + count * code.arm for code in self.shared for user in code.users]
        starts = np.cumsum([0, *(len(code.users) for code in self.shared[:-1])])
        gates = [
            2 * count if code.callee is None else code.callee + count * (not code.arm)
            for code in self.shared
        ]
        return np.array(users), starts, np.array(gates)


def _weighted_sum(weights: Reals, rows: NDArray[np.uint64], count: int) -> Integers:
    """For each of the first `count` bits, the weights of the rows in which it is set."""
    octets = rows.view(np.uint8).T[: -(-count // 8)]
    by_value = np.array([np.bincount(octet, weights, 256) for octet in octets])
    total: Integers = (by_value @ _BITS_OF_OCTET).reshape(-1)[:count].astype(np.int64)
    return total
