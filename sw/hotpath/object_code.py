"""The hot path from the plain branch table and the object code: Yoshida 4.4, method 1."""

from collections import Counter, defaultdict

from systemorph.sw.hotpath.path import HotPath, follow_heaviest
from systemorph.sw.hotpath.tables import BranchTables, Edge, Kind
from systemorph.sw.isa.ir import Cond, Flow
from systemorph.sw.isa.location import Location
from systemorph.sw.toolchain.elf import Program


class ObjectCodeWalker:
    """The plain table, of BIA, BTA and count, is the extended one summed over its BSA."""

    def __init__(self, tables: BranchTables, program: Program) -> None:
        self._program = program
        self._plain: defaultdict[int, Counter[tuple[int, Kind]]] = defaultdict(Counter)
        for edge in tables.edges:
            self._plain[edge.source][edge.target, edge.kind] += edge.count

    def hot_path(self, head: int) -> HotPath:
        return follow_heaviest(self._leaving, head)

    def _leaving(self, block: int) -> list[Edge]:
        program, start = self._program, Location(block)
        at = start if start.state else program.locate(start.address)  # a trace may omit the state
        while instruction := program.isa.fetch(at, program.read):
            source, at = block + at.address - start.address, instruction.following
            if instruction.flow is Flow.NEXT:
                continue
            if source in self._plain:
                rows = self._plain[source].items()
                return [Edge(block, source, target, kind, n) for (target, kind), n in rows]
            # A trace may list only taken branches, so a conditional one with no row falls through.
            if instruction.cond is Cond.AL:
                break
        return []
