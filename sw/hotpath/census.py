"""A whole run's branch counts, as basic blocks with how often each ran."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from systemorph.sw.hotpath.branches import BranchProfile
from systemorph.sw.hotpath.flow import DEEPEST_CALLS, Arc, FlowGraph, Point
from systemorph.sw.hotpath.tables import BranchTables, Edge
from systemorph.sw.isa.instruction_set import InstructionSet, Read
from systemorph.sw.isa.ir import Instruction, Op
from systemorph.sw.isa.location import Location

_LONGEST_BLOCK = 16  # instructions; longer ones are cut, so that a body can end within them
_MOST_ACCESSES = 8  # from which a block is cut too
_LONGEST_RUN = 1 << 20  # bytes without a branch; more means that its start was not seen


@dataclass(frozen=True, eq=False)
class Block:
    """Its arcs leave its last instruction. With `computed`, a taken one may go anywhere."""

    instructions: list[Instruction]
    arcs: list[Arc]
    computed: bool

    @cached_property
    def location(self) -> Location:
        return self.instructions[0].location

    @cached_property
    def stores(self) -> int:
        return sum(uop.op is Op.STORE for each in self.instructions for uop in each.uops)

    @cached_property
    def size(self) -> int:
        """In instructions, where a block transfer counts for each of its words."""
        return sum(max(1, each.accesses) for each in self.instructions)


def _with_evictions_made_good(edges: list[Edge]) -> tuple[Edge, ...]:
    """The table holds few of the edges out of one block, as of a return with many callers.

    What a block was left more often than it was entered must have come by such edges.
    """
    surplus: Counter[int] = Counter()
    for edge in edges:
        surplus[edge.block_start] += edge.count
        surplus[edge.target] -= edge.count
    short = {edge for edge in edges if surplus[edge.block_start] < 0 < surplus[edge.target]}
    kept: Counter[int] = Counter()
    for edge in short:
        kept[edge.target] += edge.count
    return tuple(
        replace(edge, count=edge.count + surplus[edge.target] * edge.count // kept[edge.target])
        if edge in short
        else edge
        for edge in edges
    )


class Census:
    def __init__(self, edges: Iterable[Edge], isa: InstructionSet, read: Read) -> None:
        edges, profile = _with_evictions_made_good(list(edges)), BranchProfile()
        profile.absorb(BranchTables(edges, {}), ())
        self.graph = FlowGraph(profile, isa, read)
        self._leaders = {Location(edge.target) for edge in edges}
        self._blocks: dict[Point, Block | None] = {}
        self.back_edges: Counter[Location] = Counter()
        self.runs: Counter[Location] = Counter()  # of each instruction
        stretches: Counter[tuple[int, int]] = Counter()
        for edge in edges:
            stretches[edge.block_start, edge.source] += edge.count
            if edge.backward:
                self.back_edges[Location(edge.target)] += edge.count
        for (first, last), count in stretches.items():
            self._count(Location(first), Location(last), count)

    @cached_property
    def instructions(self) -> int:
        return self.runs.total()

    @cached_property
    def blocks(self) -> dict[Location, Block]:
        """All that ran, and that the array can run."""
        found: dict[Location, Block] = {}
        inside: set[Location] = set()
        for at in sorted(self.runs):
            if at not in inside and (block := self.block(Point(at))):
                found[at] = block
                inside.update(each.location for each in block.instructions)
        return found

    def block(self, point: Point) -> Block | None:
        if point not in self._blocks:
            self._blocks[point] = self._walk(point)
        return self._blocks[point]

    def _count(self, at: Location, last: Location, count: int) -> None:
        while 0 <= last - at < _LONGEST_RUN and (instruction := self.graph.fetch(at)):
            self.runs[at] += count
            if at != last and self.graph.always_jumps(instruction):
                break
            at = instruction.following

    def _walk(self, point: Point) -> Block | None:
        instructions: list[Instruction] = []
        point = point._replace(returns=point.returns[1 - DEEPEST_CALLS :])
        last, accesses = point, 0
        while arcs := self.graph.every_arc(point):
            instruction = self.graph.fetch(point.location)
            assert instruction
            instructions.append(instruction)
            last, point, accesses = point, arcs[0].point, accesses + instruction.accesses
            full = len(instructions) == _LONGEST_BLOCK or accesses >= _MOST_ACCESSES
            if full or any(arc.target for arc in arcs) or point.location in self._leaders:
                break
        if not instructions:
            return None
        return Block(instructions, self.graph.every_arc(last), self.graph.is_computed(last))
