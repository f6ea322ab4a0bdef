"""A proven bound on the fastest choice of modes. The problem is a quadratic knapsack."""

from dataclasses import dataclass

import numpy as np

from systemorph.sw.selector.search.linear import LinearProgram
from systemorph.sw.selector.search.problem import Choices, Problem

MOST_ENUMERATED = 12
"""With so few variables, trying every choice is quicker than starting HiGHS."""


@dataclass(frozen=True, eq=False)
class ExactResult:
    bound: int | None
    """No choice within the budget takes fewer cycles. None if no choice is within it."""
    choice: Choices
    """The start, or a better choice."""


def solve_exactly(problem: Problem, budget: int, start: Choices) -> ExactResult:
    every_gain = int(np.minimum(problem.arm_cycles, 0).sum())
    if problem.rank(start, budget)[:2] == (0, problem.base_cycles + every_gain):
        return ExactResult(problem.base_cycles + every_gain, start)
    if len(problem) <= MOST_ENUMERATED:
        return _try_every_choice(problem, budget, start)
    bound, found = _linear_program(problem, budget).solve(start, every_gain)
    if found is not None:
        start = min(start, found, key=lambda choice: problem.rank(choice, budget))
    return ExactResult(None if bound is None else problem.base_cycles + bound, start)


def _try_every_choice(problem: Problem, budget: int, start: Choices) -> ExactResult:
    count = len(problem)
    choices = np.vstack([start, np.arange(1 << count)[:, None] >> np.arange(count) & 1 == 1])
    sizes, times = problem.evaluate(choices)
    best = np.lexsort((sizes, times, sizes > budget))[0]
    if sizes[best] > budget:
        return ExactResult(None, start)
    return ExactResult(int(times[best]), choices[best])


def _linear_program(problem: Problem, budget: int) -> LinearProgram:
    """Columns: the variables, then one for each switch and for each piece of shared code."""
    program = LinearProgram(problem.arm_cycles.tolist())
    size = dict(enumerate(problem.arm_bytes.tolist()))
    for switch in problem.switches:
        column = program.add_column(switch.cycles)
        program.add_row({switch.arm: 1, switch.thumb: -1, column: -1}, 0)
    for code in problem.shared:
        column = program.add_column()
        size[column] = code.bytes
        sign = 1 if code.arm else -1
        for user in code.users:
            if code.callee is None:
                program.add_row({user: sign, column: -1}, 0 if code.arm else -1)
            else:
                program.add_row({user: sign, code.callee: -sign, column: -1}, 0)
    program.add_row(size, budget - problem.base_bytes)
    return program
