"""Where the cycles go: in the whole run, and in each region."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from systemorph.rtl.dna_fabric.registers import Cause, Spent
from systemorph.rtl.dna_fabric.words import WORD_BYTES
from systemorph.sw.isa.ir import MASK, signed
from systemorph.sw.isa.location import Location
from systemorph.sw.optimiser.records import ContextRecord, Ledger
from systemorph.sw.optimiser.region import Region, Resident
from systemorph.sw.optimiser.system import ArrayPort, GuestPort, StubRun, transfers
from systemorph.sw.synthesis.planning.feedback import Activity

# The spans of two running means: a longer one is steadier, and slower to follow a new phase.
_CROWDING_ENTRIES = 64
_DAP_SHARE_CYCLES = 80_000

_MOST_CREDIT = 10_000  # cycles that past gains count for; more outlasts a bad phase, at a cost
_MOST_DEBT = 1_500  # cycles; more forgives a slow start, and loses more on a bad patch

_SAVINGS_COUNTERS, _TOTALS = 2, 3  # of a context, that `ArrayPort`'s two readings take


@dataclass
class Balance:
    """A region's recent gains and losses."""

    saved: int  # in all, as last seen
    credit: int = 0

    @property
    def is_full(self) -> bool:
        return self.credit == _MOST_CREDIT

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

    @property
    def dap_cycles(self) -> int:
        return self._guest.cycles - self.ledger.dna_cycles - self.ledger.overhead_cycles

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
        if region:
            region.record.fill_clocks += loading

    def charge_fill(self, region: Resident, entries: int, clocks: int) -> None:
        """Each entry is read, and written as a word of the list that the array is told to load."""
        self.charge(region, overhead=entries * (1 + transfers(WORD_BYTES)) + 1, loading=clocks)

    def book_run(self, region: Resident, run: StubRun) -> None:
        self._book(region, run.stub_cycles, run.clocks, run.loading)
        self.ledger.dna_instructions += run.instructions
        record = region.record
        record.entries += 1
        region.stub_cycles += run.stub_cycles
        record.replays += run.replay
        record.late_clocks += run.late_clocks
        record.instructions += run.instructions
        record.configuration_cycles += run.loading
        record.cycles_saved += run.replaced
        region.last_entered = self._guest.cycles
        self.crowding += (bool(run.loading) - self.crowding) / _CROWDING_ENTRIES

    async def read_savings(self, region: Region) -> int:
        """What its contexts' counters say that it has saved since the last call, stubs aside."""
        self.charge(region, _SAVINGS_COUNTERS * len(region.contexts))
        now = await self._array.read_savings(region.contexts.values())
        before, region.savings = now if region.savings is None else region.savings, now
        return signed(now - before & MASK)

    async def read_counters(self, region: Region, *, to_report: bool) -> dict[Location, Activity]:
        """Only of the causes that its contexts have. A reading for the report alone is free."""
        found = {}
        for (head, context), record in zip(
            region.contexts.items(), region.record.contexts, strict=True
        ):
            causes = [*range(len(region.plan.mappings[head].flow.probes)), *Cause]
            found[head] = await self._read_context(region, context, record, causes)
            if not to_report:
                self.charge(region, _TOTALS + len(causes))
        return found

    async def read_contexts(self, region: Resident, contexts: Iterable[int]) -> None:
        """For the report alone."""
        for context, record in zip(contexts, region.record.contexts, strict=True):
            await self._read_context(region, context, record, [])

    async def _read_context(
        self, region: Resident, context: int, record: ContextRecord, causes: list[int]
    ) -> Activity:
        """What its counters have gained since the last call."""
        conflict, now = await self._array.read_counters(context, causes)
        now = await self._array.read_spent(context) + now
        before, region.counters[context] = region.counters.get(context, now), now
        # A last reading asks for no causes, so it may be shorter than the one before.
        gains = [new - old & MASK for new, old in zip(now, before[: len(now)], strict=True)]
        clocks, commits, *leaves = gains[len(Spent) :]
        record.spent += Counter(dict(zip(Spent, gains, strict=False)))
        record.number = context
        record.cycles += clocks
        record.iterations += commits
        return Activity(commits, +Counter(dict(zip(causes, leaves, strict=True))), conflict)

    def _book(self, region: Resident | None, overhead: int, clocks: int, loading: int) -> None:
        self.ledger.overhead_cycles += overhead
        self.ledger.dna_cycles += clocks
        self.ledger.configuration_cycles += loading
        if region:
            region.record.cycles += overhead + clocks
            region.record.cycles_saved -= overhead + clocks
