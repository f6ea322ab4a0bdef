"""Predicates as reduced, ordered decision diagrams, so that equal conditions are one object.

The latest atom is on top. A path's predicate is then its last compare applied to the path so far,
which is just what one element computes.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, eq=False, slots=True)
class Decision:
    level: int
    atom: Any
    otherwise: "Predicate"
    then: "Predicate"


Predicate = Decision | bool


def _split(predicate: Predicate, level: int) -> tuple[Predicate, Predicate]:
    if isinstance(predicate, Decision) and predicate.level == level:
        return predicate.otherwise, predicate.then
    return predicate, predicate


def holds_when_all_false(predicate: Predicate) -> bool:
    """True for exactly one of a predicate and its opposite, so they can share an element."""
    while isinstance(predicate, Decision):
        predicate = predicate.otherwise
    return predicate


def atoms(predicate: Predicate) -> list[Any]:
    found: dict[Any, None] = {}
    seen: set[Decision] = set()
    pending = [predicate]
    while pending:
        decision = pending.pop()
        if isinstance(decision, Decision) and decision not in seen:
            seen.add(decision)
            found[decision.atom] = None
            pending += [decision.otherwise, decision.then]
    return list(found)


class Logic:
    def __init__(self) -> None:
        self._levels: dict[Hashable, int] = {}
        self._decisions: dict[tuple[int, Predicate, Predicate], Decision] = {}
        self._choices: dict[tuple[Predicate, Predicate, Predicate], Predicate] = {}

    def atom(self, atom: Hashable) -> Predicate:
        return self._decision(self._levels.setdefault(atom, len(self._levels)), atom, False, True)

    def choose(self, test: Predicate, then: Predicate, otherwise: Predicate) -> Predicate:
        if isinstance(test, bool):
            return then if test else otherwise
        if then is otherwise:
            return then
        if then is True and otherwise is False:
            return test
        key = (test, then, otherwise)
        if key not in self._choices:
            top = max((p for p in key if isinstance(p, Decision)), key=lambda p: p.level)
            low, high = zip(*(_split(p, top.level) for p in key), strict=True)
            self._choices[key] = self._decision(
                top.level, top.atom, self.choose(*low), self.choose(*high)
            )
        return self._choices[key]

    def negate(self, p: Predicate) -> Predicate:
        return self.choose(p, False, True)

    def both(self, p: Predicate, q: Predicate) -> Predicate:
        return self.choose(p, q, False)

    def either(self, p: Predicate, q: Predicate) -> Predicate:
        return self.choose(p, True, q)

    def given(self, p: Predicate, known: Predicate) -> Predicate:
        """`p`, or a constant if `known` decides it."""
        if self.choose(known, p, True) is True:
            return True
        return False if self.both(known, p) is False else p

    def restrict(self, p: Predicate, care: Predicate) -> Predicate:
        """A simple predicate that equals `p` wherever `care` holds (Coudert and Madre)."""
        done: dict[tuple[Decision, Decision], Predicate] = {}

        def visit(p: Predicate, care: Predicate) -> Predicate:
            if isinstance(p, bool) or isinstance(care, bool):
                return p
            if (p, care) not in done:
                low, high = _split(care, p.level)
                if care.level > p.level:
                    result = visit(p, self.either(care.otherwise, care.then))
                elif low is False:
                    result = visit(p.then, high)
                elif high is False:
                    result = visit(p.otherwise, low)
                else:
                    parts = visit(p.otherwise, low), visit(p.then, high)
                    result = self._decision(p.level, p.atom, *parts)
                done[p, care] = result
            return done[p, care]

        return visit(p, care)

    def _decision(self, level: int, atom: Any, otherwise: Predicate, then: Predicate) -> Predicate:
        if otherwise is then:
            return then
        key = (level, otherwise, then)
        if key not in self._decisions:
            self._decisions[key] = Decision(level, atom, otherwise, then)
        return self._decisions[key]
