"""A choice that changes one variable at a time, and knows what every next flip would cost.

These are the "dynamically computed" coefficients of Wu and Li's equation 7. A flip updates
only its neighbours in the call graph, so a move takes no pass over the edges.
"""

import numpy as np

from systemorph.sw.selector.problem import Choices, Problem, Reals


class Walk:
    """Flipping variable j would add `size_step[j]` to `size` and `time_step[j]` to `time`."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.flips = 0
        self._shared = problem.shared
        self.choice = np.zeros(len(problem), dtype=np.bool_)
        self.size, self.time = problem.cost(self.choice)
        self.size_step: Reals = problem.arm_bytes.astype(np.float64)
        self.time_step: Reals = problem.arm_cycles.astype(np.float64)

        self._switches: list[list[tuple[int, int]]] = [[] for _ in range(len(problem))]
        for switch in problem.switches:
            self.time_step[switch.arm] += switch.cycles
            self._switches[switch.arm].append((switch.thumb, switch.cycles))
            self._switches[switch.thumb].append((switch.arm, switch.cycles))

        self._uses: list[list[int]] = [[] for _ in range(len(problem))]
        self._veneers: list[list[int]] = [[] for _ in range(len(problem))]
        self._active_users = [set() if code.arm else set(code.users) for code in self._shared]
        self._all_users = [np.array(code.users) for code in self._shared]
        for index, code in enumerate(self._shared):
            for user in code.users:
                self._uses[user].append(index)
            if code.callee is not None:
                self._veneers[code.callee].append(index)
            self._account(index, 1)

    def flip(self, variable: int) -> None:
        choice, time_step = self.choice, self.time_step
        self.size += int(self.size_step[variable])
        self.time += int(time_step[variable])
        self.flips += 1
        was_arm = choice[variable]

        time_step[variable] *= -1
        for other, cycles in self._switches[variable]:
            time_step[other] += -cycles if choice[other] == was_arm else cycles

        # Code that keeps two users or more is linked whatever any one of them does.
        touched = [index for index in self._uses[variable] if len(self._active_users[index]) <= 2]
        touched += self._veneers[variable]
        for index in touched:
            self._account(index, -1)
        self.size_step[variable] *= -1
        choice[variable] = not was_arm
        for index in self._uses[variable]:
            self._active_users[index] ^= {variable}
        for index in touched:
            self._account(index, 1)

    def undo(self, flipped: list[int]) -> None:
        for variable in reversed(flipped):
            self.flip(variable)

    def move_to(self, choice: Choices) -> None:
        for variable in np.flatnonzero(choice != self.choice).tolist():
            self.flip(variable)

    def improve(self, budget: int) -> list[int]:
        """Take every flip that saves time within the budget, or saves bytes at no cost in time."""
        flipped: list[int] = []
        while len(self.choice):
            fits = self.size_step <= max(budget - self.size, 0)
            saves = (self.time_step < 0) | ((self.time_step == 0) & (self.size_step < 0))
            moves = np.flatnonzero(fits & saves)
            if not len(moves):
                break
            # Bytes that come free go first: they make room for the rest.
            free = moves[self.size_step[moves] <= 0]
            best = free[0] if len(free) else moves[np.argmin(self.time_step[moves])]
            self.flip(int(best))
            flipped.append(int(best))
        return flipped

    def shrink(self) -> None:
        """Take every flip that saves bytes."""
        while len(self.choice) and self.size_step.min() < 0:
            self.flip(int(np.argmin(self.size_step)))

    def _account(self, index: int, sign: int) -> None:
        """Add or withdraw one piece of shared code's part in `size_step`."""
        code, active = self._shared[index], self._active_users[index]
        amount = sign * code.bytes
        needed_if_used = code.callee is None or self.choice[code.callee] != code.arm
        if code.callee is not None and active:
            self.size_step[code.callee] += -amount if needed_if_used else amount
        if needed_if_used and not active:
            self.size_step[self._all_users[index]] += amount
        elif needed_if_used and len(active) == 1:
            self.size_step[next(iter(active))] -= amount
