"""The hot path from the extended branch table alone: Yoshida 4.4, method 2.

The paper stops at any backward branch. Compilers also branch backward to rejoin a loop from a
block that they moved out of line, so we stop only at a block that the path has already visited.
"""

from collections import defaultdict
from dataclasses import dataclass

from systemorph.rtl.profiler.events import LONGEST_CALL
from systemorph.sw.hotpath.tables import BranchTables, Edge, Kind


@dataclass(frozen=True, slots=True)
class HotPath:
    head: int
    edges: tuple[Edge, ...]
    closed: bool  # whether the last edge returns to the head


def returns_from(call: Edge, edge: Edge) -> bool:
    return 0 < edge.target - call.source <= LONGEST_CALL


def hot_path(tables: BranchTables, head: int, *, longest: int = 64, call_depth: int = 4) -> HotPath:
    """Follow the most frequent edge out of each block; of equals, that with the lowest target.

    Inside a call, only a return to that call is followed. The path stays open if it enters an
    inner loop, leaves the head's function, runs out of edges, or passes either limit.
    """
    leaving: defaultdict[int, list[Edge]] = defaultdict(list)
    for edge in tables.edges:
        leaving[edge.block_start].append(edge)

    path: list[Edge] = []
    calls: list[int] = []  # the open calls, as positions in the path
    start = visit = (head, tuple(calls))
    visited = set()
    while visit not in visited and len(path) < longest:
        visited.add(visit)
        choices = [
            edge
            for edge in leaving[visit[0]]
            if edge.kind != Kind.RETURN or not calls or returns_from(path[calls[-1]], edge)
        ]
        if not choices:
            return HotPath(head, tuple(path), closed=False)
        edge = max(choices, key=lambda edge: (edge.count, -edge.target))
        path.append(edge)
        if edge.kind == Kind.CALL and len(calls) < call_depth:
            calls.append(len(path) - 1)
        elif edge.kind == Kind.RETURN and calls:
            calls.pop()
        elif edge.kind != Kind.BRANCH:
            return HotPath(head, tuple(path), closed=False)
        visit = (edge.target, tuple(calls))
    return HotPath(head, tuple(path), closed=visit == start)
