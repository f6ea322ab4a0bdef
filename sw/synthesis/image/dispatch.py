"""Placing heads in the dispatch table, by cuckoo hashing."""

from collections.abc import Iterable

from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.rtl.dna_fabric.resident.pools import dispatch_entries
from systemorph.sw.isa.location import Location


def dispatch_ways(heads: Iterable[Location], geometry: Geometry) -> dict[Location, int]:
    """Each head's way. Where there is no room, a later head is left out, never an earlier one."""
    owners: dict[tuple[int, int], Location] = {}

    def place(head: Location, tried: set[tuple[int, int]]) -> bool:
        for entry in enumerate(dispatch_entries(geometry, head)):
            if entry not in tried:
                tried.add(entry)
                if entry not in owners or place(owners[entry], tried):
                    owners[entry] = head
                    return True
        return False

    for head in heads:
        place(head, set())
    return {head: way for (way, _), head in owners.items()}
