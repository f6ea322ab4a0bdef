"""Good first guesses for the search. The paper starts from random choices alone.

Where a mode switch is dear, callers and callees pay only as a group, which no single flip enters:
each member alone loses more in switches than it gains. So these guesses move whole groups.
"""

import numpy as np

from systemorph.sw.selector.problem import Choices
from systemorph.sw.selector.tabu import move_values
from systemorph.sw.selector.walk import Walk

_LEADERS = 300
_BISECTIONS = 12
_EXCHANGE_PASSES = 3


def along_front(walk: Walk, count: int) -> list[Choices]:
    """About `count` evenly spaced stops, as rule 8 leads to all ARM and as rule 9 leads back."""
    length, stops = len(walk.choice), []
    stride = max(2 * length // count, 1)
    walk.move_to(np.zeros_like(walk.choice))
    for to_arm in (True, False):
        for step in range(length):
            if step % stride == 0:
                stops.append(walk.choice.copy())
            walk.flip(int(np.argmin(move_values(walk, to_arm=to_arm))))
    return stops


def near_budget(walk: Walk, budget: int) -> list[Choices]:
    """Puts a price in cycles on a byte, and bisects for the price at which the budget is spent."""
    gains = walk.problem.arm_cycles
    leaders = np.argsort(gains, kind="stable")[:_LEADERS].tolist()
    cheap, dear = 0.01, float(np.abs(gains).max()) + 1
    stops: list[Choices] = []
    nearest: dict[bool, tuple[Choices, float]] = {}
    for _ in range(_BISECTIONS):
        price = (cheap * dear) ** 0.5
        _settle(walk, price)
        for leader in leaders:
            before = walk.time + price * walk.size
            flipped = _move_group(walk, leader, price)
            if walk.time + price * walk.size >= before:
                walk.undo(flipped)
        stops.append(walk.choice.copy())
        nearest[walk.size > budget] = stops[-1], price
        cheap, dear = (price, dear) if walk.size > budget else (cheap, price)

    # A large group can leave every price far from the budget, on one side or the other.
    for choice, price in nearest.values():
        walk.move_to(choice)
        _exchange_groups(walk, budget, leaders, price)
        stops.append(walk.choice.copy())
    return stops


def _exchange_groups(walk: Walk, budget: int, leaders: list[int], price: float) -> None:
    """Moves each group in or out, returns to the budget, and keeps the result if it is faster."""
    _fit(walk, budget, held=None)
    for _ in range(_EXCHANGE_PASSES):
        start = walk.time
        for leader in leaders:
            before = walk.time
            flipped = _move_group(walk, leader, price) + _fit(walk, budget, held=leader)
            if walk.size > budget or walk.time >= before:
                walk.undo(flipped)
        if walk.time == start:
            return


def _fit(walk: Walk, budget: int, held: int | None) -> list[int]:
    """Rule 9 until the choice fits, then rule 8 while it does."""
    flipped: list[int] = []
    for to_arm in (False, True):
        while to_arm or walk.size > budget:
            values = move_values(walk, to_arm=to_arm)
            if held is not None:
                values[held] = np.inf
            if to_arm:
                values[walk.size_step > budget - walk.size] = np.inf
            best = int(np.argmin(values))
            if values[best] >= (0 if to_arm else np.inf):
                break
            walk.flip(best)
            flipped.append(best)
    return flipped


def _move_group(walk: Walk, leader: int, price: float) -> list[int]:
    walk.flip(leader)
    return [leader, *_settle(walk, price, held=leader)]


def _settle(walk: Walk, price: float, held: int | None = None) -> list[int]:
    """Takes every flip that pays at the price."""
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
