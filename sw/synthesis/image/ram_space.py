"""Sharing the words of the RAM elements among the tables of all patched regions."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable

from systemorph.sw.synthesis.errors import UnmappableError
from systemorph.sw.synthesis.graph.nodes import Table
from systemorph.sw.synthesis.mapping.mapper import Mapping
from systemorph.sw.synthesis.mapping.work import Lookup

TableUse = tuple[int, Table]  # a RAM element's index, and a table that it must hold


def table_uses(mappings: Iterable[Mapping]) -> list[TableUse]:
    uses = (
        (site.index, slot.task.work.table)
        for mapping in mappings
        for site, slots in mapping.slots.items()
        for slot in slots.values()
        if slot.task and isinstance(slot.task.work, Lookup)
    )
    return list(dict.fromkeys(uses))


class RamSpace:
    """An element holds one copy of a table, until the last of its owners has released it."""

    def __init__(self, words: int) -> None:
        self._words = words
        self._bases: dict[TableUse, int] = {}
        self._owners: dict[TableUse, set[Hashable]] = defaultdict(set)

    def place(self, owner: Hashable, element: int, table: Table) -> int:
        use = element, table
        if not self._add(use, self._bases):
            raise UnmappableError("the RAM elements are full")
        self._owners[use].add(owner)
        return self._bases[use]

    def fits(self, uses: Iterable[TableUse], without: Collection[Hashable] = ()) -> bool:
        """Whether they could be placed, were some owners to release theirs."""
        kept = {use: at for use, at in self._bases.items() if self._owners[use].difference(without)}
        return all(self._add(use, kept) for use in uses)

    def tables(self, owner: Hashable) -> list[tuple[int, int, Table]]:
        """Element, base and table."""
        return [
            (use[0], at, use[1]) for use, at in self._bases.items() if owner in self._owners[use]
        ]

    def release(self, owner: Hashable) -> None:
        for use, owners in list(self._owners.items()):
            owners.discard(owner)
            if not owners:
                del self._owners[use], self._bases[use]

    def _add(self, use: TableUse, bases: dict[TableUse, int]) -> bool:
        """Into the first gap that is wide enough."""
        if use not in bases:
            (element, table), base = use, 0
            for start, other in sorted((at, t) for (e, t), at in bases.items() if e == element):
                if base + table.entries <= start:
                    break
                base = start + other.entries
            if base + table.entries > self._words:
                return False
            bases[use] = base
        return True
