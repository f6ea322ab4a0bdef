"""Where the cycles go: in the whole run, and in each region."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from systemorph.sw.isa.location import Location
from systemorph.sw.optimiser.records import Ledger
from systemorph.sw.optimiser.region import Region, Resident
from systemorph.sw.optimiser.system import ArrayPort, GuestPort, StubRun
from systemorph.sw.synthesis.planning.feedback import Activity

# The spans of two running means: a longer one is steadier, and slower to follow a new phase.
_CROWDING_ENTRIES = 64
_DAP_SHARE_CYCLES = 80_000

_MOST_CREDIT = 10_000  # cycles that past gains count for; more outlasts a bad phase, at a cost
_MOST_DEBT = 1_500  # cycles; more forgives a slow start, and loses more on a bad patch


@dataclass
class Balance:
    """A region's recent gains and losses."""

    saved: int  # in all, as last seen
    credit: int = 0

    def is_losing(self, saved: int) -> bool:
        self.credit, self.saved = min(_MOST_CREDIT, self.credit + saved - self.saved), saved
        return self.credit < -_MOST_DEBT


class Accounts:
    def __init__(self, guest: GuestPort, array: ArrayPort) -> None:
        self._guest = guest
        self._array = array
        self._last_update = (0, 0)
        self.ledger = Ledger()
        self.crowding = 0.0  # the share of recent entries that had to load a context
        self.dap_share = 1.0  # of recent cycles

    def update_dap_share(self) -> None:
        now, away = self._guest.cycles, self.ledger.dna_cycles + self.ledger.overhead_cycles
        elapsed, away_since = now - self._last_update[0], away - self._last_update[1]
        self._last_update = now, away
        weight = min(1.0, elapsed / _DAP_SHARE_CYCLES)
        self.dap_share += weight * (1 - away_since / max(elapsed, 1) - self.dap_share)

    def charge(self, region: Resident | None, overhead: int, loading: int = 0) -> None:
        """Make the guest wait for the optimiser's own work."""
        self._guest.stall(overhead + loading)
        self._book(region, overhead, loading, loading)

    def book_run(self, region: Resident, run: StubRun) -> None:
        self._book(region, run.stub_cycles, run.clocks, run.loading)
        self.ledger.dna_instructions += run.instructions
        record = region.record
        record.entries += 1
        record.replays += run.replay
        record.instructions += run.instructions
        record.configuration_cycles += run.loading
        record.cycles_saved += run.replaced
        region.last_entered = self._guest.cycles
        self.crowding += (bool(run.loading) - self.crowding) / _CROWDING_ENTRIES

    async def read_counters(self, region: Region) -> dict[Location, Activity]:
        activities = await self.read_contexts(region, region.contexts.values())
        return dict(zip(region.contexts, activities, strict=True))

    async def read_contexts(self, region: Resident, contexts: Iterable[int]) -> list[Activity]:
        """What each context's counters have gained since the last call."""
        found = []
        for context, record in zip(contexts, region.record.contexts, strict=True):
            conflict, now = await self._array.read_counters(context)
            before, region.counters[context] = region.counters.get(context, now), now
            clocks, commits, *causes = (
                (new - old) % (1 << 32) for new, old in zip(now, before, strict=True)
            )
            record.cycles += clocks
            record.iterations += commits
            found.append(Activity(commits, +Counter(dict(enumerate(causes))), conflict))
        return found

    def _book(self, region: Resident | None, overhead: int, clocks: int, loading: int) -> None:
        self.ledger.overhead_cycles += overhead
        self.ledger.dna_cycles += clocks
        self.ledger.configuration_cycles += loading
        if region:
            region.record.cycles += overhead + clocks
            region.record.cycles_saved -= overhead + clocks
