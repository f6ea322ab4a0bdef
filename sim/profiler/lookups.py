"""The profiler as the optimiser's port: single entries of its tables, in few bus transfers.

A key's set follows from its address, as in `rtl/profiler/placement.py`. A set fills from its first
way on, and no entry changes its key until the set is full. So until then, each key is read once.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from systemorph.rtl.profiler.config import SPREAD_BITS, ProfilerConfig
from systemorph.rtl.profiler.registers import Register
from systemorph.sim.profiler.driver import ProfilerDriver
from systemorph.sw.hotpath.tables import Edge, Kind

_KEY = (Register.EDGE_START, Register.EDGE_SOURCE, Register.EDGE_TARGET, Register.EDGE_KIND)


class ProfilerLookups(ProfilerDriver):
    """For one run: the tables must not be cleared after the first look-up."""

    def __init__(self, dut: Any, config: ProfilerConfig) -> None:
        super().__init__(dut, config)
        self._keys: dict[int, list[list[int]]] = defaultdict(list)  # by set, and then by way

    async def set_threshold(self, count: int) -> None:
        await self.write(Register.THRESHOLD, count)

    async def events(self) -> int:
        return await self.read(Register.EVENTS)

    async def head_counts(self, heads: Collection[int]) -> dict[int, int]:
        sets, counts, pending = self._config.head_sets, dict.fromkeys(heads, 0), list(heads)
        for way in range(self._config.head_ways):
            entries = [way * sets + _fold(head, sets) for head in pending]
            fields = (Register.HEAD_ADDRESS, Register.HEAD_COUNT)
            rows = await self._fields(Register.HEAD_INDEX, entries, fields)
            found = list(zip(pending, rows, strict=True))
            counts |= {head: count for head, (address, count) in found if address == head}
            pending = [head for head, (address, count) in found if count and address != head]
        return counts

    async def edges_from(self, blocks: Collection[int]) -> list[Edge]:
        total, ways, wanted = self._config.edge_sets, self._config.edge_ways, set(blocks)
        groups = sorted({_fold(block, total >> SPREAD_BITS) for block in blocks})
        sets = [group << SPREAD_BITS | part for group in groups for part in range(1 << SPREAD_BITS)]
        await self._learn_keys(sets)

        known = {
            way * total + each: key
            for each in sets
            for way, key in enumerate(self._keys[each])
            if key[0] in wanted and not self._is_full(each)
        }
        counts = await self._edge_fields(list(known), [Register.EDGE_COUNT])
        rows = [key + count for key, count in zip(known.values(), counts, strict=True)]

        unsure = [way * total + each for each in filter(self._is_full, sets) for way in range(ways)]
        starts = await self._edge_fields(unsure, [Register.EDGE_START])
        own = [entry for entry, (start,) in zip(unsure, starts, strict=True) if start in wanted]
        rows += await self._edge_fields(own, [*_KEY, Register.EDGE_COUNT])
        return [Edge(bsa, bia, bta, Kind(kind), n) for bsa, bia, bta, kind, n in sorted(rows)]

    def _is_full(self, edge_set: int) -> bool:
        return len(self._keys[edge_set]) == self._config.edge_ways

    async def _learn_keys(self, sets: list[int]) -> None:
        total = self._config.edge_sets
        while sets := [each for each in sets if not self._is_full(each)]:
            entries = [len(self._keys[each]) * total + each for each in sets]
            counts = await self._edge_fields(entries, [Register.EDGE_COUNT])
            used = [entry for entry, (count,) in zip(entries, counts, strict=True) if count]
            sets = [entry % total for entry in used]
            for each, key in zip(sets, await self._edge_fields(used, _KEY), strict=True):
                self._keys[each].append(key)

    async def _edge_fields(self, entries: list[int], fields: Sequence[Register]) -> list[list[int]]:
        return await self._fields(Register.EDGE_INDEX, entries, fields)

    async def _fields(
        self, index: Register, entries: list[int], fields: Sequence[Register]
    ) -> list[list[int]]:
        return (await self._select(index, np.array(entries), fields)).tolist() if entries else []


def _fold(address: int, sets: int) -> int:
    folded = 0
    while address:
        address, piece = divmod(address, sets)
        folded ^= piece
    return folded
