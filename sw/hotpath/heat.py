"""How much of the processor's time each loop takes, from the branch tables alone."""

from collections.abc import Iterable

from systemorph.sw.hotpath.path import hot_path
from systemorph.sw.hotpath.tables import BranchTables, Edge

_LONGEST_BLOCK = 4096  # bytes; more means that the block's start was not seen


def instructions(edge: Edge) -> int:
    span = edge.source - edge.block_start
    return 1 + span // (2 if edge.source & 1 else 4) if 0 <= span < _LONGEST_BLOCK else 1


def shares(tables: BranchTables, heads: Iterable[int]) -> dict[int, float]:
    """Each head's back edges times the length of its hot path, over all instructions counted."""
    total = sum(edge.count * instructions(edge) for edge in tables.edges) or 1
    return {
        head: min(
            1.0,
            tables.heads.get(head, 0)
            * sum(map(instructions, hot_path(tables, head).edges))
            / total,
        )
        for head in heads
    }
