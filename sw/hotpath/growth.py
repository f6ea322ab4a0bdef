"""Growing a body from a head along the likely arcs, through calls, until it meets a loop head."""

import heapq
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from systemorph.sw.hotpath.body import AGAIN, Again, Body, Leave, Step, Successor
from systemorph.sw.hotpath.flow import Arc, FlowGraph, Point
from systemorph.sw.isa.ir import Flow
from systemorph.sw.isa.location import Location

_MOST_POINTS = 900  # that are explored; more finds longer loops, for more of the host's time
_REAL_LOOP = 0.5  # an inner loop that repeats less often gets no context, and is a rare way out
_WORTH_COMMITTING = 0.08  # of all ways out; a rarer one is a guard, which is cheaper but replays
_KNOWN_CALLERS = 0.9  # their share, from which a return is followed; less replays more calls
_INNER_LOOP_PASSES = 6  # each finds a further layer of inner loops, and explores again
_SHORTEST_CUT = 2 / 3  # of the allowed length; a shorter cut may have fewer exits, and does less

Arcs = dict[Point, list[Arc]]


@dataclass(frozen=True)
class GrownBody:
    body: Body
    exits: dict[Location, Point]  # with the calls that the body had entered


class AcyclicSubgraph:
    """The acyclic part of the flow graph that lies between `head` and the next loop heads.

    Arcs of a probability below `threshold` are not followed. With no threshold, only the likeliest
    arc from each branch is: the paper's single hot path.
    """

    def __init__(
        self, graph: FlowGraph, head: Point, stops: Collection[Location], threshold: float | None
    ) -> None:
        self._graph = graph
        self._head = head
        self._threshold = threshold
        self._followed: Arcs = {}
        self._stops = {*stops, head.location}
        for _ in range(_INNER_LOOP_PASSES):
            self._order, self._inside = self._sort(self._explore())
            inner = self._inner_loops()
            if not inner:
                break
            self._stops |= inner

    def loop(self) -> GrownBody | None:
        """All that leads back to the head."""
        kept = self._leading_to({self._head.location})
        return self._grown(kept, loops=True) if kept else None

    def loop_free(self, most_steps: int) -> GrownBody | None:
        """What leads to any loop head or to unexplored code, or the first part of it.

        Failing that, what leads to the function's return, which is left to the DAP.
        """
        kept = self._leading_to(self._stops | self._unexplored) or self._leading_to(
            {point.location for point in self._order if self._is_own_return(point)}
        )
        if len(kept) > most_steps:
            lengths = range(max(1, int(most_steps * _SHORTEST_CUT)), most_steps + 1)
            kept = kept[: min(lengths, key=lambda length: (self._frontier(kept, length), -length))]
        return self._grown(kept, loops=False) if kept else None

    def _follows(self, point: Point) -> list[Arc]:
        if (arcs := self._followed.get(point)) is None:
            least = self._threshold
            arcs = [w for w in self._graph.arcs(point) if w.seen and w.probability >= (least or 0)]
            arcs = self._followed[point] = arcs[:1] if least is None else arcs
        return arcs

    def _is_own_return(self, point: Point) -> bool:
        instruction = None if point.returns else self._graph.fetch(point.location)
        return instruction is not None and instruction.flow is Flow.RETURN

    def _has_many_callers(self, point: Point) -> bool:
        return (
            self._threshold is not None
            and point != self._head
            and self._is_own_return(point)
            and sum(arc.probability for arc in self._graph.arcs(point) if arc.seen) < _KNOWN_CALLERS
        )

    def _explore(self) -> set[Point]:
        found: set[Point] = set()
        returns: set[Location] = set()
        pending = [(-1.0, self._head)]
        while pending and len(found) < _MOST_POINTS:
            likelihood, point = heapq.heappop(pending)
            if point in found or not self._graph.arcs(point):
                continue
            if self._has_many_callers(point):
                returns.add(point.location)
            else:
                found.add(point)
                for arc in self._follows(point):
                    if arc.point.location not in self._stops:
                        heapq.heappush(pending, (likelihood * arc.probability, arc.point))
        self._unexplored = returns | {point.location for _, point in pending if point not in found}
        return found

    def _sort(self, points: set[Point]) -> tuple[list[Point], Arcs]:
        """A topological order, and the arcs that go forward in it."""
        finished: dict[Point, None] = {}
        inside: Arcs = {self._head: []}
        stack = [(self._head, iter(self._follows(self._head)))] if points else []
        while stack:
            point, arcs = stack[-1]
            arc = next(arcs, None)
            if arc is None:
                finished[stack.pop()[0]] = None
            elif arc.point in points and arc.point.location not in self._stops:
                if arc.point not in inside:
                    inside[arc.point] = []
                    stack.append((arc.point, iter(self._follows(arc.point))))
                elif arc.point not in finished:
                    continue
                inside[point].append(arc)
        return list(reversed(finished)), inside

    def _reach(self, order: list[Point], least: float = 0) -> tuple[dict[Point, float], Arcs]:
        reach: dict[Point, float] = defaultdict(float, {self._head: 1.0})
        taken: Arcs = {}
        for point in order:
            if point in reach:
                arcs = self._inside[point]
                # A path is dropped where it forks off, so that none is left to dangle.
                taken[point] = [
                    arc for arc in arcs if reach[point] * arc.probability >= least or arc is arcs[0]
                ]
                for arc in taken[point]:
                    reach[arc.point] += reach[point] * arc.probability
        return reach, taken

    def _inner_loops(self) -> set[Location]:
        reach, _ = self._reach(self._order)
        repeats: dict[Point, float] = defaultdict(float)
        for point in self._order:
            for arc in self._follows(point):
                backward = arc.point in self._inside and arc not in self._inside[point]
                if backward and arc.point.location not in self._stops:
                    repeats[arc.point] += reach[point] * arc.probability
        return {head.location for head, flow in repeats.items() if flow > _REAL_LOOP * reach[head]}

    def _leading_to(self, goals: Collection[Location]) -> list[Point]:
        _, self._taken = self._reach(self._order, self._threshold or 0)
        kept: dict[Point, None] = {}
        for point in reversed(self._taken):
            arrives = any(arc.point.location in goals for arc in self._follows(point))
            if arrives or any(arc.point in kept for arc in self._taken[point]):
                kept[point] = None
        return list(reversed(kept))

    def _frontier(self, order: list[Point], length: int) -> int:
        later = set(order[length:])
        return len({arc.point for point in order[:length] for arc in self._taken[point]} & later)

    def _grown(self, kept: list[Point], *, loops: bool) -> GrownBody:
        number = {point: index for index, point in enumerate(kept)}
        reach, _ = self._reach(kept, self._threshold or 0)

        def stays(point: Point, arc: Arc) -> bool:
            return arc.point in number and arc in self._taken[point]

        def repeats(arc: Arc) -> bool:
            return loops and arc.point.location == self._head.location

        leaving = sum(
            reach[point] * arc.probability
            for point in kept
            for arc in self._graph.arcs(point)
            if not stays(point, arc) and not repeats(arc)
        )
        steps = []
        exits: dict[Location, Point] = {}
        for point in kept:
            arcs = self._graph.arcs(point)
            # An exit at the very end of a path commits at no cost.
            at_end = len(arcs) <= 2 and not any(stays(point, arc) for arc in arcs)
            successors = []
            for arc in arcs:
                common = reach[point] * arc.probability >= _WORTH_COMMITTING * leaving
                to: int | Leave | Again
                if stays(point, arc):
                    to = number[arc.point]
                elif repeats(arc):
                    to = AGAIN
                elif (common and arc.seen) or (at_end and (loops or arc.seen)):
                    to = Leave(arc.point.location)
                    exits.setdefault(to.target, arc.point)
                else:
                    continue
                successors.append(Successor(arc.target, to, arc.probability))
            instruction = self._graph.fetch(point.location)
            assert instruction
            steps.append(Step(instruction, tuple(successors)))
        return GrownBody(Body(self._head.location, tuple(steps)), exits)
