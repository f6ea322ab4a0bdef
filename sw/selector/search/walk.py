"""A choice that changes one variable at a time, and knows what every next flip would cost.

These are the "dynamically computed" coefficients of Wu and Li's equation 7. A flip updates
only its neighbours in the call graph, so a move takes no pass over the edges.
"""

import numpy as np

from systemorph.sw.selector.search.problem import Choices, Problem, Reals

_Shared = tuple[int, int, bool, int | None, tuple[int, ...]]
"""The index of a `SharedCode`, then its bytes, arm, callee and users."""


class Walk:
    """Flipping variable j would add `size_step[j]` to `size` and `time_step[j]` to `time`."""

    def __init__(self, problem: Problem) -> None:
        count = len(problem)
        self.problem = problem
        self.choice = np.zeros(count, dtype=np.bool_)
        self.size, self.time = problem.cost(self.choice)
        self.size_step: Reals = problem.arm_bytes.astype(np.float64)
        self.time_step: Reals = problem.arm_cycles.astype(np.float64)
        self.barred: tuple[Reals, Reals] = np.full(count, np.inf), np.zeros(count)
        """For a move to Thumb and for one to ARM: infinity where the variable is that already."""
        self.trail: list[int] = []
        """The size and the time after each flip, in turn."""
        # Single items are several times quicker to reach through a memoryview.
        arrays = self.choice, self.size_step, self.time_step, *self.barred
        self._items = tuple(array.data for array in arrays)
        _, size_step, time_step, *_ = self._items

        self._switches: list[list[tuple[int, int]]] = [[] for _ in range(count)]
        for switch in problem.switches:
            time_step[switch.arm] += switch.cycles
            self._switches[switch.arm].append((switch.thumb, switch.cycles))
            self._switches[switch.thumb].append((switch.arm, switch.cycles))

        self._uses: list[list[_Shared]] = [[] for _ in range(count)]
        self._veneers: list[list[_Shared]] = [[] for _ in range(count)]
        # Of the users that are in the code's mode: the sum names the user when there is only one.
        self._active = [0 if code.arm else len(code.users) for code in problem.shared]
        self._active_sum = [0 if code.arm else sum(code.users) for code in problem.shared]
        for index, code in enumerate(problem.shared):
            entry = index, code.bytes, code.arm, code.callee, code.users
            for user in code.users:
                self._uses[user].append(entry)
                if code.arm:
                    size_step[user] += code.bytes
                elif code.callee is None and len(code.users) == 1:
                    size_step[user] -= code.bytes
            if code.callee is not None:
                self._veneers[code.callee].append(entry)
                size_step[code.callee] += 0 if code.arm else code.bytes

    @classmethod
    def smallest(cls, problem: Problem) -> "Walk":
        """All Thumb, but for the functions whose veneers or helpers make ARM the smaller."""
        walk = cls(problem)
        while len(problem) and walk.size_step.min() < 0:
            walk.flip(int(walk.size_step.argmin()))
        return walk

    def flip(self, variable: int) -> None:
        choice, size_step, time_step, to_thumb, to_arm = self._items
        active, active_sum = self._active, self._active_sum
        added_bytes, added_cycles = size_step[variable], time_step[variable]
        self.size += int(added_bytes)
        self.time += int(added_cycles)
        self.trail += self.size, self.time
        is_arm = choice[variable] = not choice[variable]
        to_thumb[variable], to_arm[variable] = to_arm[variable], to_thumb[variable]

        for other, cycles in self._switches[variable]:
            time_step[other] += cycles if choice[other] == is_arm else -cycles

        for index, size, arm, callee, users in self._uses[variable]:
            if arm == is_arm:
                others, other = active[index], active_sum[index]
                active[index], active_sum[index] = others + 1, other + variable
            else:
                others = active[index] = active[index] - 1
                other = active_sum[index] = active_sum[index] - variable
                size = -size
            # Code that keeps two other users is linked whatever any one of them does.
            if others < 2:
                needed = callee is None or choice[callee] != arm
                if not others and callee is not None:
                    size_step[callee] += -size if needed else size
                if needed and others:
                    size_step[other] += size
                elif needed:
                    for user in users:
                        size_step[user] -= size

        for index, size, arm, _, users in self._veneers[variable]:
            if active[index] == 1:
                size_step[active_sum[index]] += size if arm == is_arm else -size
            elif not active[index]:
                for user in users:
                    size_step[user] += -size if arm == is_arm else size
        size_step[variable], time_step[variable] = -added_bytes, -added_cycles

    def move_to(self, choice: Choices) -> None:
        for variable in (choice != self.choice).nonzero()[0].tolist():
            self.flip(variable)

    def improved(self, budget: int) -> Choices:
        """The choice after every flip that saves time within the budget, or bytes at no cost."""
        flipped: list[int] = []
        while len(self.choice):
            fits = self.size_step <= max(budget - self.size, 0)
            # Both steps are whole numbers, so this is: quicker, or as quick and smaller.
            moves = (fits & (self.time_step < (self.size_step < 0))).nonzero()[0]
            if not len(moves):
                break
            # Bytes that come free go first: they make room for the rest.
            free = moves[self.size_step[moves] <= 0]
            best = int(free[0] if len(free) else moves[self.time_step[moves].argmin()])
            self.flip(best)
            flipped.append(best)
        solution = self.choice.copy()
        for variable in reversed(flipped):
            self.flip(variable)
        return solution
