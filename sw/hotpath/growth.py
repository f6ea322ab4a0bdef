"""Growing a body from a head along the likely ways, through calls, until it meets a loop head."""

import heapq
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from systemorph.sw.hotpath.body import AGAIN, Body, Leave, Outcome, Step
from systemorph.sw.hotpath.flow import FlowGraph, Point, Way

_MOST_POINTS = 900
_REAL_LOOP = 0.5  # an inner loop that repeats less often than this is only a rare way out
_WORTH_COMMITTING = 0.08  # of all the ways out; a rarer one is a guard
_INNER_LOOPS = 6

Ways = dict[Point, list[Way]]


@dataclass(frozen=True)
class Growth:
    body: Body
    exits: dict[int, Point]  # by address, with the calls that the body had entered


class Territory:
    """The acyclic part of the flow graph that lies between `head` and the next loop heads.

    Ways of a probability below `threshold` are not followed. With no threshold, only the likeliest
    way from each branch is: the paper's single hot path.
    """

    def __init__(
        self, graph: FlowGraph, head: Point, stops: Collection[int], threshold: float | None
    ) -> None:
        self._graph = graph
        self._head = head
        self._threshold = threshold
        self._followed: Ways = {}
        self._stops = {*stops, head.address}
        for _ in range(_INNER_LOOPS):
            self._order, self._inside = self._untangle(self._explore())
            inner = self._inner_loops()
            if not inner:
                break
            self._stops |= inner

    def loop(self) -> Growth | None:
        """All that leads back to the head."""
        kept = self._leading_to({self._head.address})
        return self._growth(kept, loops=True) if kept else None

    def passage(self, most_steps: int) -> Growth | None:
        """What leads to any loop head or out of sight, or the first part of it, to be run once."""
        kept = self._leading_to(self._stops | self._horizon)
        if len(kept) > most_steps:
            lengths = range(max(1, most_steps * 2 // 3), most_steps + 1)
            kept = kept[: min(lengths, key=lambda length: (self._frontier(kept, length), -length))]
        return self._growth(kept, loops=False) if kept else None

    def _follows(self, point: Point) -> list[Way]:
        if (ways := self._followed.get(point)) is None:
            least = self._threshold
            ways = [w for w in self._graph.ways(point) if w.seen and w.probability >= (least or 0)]
            ways = self._followed[point] = ways[:1] if least is None else ways
        return ways

    def _explore(self) -> set[Point]:
        found: set[Point] = set()
        pending = [(-1.0, self._head)]
        while pending and len(found) < _MOST_POINTS:
            likelihood, point = heapq.heappop(pending)
            if point not in found and self._graph.ways(point):
                found.add(point)
                for way in self._follows(point):
                    if way.point.address not in self._stops:
                        heapq.heappush(pending, (likelihood * way.probability, way.point))
        self._horizon = {point.address for _, point in pending if point not in found}
        return found

    def _untangle(self, points: set[Point]) -> tuple[list[Point], Ways]:
        """A topological order, and the ways that go forward in it."""
        finished: dict[Point, None] = {}
        inside: Ways = {self._head: []}
        stack = [(self._head, iter(self._follows(self._head)))] if points else []
        while stack:
            point, ways = stack[-1]
            way = next(ways, None)
            if way is None:
                finished[stack.pop()[0]] = None
            elif way.point in points and way.point.address not in self._stops:
                if way.point not in inside:
                    inside[way.point] = []
                    stack.append((way.point, iter(self._follows(way.point))))
                elif way.point not in finished:
                    continue
                inside[point].append(way)
        return list(reversed(finished)), inside

    def _reach(self, order: list[Point], least: float = 0) -> tuple[dict[Point, float], Ways]:
        reach: dict[Point, float] = defaultdict(float, {self._head: 1.0})
        taken: Ways = {}
        for point in order:
            if point in reach:
                ways = self._inside[point]
                # A path is dropped where it forks off, so that none is left to dangle.
                taken[point] = [
                    way for way in ways if reach[point] * way.probability >= least or way is ways[0]
                ]
                for way in taken[point]:
                    reach[way.point] += reach[point] * way.probability
        return reach, taken

    def _inner_loops(self) -> set[int]:
        reach, _ = self._reach(self._order)
        repeats: dict[Point, float] = defaultdict(float)
        for point in self._order:
            for way in self._follows(point):
                backward = way.point in self._inside and way not in self._inside[point]
                if backward and way.point.address not in self._stops:
                    repeats[way.point] += reach[point] * way.probability
        return {head.address for head, flow in repeats.items() if flow > _REAL_LOOP * reach[head]}

    def _leading_to(self, goals: Collection[int]) -> list[Point]:
        _, self._taken = self._reach(self._order, self._threshold or 0)
        kept: dict[Point, None] = {}
        for point in reversed(self._taken):
            arrives = any(way.point.address in goals for way in self._follows(point))
            if arrives or any(way.point in kept for way in self._taken[point]):
                kept[point] = None
        return list(reversed(kept))

    def _frontier(self, order: list[Point], length: int) -> int:
        later = set(order[length:])
        return len({way.point for point in order[:length] for way in self._taken[point]} & later)

    def _growth(self, kept: list[Point], *, loops: bool) -> Growth:
        number = {point: index for index, point in enumerate(kept)}
        reach, _ = self._reach(kept, self._threshold or 0)

        def stays(point: Point, way: Way) -> bool:
            return way.point in number and way in self._taken[point]

        def repeats(way: Way) -> bool:
            return loops and way.point.address == self._head.address

        leaving = sum(
            reach[point] * way.probability
            for point in kept
            for way in self._graph.ways(point)
            if not stays(point, way) and not repeats(way)
        )
        steps = []
        exits: dict[int, Point] = {}
        for point in kept:
            ways = self._graph.ways(point)
            # An exit at the very end of a path commits at no cost.
            at_end = len(ways) <= 2 and not any(stays(point, way) for way in ways)
            outcomes = []
            for way in ways:
                common = reach[point] * way.probability >= _WORTH_COMMITTING * leaving
                if stays(point, way):
                    outcomes.append(Outcome(way.target, number[way.point], way.probability))
                elif repeats(way):
                    outcomes.append(Outcome(way.target, AGAIN, way.probability))
                elif (common and way.seen) or (at_end and (loops or way.seen)):
                    outcomes.append(Outcome(way.target, Leave(way.point.address), way.probability))
                    exits.setdefault(way.point.address, way.point)
            instruction = self._graph.fetch(point.address)
            assert instruction
            steps.append(Step(instruction, tuple(outcomes)))
        return Growth(Body(self._head.address, tuple(steps)), exits)
