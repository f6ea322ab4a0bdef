"""Good first guesses for the search. The paper starts from random choices alone.

Where a mode switch is dear, callers and callees pay only as a group, which no single flip enters:
each member alone loses more in switches than it gains. A minimum cut moves whole groups.
"""

import heapq
from itertools import count as serial_numbers
from typing import NamedTuple

import numpy as np

from systemorph.sw.selector.search.cut import PricedCut
from systemorph.sw.selector.search.problem import Choices, Problem
from systemorph.sw.selector.search.tabu import move_values
from systemorph.sw.selector.search.walk import Walk

_SPLITS = 12  # more find better seeds past large groups, for two searches of the price each
_SPLITS_TIMES_VARIABLES = 8000  # large programs get fewer splits, which bounds the time
_CLOSE_ENOUGH = 0.002  # of all that ARM can gain: a split that can gain less is not worth its time
_PRICE_RANGE = 1e9, 1e-3  # cycles for a byte: at one end only size counts, at the other only time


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


class _Point(NamedTuple):
    size: int
    time: int
    choice: Choices


class _Bracket(NamedTuple):
    """Two choices, either side of the budget, that are equally good at one price for a byte."""

    bound: float
    """The time on the line between them, at the budget."""
    serial: int
    under: _Point
    over: _Point
    free: Choices


def near_budget(walk: Walk, budget: int) -> list[Choices]:
    """Finds the price at which the budget is spent.

    A large group can leave every price far from the budget. Its leader is then held in each
    mode in turn, and the price is found again.
    """
    problem, cut, serials = walk.problem, PricedCut(walk.problem), serial_numbers()
    stops: list[_Point] = []
    brackets: list[_Bracket] = []

    def explore(held: Choices, free: Choices) -> None:
        under, over = (_point(problem, cut.best(p, held, free)) for p in _PRICE_RANGE)
        if under.size > budget:
            return
        while over.size > budget and over.time < under.time:
            price = (under.time - over.time) / (over.size - under.size)
            # What the two agree on seldom changes between them, so the smaller cut is tried first.
            for movable in under.choice != over.choice, free:
                between = _point(problem, cut.best(price, under.choice, movable))
                if between.time - under.time + price * (between.size - under.size) < -0.5:
                    break
            else:
                bound = under.time - price * (budget - under.size)
                heapq.heappush(brackets, _Bracket(bound, next(serials), under, over, free))
                break
            stops.append(between)
            under, over = (under, between) if between.size > budget else (between, over)
        stops.extend(_point(problem, _fit(walk, each.choice, budget)) for each in (under, over))

    explore(walk.choice.copy(), np.ones_like(walk.choice))
    slack = -_CLOSE_ENOUGH * np.minimum(problem.arm_cycles, 0).sum()
    for _ in range(min(_SPLITS, _SPLITS_TIMES_VARIABLES // len(problem))):
        best = min((each.time for each in stops if each.size <= budget), default=0)
        if not brackets or brackets[0].bound > best - slack:
            break
        *_, under, over, free = heapq.heappop(brackets)
        leader = np.argmax(np.where(under.choice != over.choice, np.abs(problem.arm_cycles), -1))
        for side in under, over:
            explore(side.choice, free & (np.arange(len(free)) != leader))
    return [each.choice for each in stops]


def _point(problem: Problem, choice: Choices) -> _Point:
    return _Point(*problem.cost(choice), choice)


def _fit(walk: Walk, start: Choices, budget: int) -> Choices:
    """Rule 9 until the choice fits, then rule 8 while it does."""
    walk.move_to(start)
    for to_arm in (False, True):
        while to_arm or walk.size > budget:
            values = move_values(walk, to_arm=to_arm)
            if to_arm:
                values[walk.size_step > budget - walk.size] = np.inf
            best = int(np.argmin(values))
            if values[best] >= (0 if to_arm else np.inf):
                break
            walk.flip(best)
    return walk.choice.copy()
