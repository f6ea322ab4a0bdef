"""What the optimiser has learnt of the guest, from the profiler and from its own regions.

Every transfer costs the guest a cycle, and the whole tables would take thousands. So a head is
rated by its count and the walker's path, and only the edges near a head are read, to map it.
"""

from collections import deque
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from systemorph.sw.hotpath.branches import BranchProfile
from systemorph.sw.hotpath.heat import Heat, Pass, ProfiledTime, measure_pass
from systemorph.sw.hotpath.tables import BranchTables, Edge
from systemorph.sw.isa.location import Location
from systemorph.sw.optimiser.accounts import Accounts
from systemorph.sw.optimiser.policy import Policy
from systemorph.sw.optimiser.region import Region
from systemorph.sw.optimiser.system import GuestPort, ProfilerPort
from systemorph.sw.synthesis.graph.assumptions import Feedback

# Each of these trades transfers for a fuller or fresher profile.
_MOST_BLOCKS = 400  # that are looked at around one head
_COLD_EDGES = 3  # that are followed in a row; ageing leaves every old edge a count of 1
_RIPE_COUNT = 64  # from which a block's edges are trusted for `_FRESH_CYCLES`
_FRESH_CYCLES = 400_000
_WALK_AGAIN = 2  # a head's path is kept until the run is this many times as long

_ENTRY_CYCLES = 30  # about what a trap, a stub and the pipeline cost code that does not loop


class _Block(NamedTuple):
    edges: list[Edge]
    read_at: int


class Observations:
    def __init__(
        self, profiler: ProfilerPort, guest: GuestPort, accounts: Accounts, policy: Policy
    ) -> None:
        self._profiler = profiler
        self._guest = guest
        self._accounts = accounts
        self._time = ProfiledTime(policy.ageing_period)
        self._passes: dict[Location, Pass] = {}
        self._walked_at: dict[Location, int] = {}
        self._blocks: dict[int, _Block] = {}
        self.branches = BranchProfile()
        self.feedback = Feedback()

    def hot_path(self, head: Location) -> list[Location]:
        return list(map(Location, self._passes[head].route.blocks)) if head in self._passes else []

    async def hot_heads(self) -> list[Location]:
        with self._paying():
            return list(map(Location, await self._profiler.hot_heads()))

    async def set_threshold(self, count: int) -> None:
        with self._paying():
            await self._profiler.set_threshold(count)

    async def heat(self, heads: Collection[Location]) -> dict[Location, Heat]:
        guest, now = self._guest, self._guest.cycles
        with self._paying():
            self._time.update(await self._profiler.events(), self._accounts.dap_cycles)
            counts = await self._profiler.head_counts(heads)
            for head in heads:
                if now >= _WALK_AGAIN * self._walked_at.get(head, 0):
                    route, self._walked_at[head] = await self._profiler.walk(head), now
                    self._passes[head] = measure_pass(route, guest.program.isa, guest.read)

        def share(head: Location) -> float:
            each = self._passes[head]
            cycles = max(0, each.instructions - _ENTRY_CYCLES * each.returns)
            return min(1.0, counts[head] * cycles / max(self._time.cycles, 1))

        return {head: Heat(counts[head], share(head), self._passes[head].route) for head in heads}

    async def read_around(self, head: Location, patched: dict[Location, Region]) -> None:
        """The branches that a region at `head` may come to."""
        done: set[int] = set()
        while blocks := [
            block
            for block in self._near(head, patched)
            if block not in done and (block == head or self._is_stale(block, patched))
        ]:
            await self._read(blocks)
            done.update(blocks)
        self._absorb(done, patched)

    async def read_branches(
        self, sources: Collection[Location], patched: dict[Location, Region]
    ) -> None:
        blocks = [
            start
            for start, block in self._blocks.items()
            if any(edge.source in sources for edge in block.edges)
        ]
        await self._read(blocks)
        self._absorb(blocks, patched)

    def forgo_tables(self, region: Region) -> None:
        heads = self.feedback.no_tables.union(region.plan.mappings)
        self.feedback = replace(self.feedback, no_tables=heads)

    @contextmanager
    def _paying(self) -> Iterator[None]:
        before = self._profiler.transfers
        yield
        self._accounts.charge(None, self._profiler.transfers - before)

    def _near(self, head: Location, patched: dict[Location, Region]) -> Iterable[int]:
        """Blocks, nearest first, as far as the edges read so far lead."""
        cold_edges: dict[int, int] = {head: 0}
        pending, entered = deque(cold_edges), set()
        while pending and len(cold_edges) < _MOST_BLOCKS:
            start = pending.popleft()
            onward: dict[int, int] = {}
            for edge in self._blocks[start].edges if start in self._blocks else ():
                region = patched.get(Location(edge.source))
                onward[edge.target] = 0 if edge.count > 1 or region else cold_edges[start] + 1
                if region and region not in entered:
                    # The profiler sees no branch of the array's, only where the guest resumes.
                    entered.add(region)
                    plan = region.plan
                    onward |= dict.fromkeys([*plan.mappings, *plan.estimate.open_exits], 0)
            for target, cold in onward.items():
                if cold < cold_edges.get(target, _COLD_EDGES + 1):
                    cold_edges[target] = cold
                    pending.append(target)
        return cold_edges

    def _is_stale(self, start: int, patched: Collection[Location]) -> bool:
        if (block := self._blocks.get(start)) is None:
            return True
        if any(edge.source in patched for edge in block.edges):
            return False
        is_ripe = sum(edge.count for edge in block.edges) >= _RIPE_COUNT
        return not is_ripe or self._guest.cycles - block.read_at > _FRESH_CYCLES

    async def _read(self, blocks: list[int]) -> None:
        with self._paying():
            edges = await self._profiler.edges_from(blocks)
        found: dict[int, list[Edge]] = {start: [] for start in blocks}
        for edge in edges:
            found[edge.block_start].append(edge)
        for start, own in found.items():
            if own or start not in self._blocks:  # keep what the table has since lost
                self._blocks[start] = _Block(own, self._guest.cycles)

    def _absorb(self, blocks: Iterable[int], patched: Collection[Location]) -> None:
        """A branch's counts are summed over all the blocks that end in it."""
        sources = {edge.source for start in blocks for edge in self._blocks[start].edges}
        edges = (edge for block in self._blocks.values() for edge in block.edges)
        tables = BranchTables(tuple(edge for edge in edges if edge.source in sources), {})
        self.branches.absorb(tables, patched)
