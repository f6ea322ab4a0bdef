"""Running from an image, with no profiler and no synthesis.

All patches are there from reset. What a region assumes of memory is checked at its first entry,
and again after any write to it, since start-up code and the input decide what memory holds.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from systemorph.rtl.dna_fabric.registers import CAUSES, Spent
from systemorph.sw.isa.location import Location
from systemorph.sw.optimiser.accounts import Accounts, Balance
from systemorph.sw.optimiser.chooser import BACKOFF
from systemorph.sw.optimiser.guards import Guards
from systemorph.sw.optimiser.images.file import encode_region
from systemorph.sw.optimiser.images.image import Image, ImageRegion
from systemorph.sw.optimiser.policy import Policy
from systemorph.sw.optimiser.records import Reason, RegionRecord
from systemorph.sw.optimiser.region import Resident
from systemorph.sw.optimiser.system import ArrayPort, GuestPort, transfers
from systemorph.sw.synthesis.image.configuration import table_words
from systemorph.sw.synthesis.image.stub import TRAP_CYCLES
from systemorph.sw.synthesis.planning.feedback import Activity

_COUNTERS_REVIEWED = 2  # of a run: its clocks, and the cycles that they replaced
_TRUSTED_RUNS = (
    8  # of a patch in full credit, one in so many is reviewed; more notices a loss later
)


@dataclass(eq=False, kw_only=True)
class LoadedRegion(Resident):
    stored: ImageRegion
    checked: bool = False  # memory was as it assumes, and has been watched since
    filled: bool = False  # its tables are in the RAM elements too
    upkeep: Balance | None = None  # of all its patches, since it was first checked and filled


@dataclass(eq=False)
class _Patch:
    region: LoadedRegion
    balance: Balance = field(default_factory=lambda: Balance(0))
    runs: int = 0
    retry_at: int | None = None  # while it is out


class Loader:
    """Call `load` at reset, `act` every quantum, and `trapped` at each trap."""

    next_event = None

    def __init__(self, image: Image, array: ArrayPort, guest: GuestPort, policy: Policy) -> None:
        self._array = array
        self._guest = guest
        self._policy = policy
        self._is_resident = image.geometry.resident
        self.accounts = Accounts(guest, array)
        self._guards: Guards[LoadedRegion] = Guards(guest, array, self.accounts)
        self._regions = [LoadedRegion(stored=r, record=self._record(r)) for r in image.regions]
        self._patches = {at: _Patch(each) for each in self._regions for at in each.stored.patches}
        self._withdrawn: list[Location] = []
        self._trapped_at = Location(0)

    @property
    def patched(self) -> list[RegionRecord]:
        return [each.record for each in self._regions if each.record.reason is Reason.RUNNING]

    async def load(self) -> None:
        for region in self._regions:
            stored = region.stored
            await (self._fill_pools if self._is_resident else self._store_contexts)(region)
            stubs = map(self._guest.program.isa.assemble_stub, stored.patches.values())
            self.accounts.charge(region, sum(map(len, stubs)))
            for location in stored.patches:
                self._patch(location)
            region.record.found_at = region.record.patched_at = self._guest.cycles
        self.accounts.ledger.image_cycles = self._guest.cycles

    def trapped(self, location: Location) -> LoadedRegion | None:
        """The region to enter, unless memory is not as it assumes."""
        for overwritten in self._guards.overwritten():
            self._release(overwritten)
        self._trapped_at, patch = location, self._patches.get(location)
        region = patch.region if patch else None
        if region is None or not (region.filled or self._repays_upkeep(region)):
            return None
        return region if region.checked or self._check(region) else None

    async def enter(self, region: LoadedRegion, deadline: int) -> None:
        """Each patch must pay, for this input may not be like the one that it was made from."""
        if not region.filled:
            await self._fill_tables(region)
            region.upkeep = region.upkeep or Balance(region.record.cycles_saved)
        patch, before = self._patches[self._trapped_at], region.record.cycles_saved
        await self._guards.enter(region, deadline)
        patch.runs += 1
        if not (self._policy.patch_all or (patch.balance.is_full and patch.runs % _TRUSTED_RUNS)):
            self.accounts.charge(region, _COUNTERS_REVIEWED)
            if patch.balance.is_losing(patch.balance.saved + region.record.cycles_saved - before):
                self._withdraw([self._trapped_at], Reason.SLOWER)

    async def act(self) -> None:
        for location in self._withdrawn[:]:
            if (self._patches[location].retry_at or 0) <= self._guest.cycles:
                self._withdrawn.remove(location)
                self._patch(location)

    async def finish(self) -> list[RegionRecord]:
        """Nothing has run on the array but the image, so its counters are the image's."""
        for region in self._regions:
            for context, record in zip(region.stored.contexts, region.record.contexts, strict=True):
                conflict, counts = await self._array.read_counters(context, range(CAUSES))
                record.cycles, record.iterations, *leaves = counts
                record.spent = Counter(
                    dict(zip(Spent, await self._array.read_spent(context), strict=True))
                )
                by_cause = +Counter(dict(enumerate(leaves)))
                region.record.activities[context] = Activity(record.iterations, by_cause, conflict)
        return [region.record for region in self._regions]

    async def _store_contexts(self, region: LoadedRegion) -> None:
        """Each word of the region is read and written."""
        for number, words in region.stored.contexts.items():
            self._array.store_context(number, words)
        self.accounts.charge(region, 2 * transfers(len(encode_region(region.stored))))

    async def _fill_pools(self, region: LoadedRegion) -> None:
        """The array reads each context from the image, and the processor only the other lists."""
        for words in region.stored.contexts.values():
            self.accounts.charge(region, 2, loading=await self._array.fill_tables(words))
        rest = replace(region.stored, contexts={}, constants={})
        self.accounts.charge(region, transfers(len(encode_region(rest))))

    def _patch(self, location: Location) -> None:
        patch = self._patches[location]
        region, patch.retry_at = patch.region, None
        self._guest.set_patch(location, region.stored.patches[location])
        self.accounts.charge(region, 1)
        region.record.reason, region.record.ended_at = Reason.RUNNING, None

    def _withdraw(self, locations: Iterable[Location], reason: Reason) -> None:
        """Patches of one region. It ends with the last."""
        for location in locations:
            patch = self._patches[location]
            if patch.retry_at is None:
                self._guest.set_patch(location, None)
                self.accounts.charge(patch.region, 1)
                self._withdrawn.append(location)
                patch.balance, patch.retry_at = Balance(0), BACKOFF * self._guest.cycles
        region = patch.region
        if all(self._patches[at].retry_at is not None for at in region.stored.patches):
            self._release(region)
            region.upkeep = region.upkeep and Balance(region.record.cycles_saved)
            region.record.reason, region.record.ended_at = reason, self._guest.cycles

    def _release(self, region: LoadedRegion) -> None:
        self._guards.release(region)
        region.checked = region.filled = False

    def _repays_upkeep(self, region: LoadedRegion) -> bool:
        """Before it is checked or filled again, which may cost far more than a run saves."""
        if region.upkeep is None or self._policy.patch_all:
            return True
        self.accounts.charge(region, _COUNTERS_REVIEWED * len(region.stored.contexts))
        if is_losing := region.upkeep.is_losing(region.record.cycles_saved):
            self._withdraw(region.stored.patches, Reason.UPKEEP)
        return not is_losing

    def _check(self, region: LoadedRegion) -> bool:
        constants, read = region.stored.constants, self._guest.read
        tables = [(copy.table.address, copy.table.end) for copy in region.stored.tables]
        compared = sum(transfers(len(content)) for content in constants.values())
        self.accounts.charge(region, TRAP_CYCLES + 2 * compared)
        region.checked = all(
            read(address, len(content)) == content for address, content in constants.items()
        ) and all(read(start, end - start) is not None for start, end in tables)
        if region.checked:
            spans = [(address, address + len(content)) for address, content in constants.items()]
            self._guards.watch(region, spans + tables)
        else:
            self._withdraw(region.stored.patches, Reason.CHANGED)
        return region.checked

    async def _fill_tables(self, region: LoadedRegion) -> None:
        """A table that another region has filled is up to date, for that one watches it too."""
        for copy in region.stored.tables:
            holders = [other for other in self._regions if other.filled]
            if any(copy in other.stored.tables for other in holders):
                continue
            for other in holders:
                other.filled = not any(map(copy.displaces, other.stored.tables))
            content = self._guest.read(copy.table.address, copy.table.end - copy.table.address)
            assert content is not None
            clocks = await self._array.fill_tables(table_words(*copy, content))
            self.accounts.charge_fill(region, copy.table.entries, clocks)
        region.filled = True

    def _record(self, stored: ImageRegion) -> RegionRecord:
        program = self._guest.program
        function = program.function_at(stored.head.address)
        return RegionRecord(
            location=stored.head,
            state=program.isa.state(stored.head),
            function=function.name if function else None,
            reason=Reason.RUNNING,
            hot_path=stored.hot_path,
            found_at=0,
            contexts=[
                replace(each.in_program(program), number=number)
                for number, each in zip(stored.contexts, stored.figures, strict=True)
            ],
        )
