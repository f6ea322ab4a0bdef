"""How much of the processor's time each loop takes, from the branch tables alone."""

from collections.abc import Iterable

from systemorph.sw.hotpath.path import hot_path
from systemorph.sw.hotpath.tables import BranchTables, Edge
from systemorph.sw.isa.instruction_set import InstructionSet
from systemorph.sw.isa.location import Location

_LONGEST_BLOCK = 4096  # bytes; more means that the block's start was not seen


def shares(
    tables: BranchTables, heads: Iterable[Location], isa: InstructionSet
) -> dict[Location, float]:
    """Each head's back edges times the length of its hot path, over all instructions counted."""

    def instructions(edge: Edge) -> int:
        span, size = edge.source - edge.block_start, isa.state(Location(edge.source)).sizes[-1]
        return 1 + span // size if 0 <= span < _LONGEST_BLOCK else 1

    total = sum(edge.count * instructions(edge) for edge in tables.edges) or 1
    lengths = {head: sum(map(instructions, hot_path(tables, head).edges)) for head in heads}
    return {head: min(1.0, tables.heads.get(head, 0) * n / total) for head, n in lengths.items()}
