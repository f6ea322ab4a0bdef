"""Sharing the words of the RAM elements among the tables of all patched regions."""

from collections import defaultdict
from collections.abc import Hashable

from systemorph.sw.synthesis.errors import UnmappableError
from systemorph.sw.synthesis.graph.nodes import Table


class RamSpace:
    def __init__(self, words: int) -> None:
        self._words = words
        self._held: dict[int, dict[tuple[Hashable, Table], int]] = defaultdict(dict)

    def place(self, owner: Hashable, element: int, table: Table) -> int:
        held = self._held[element]
        if (owner, table) not in held:
            base = 0
            for (_, other), start in sorted(held.items(), key=lambda entry: entry[1]):
                if base + table.entries <= start:
                    break
                base = start + other.entries
            if base + table.entries > self._words:
                raise UnmappableError("the RAM elements are full")
            held[owner, table] = base
        return held[owner, table]

    def tables(self, owner: Hashable) -> list[tuple[int, int, Table]]:
        """Element, base and table."""
        return [
            (element, base, table)
            for element, held in self._held.items()
            for (holder, table), base in held.items()
            if holder == owner
        ]

    def release(self, owner: Hashable) -> None:
        for element, _, table in self.tables(owner):
            del self._held[element][owner, table]
