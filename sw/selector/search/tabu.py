"""Critical-event tabu search, as Wu and Li's section 4.2 adapts it from Glover and Kochenberger.

The search swings across the edge of the budget: a constructive phase turns functions to ARM
until `span` moves past the edge, and a destructive phase turns them back until `span` moves
inside it. The last solution that fits on the way out, and the first on the way back, are the
critical events.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle

import numpy as np

from systemorph.sw.selector.search.problem import Choices, Reals
from systemorph.sw.selector.search.walk import Walk

_EPSILON = 1e-6
_FREE_MOVE_BYTES = 0.5  # stands for no bytes: less puts free moves further ahead of better ones


@dataclass(frozen=True, kw_only=True)
class TabuSettings:
    """The defaults are section 5's."""

    memory: int = 3
    """t: how many recent critical solutions are tabu."""

    penalised_moves: int = 4
    """k: how many moves after each turn the penalty applies to."""

    p1: int = 3
    """Spans up to p1 are held for p2 × span swings, and wider ones for p2 swings."""

    p2: int = 5
    """The widest span."""


def span_schedule(settings: TabuSettings) -> Iterator[int]:
    """The span of each swing: it widens from 1 to p2, narrows again, and repeats."""
    widening = range(1, settings.p2 + 1)
    for span in cycle([*widening, *reversed(widening)]):
        yield from [span] * (settings.p2 * (span if span <= settings.p1 else 1))


def move_values(walk: Walk, *, to_arm: bool) -> Reals:
    """Rules 8 and 9: cycles for each byte, lowest for the best move and infinite for no move."""
    if to_arm:
        values = walk.time_step / np.maximum(walk.size_step, _FREE_MOVE_BYTES)
    else:
        # A move that frees nothing comes last, unless it saves time.
        values = (walk.time_step + _EPSILON) / np.maximum(-walk.size_step, _EPSILON**2)
    values += walk.barred[to_arm]
    return values


class TabuSearch:
    """Its memory and its place in the span schedule last from one `search` to the next."""

    def __init__(self, walk: Walk, budget: int, settings: TabuSettings) -> None:
        self._walk = walk
        self._budget = budget
        self._settings = settings
        self._spans = span_schedule(settings)
        self._recent: deque[Choices] = deque(maxlen=settings.memory)
        self._penalties = np.zeros(len(walk.choice))

    def search(self, start: Choices, swings: int) -> list[Choices]:
        """The solutions of the critical events, each with its spare bytes spent. All fit."""
        self._walk.move_to(start)
        found: list[Choices] = []
        for _ in range(swings):
            span = next(self._spans)
            self._construct(span, found)
            self._destroy(span, found)
        return found

    def _construct(self, span: int, found: list[Choices]) -> None:
        walk, count, beyond = self._walk, 0, 0
        while beyond < span:
            variable = self._next_move(count, to_arm=True)
            # Past the last move that saves time, the edge of the budget holds nothing to find.
            at_edge = (
                variable is None
                or walk.size + walk.size_step[variable] > self._budget
                or walk.time_step[variable] >= 0
            )
            if at_edge and not beyond and walk.size <= self._budget:
                found.append(self._critical_event())
            if variable is None:
                return
            walk.flip(variable)
            count += 1
            beyond += bool(at_edge or beyond)

    def _destroy(self, span: int, found: list[Choices]) -> None:
        walk, count, inside = self._walk, 0, 0
        while True:
            if not inside and walk.size <= self._budget:
                found.append(self._critical_event())
            variable = self._next_move(count, to_arm=False)
            if variable is None or inside == span:
                return
            inside += bool(inside or walk.size <= self._budget)
            walk.flip(variable)
            count += 1

    def _next_move(self, count: int, *, to_arm: bool) -> int | None:
        values = move_values(self._walk, to_arm=to_arm)
        if not count:
            # Rule 10, signed so that it discourages going back to a recent solution.
            returns = sum(solution == to_arm for solution in self._recent)
            self._penalties = returns * np.abs(self._walk.time_step).max()
        if count < self._settings.penalised_moves:
            values += self._penalties
        best = int(values.argmin())
        return None if self._walk.choice[best] == to_arm else best

    def _critical_event(self) -> Choices:
        self._recent.append(self._walk.choice.copy())
        return self._walk.improved(self._budget)
