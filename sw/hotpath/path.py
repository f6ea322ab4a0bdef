"""The hot path from the extended branch table alone: Yoshida 4.4, method 2.

The paper stops at any backward branch. Compilers also branch backward to rejoin a loop from a
block that they moved out of line, so we stop only at a block that the path has already visited.
`Trail` holds these rules, so that every method of finding a path means the same by one.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from systemorph.rtl.profiler.events import LONGEST_CALL
from systemorph.sw.hotpath.tables import BranchTables, Edge, Kind

LONGEST = 64  # blocks of a path, as the hardware's walker holds by default
CALL_DEPTH = 4  # and its open calls


@dataclass(frozen=True, slots=True)
class Route:
    """A path as the hardware delivers it: the start of each block, from the head on."""

    blocks: tuple[int, ...]
    closed: bool


@dataclass(frozen=True, slots=True)
class HotPath:
    head: int
    edges: tuple[Edge, ...]
    closed: bool  # whether the last edge returns to the head

    @property
    def route(self) -> Route:
        return Route(tuple(edge.block_start for edge in self.edges), self.closed)


@dataclass(frozen=True, slots=True)
class Trail:
    """A path under way. It has `ended` once it repeats a block or leaves the head's function."""

    path: HotPath
    calls: tuple[int, ...] = ()  # the open calls, as positions in the path
    visited: tuple[tuple[int, tuple[int, ...]], ...] = ()
    ended: bool = False

    @classmethod
    def at(cls, head: int) -> "Trail":
        return cls(HotPath(head, (), closed=False))

    @property
    def block(self) -> int:
        return self.path.edges[-1].target if self.path.edges else self.path.head

    def allows(self, edge: Edge) -> bool:
        if edge.kind != Kind.RETURN or not self.calls:
            return True
        return returns_from(self.path.edges[self.calls[-1]], edge)

    def then(self, edge: Edge, longest: int = LONGEST, call_depth: int = CALL_DEPTH) -> "Trail":
        head, edges, calls = self.path.head, (*self.path.edges, edge), self.calls
        if edge.kind == Kind.CALL and len(calls) < call_depth:
            calls = (*calls, len(edges) - 1)
        elif edge.kind == Kind.RETURN and calls:
            calls = calls[:-1]
        elif edge.kind != Kind.BRANCH:
            return Trail(HotPath(head, edges, closed=False), ended=True)
        visited = (*self.visited, (self.block, self.calls))
        visit = (edge.target, calls)
        ended = visit in visited or len(edges) == longest
        return Trail(HotPath(head, edges, closed=visit == visited[0]), calls, visited, ended)

    def after_branch(self, source: int, target: int, kind: int) -> "Trail":
        """One step further along a trace. Code that the tap did not see ends the path."""
        if kind == Kind.RESUME:
            return Trail(self.path, ended=True)
        return self.then(Edge(self.block, source, target, Kind(kind), 1))


def returns_from(call: Edge, edge: Edge) -> bool:
    return 0 < edge.target - call.source <= LONGEST_CALL


def follow_heaviest(
    leaving: Callable[[int], Iterable[Edge]],
    head: int,
    longest: int = LONGEST,
    call_depth: int = CALL_DEPTH,
) -> HotPath:
    """Follow the most frequent edge out of each block; of equals, that with the lowest target.

    Inside a call, only a return to that call is followed. The path stays open if it enters an
    inner loop, leaves the head's function, runs out of edges, or passes either limit.
    """
    trail = Trail.at(head)
    while not trail.ended and (choices := list(filter(trail.allows, leaving(trail.block)))):
        heaviest = max(choices, key=lambda edge: (edge.count, -edge.target))
        trail = trail.then(heaviest, longest, call_depth)
    return trail.path


def hot_path(
    tables: BranchTables, head: int, *, longest: int = LONGEST, call_depth: int = CALL_DEPTH
) -> HotPath:
    """What the hardware's walker finds, from tables that have been read out."""
    leaving: defaultdict[int, list[Edge]] = defaultdict(list)
    for edge in tables.edges:
        leaving[edge.block_start].append(edge)
    return follow_heaviest(leaving.__getitem__, head, longest, call_depth)
