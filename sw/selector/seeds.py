"""Good first guesses for the search. The paper starts from random choices alone."""

import numpy as np

from systemorph.sw.selector.problem import Choices, Problem
from systemorph.sw.selector.tabu import move_values
from systemorph.sw.selector.walk import Walk

_LEADERS = 300
_BISECTIONS = 12


def seed_choices(problem: Problem, budget: int, count: int) -> list[Choices]:
    """About `count` choices along the whole front, and a few near the budget."""
    return [*_by_rules(problem, count), *_by_price(problem, budget)]


def _by_rules(problem: Problem, count: int) -> list[Choices]:
    """Evenly spaced stops as rule 8 leads to all ARM, and as rule 9 leads back."""
    walk, stops = Walk(problem), []
    stride = max(2 * len(problem) // count, 1)
    for to_arm in (True, False):
        for step in range(len(problem)):
            if step % stride == 0:
                stops.append(walk.choice.copy())
            walk.flip(int(np.argmin(move_values(walk, to_arm=to_arm))))
    return stops


def _by_price(problem: Problem, budget: int) -> list[Choices]:
    """Puts a price in cycles on a byte, and bisects for the price at which the budget is spent."""
    walk, stops = Walk(problem), []
    leaders = np.argsort(problem.arm_cycles, kind="stable")[:_LEADERS].tolist()
    cheap, dear = 0.01, float(np.abs(problem.arm_cycles).max()) + 1
    for _ in range(_BISECTIONS):
        price = (cheap * dear) ** 0.5
        _settle(walk, price)
        for leader in leaders:
            before = walk.time + price * walk.size
            walk.flip(leader)
            followers = _settle(walk, price, held=leader)
            if walk.time + price * walk.size >= before:
                for variable in [leader, *followers]:
                    walk.flip(variable)
        stops.append(walk.choice.copy())
        cheap, dear = (price, dear) if walk.size > budget else (cheap, price)
    return stops


def _settle(walk: Walk, price: float, held: int | None = None) -> list[int]:
    """Takes every flip that pays at the price.

    Holding a flip that doesn't pay lets its callers and callees follow it, into a group that no
    single flip would enter: each member alone loses more in switches than it gains.
    """
    flipped: list[int] = []
    while True:
        values = walk.time_step + price * walk.size_step
        if held is not None:
            values[held] = 0
        best = int(np.argmin(values))
        if values[best] > -1e-6:
            return flipped
        walk.flip(best)
        flipped.append(best)
