"""Sharing a resident array's pools of configuration words among its contexts."""

from collections import Counter
from collections.abc import Iterable

from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.rtl.dna_fabric.resident.pools import pool_depth
from systemorph.rtl.dna_fabric.words import Unit
from systemorph.sw.synthesis.mapping.mapper import Mapping

Pool = tuple[Unit, int]


def pool_use(mappings: Iterable[Mapping]) -> Counter[Pool]:
    use: Counter[Pool] = Counter()
    for mapping in mappings:
        use[Unit.HEADER, 0] += 1
        for site, slots in mapping.slots.items():
            use[site.unit, site.index] += len(slots)
    return use


def fullness(use: Counter[Pool], geometry: Geometry) -> float:
    """Of the fullest pool. The contexts fit unless it is above 1."""
    return max((words / pool_depth(geometry, *pool) for pool, words in use.items()), default=0)
