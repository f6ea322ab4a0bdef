"""What the optimiser has learnt of the guest, from the profiler and from its own regions."""

from dataclasses import replace

from systemorph.sw.hotpath.branches import BranchProfile
from systemorph.sw.hotpath.tables import BranchTables
from systemorph.sw.isa.location import Location
from systemorph.sw.optimiser.region import Region
from systemorph.sw.optimiser.system import ProfilerPort
from systemorph.sw.synthesis.graph.assumptions import Feedback


class Observations:
    def __init__(self, profiler: ProfilerPort) -> None:
        self._profiler = profiler
        self._read_at = -1
        self.tables = BranchTables((), {})
        self.branches = BranchProfile()
        self.feedback = Feedback()

    async def read_tables(self, now: int, patched: dict[Location, Region]) -> None:
        if self._read_at != now:
            self._read_at = now
            self.tables = await self._profiler.read_tables()
            self.branches.absorb(self.tables, patched)

    def forgo_tables(self, region: Region) -> None:
        heads = self.feedback.no_tables.union(region.plan.mappings)
        self.feedback = replace(self.feedback, no_tables=heads)
