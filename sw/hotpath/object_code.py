"""The hot path from the plain branch table and the object code: Yoshida 4.4, method 1."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from systemorph.sw.hotpath.path import HotPath, follow_heaviest
from systemorph.sw.hotpath.tables import BranchTables, Edge, Kind
from systemorph.sw.isa.decode import decode
from systemorph.sw.isa.ir import Cond, Flow, Instruction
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
        for instruction in self._code_from(block):
            if instruction.flow is Flow.NEXT:
                continue
            source = instruction.address | block & 1
            if source in self._plain:
                rows = self._plain[source].items()
                return [Edge(block, source, target, kind, n) for (target, kind), n in rows]
            # A trace may list only taken branches, so a conditional one with no row falls through.
            if instruction.cond is Cond.AL:
                break
        return []

    def _code_from(self, block: int) -> Iterator[Instruction]:
        start = block & ~1
        thumb = bool(block & 1) or self._program.content_at(start) == "thumb"
        size = 2 if thumb else 4
        for segment in self._program.segments:
            if segment.address <= start < segment.end:
                for offset in range(start - segment.address, len(segment.data) - size + 1, size):
                    encoding = int.from_bytes(segment.data[offset : offset + size], "little")
                    yield decode(segment.address + offset, encoding, thumb)
