"""Running from an image, with no profiler and no synthesis.

All patches are there from reset. What a region assumes of memory is checked at its first entry,
and again after any write to it, since start-up code and the input decide what memory holds.
"""

from dataclasses import dataclass, replace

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

_COUNTERS_REVIEWED = 2  # of each context: its clocks, and the cycles that they replaced


@dataclass(eq=False, kw_only=True)
class LoadedRegion(Resident):
    stored: ImageRegion
    checked: bool = False  # memory was as it assumes, and has been watched since
    filled: bool = False  # its tables are in the RAM elements too
    balance: Balance | None = None  # from its first entry, so that setting it up is not a debt
    retry_at: int | None = None  # while its patches are out


class Loader:
    """Call `load` at reset, `act` every quantum, and `trapped` at each trap."""

    next_event = None

    def __init__(self, image: Image, array: ArrayPort, guest: GuestPort, policy: Policy) -> None:
        self._array = array
        self._guest = guest
        self._policy = policy
        self.accounts = Accounts(guest, array)
        self._guards: Guards[LoadedRegion] = Guards(guest, array, self.accounts)
        self._regions = [LoadedRegion(stored=r, record=self._record(r)) for r in image.regions]
        self._entries = {at: region for region in self._regions for at in region.stored.patches}
        self._entered: dict[LoadedRegion, None] = {}  # since the last review

    @property
    def patched(self) -> list[RegionRecord]:
        return [region.record for region in self._regions if region.retry_at is None]

    async def load(self) -> None:
        """Each word of a region is read and written, and each instruction of its stubs written."""
        for region in self._regions:
            stored = region.stored
            for number, words in stored.contexts.items():
                self._array.store_context(number, words)
            stubs = map(self._guest.program.isa.assemble_stub, stored.patches.values())
            cycles = 2 * transfers(len(encode_region(stored))) + sum(map(len, stubs))
            self.accounts.charge(region, cycles)
            self._patch(region)
            region.record.found_at = region.record.patched_at = self._guest.cycles
            await self.accounts.read_contexts(region, stored.contexts)
        self.accounts.ledger.image_cycles = self.accounts.ledger.overhead_cycles

    def trapped(self, location: Location) -> LoadedRegion | None:
        """The region to enter, unless memory is not as it assumes."""
        for overwritten in self._guards.overwritten():
            self._release(overwritten)
        region = self._entries.get(location)
        return region if region and (region.checked or self._check(region)) else None

    async def enter(self, region: LoadedRegion, deadline: int) -> None:
        if not region.filled:
            await self._fill_tables(region)
        region.balance = region.balance or Balance(region.record.cycles_saved)
        self._entered[region] = None
        await self._guards.enter(region, deadline)

    async def act(self) -> None:
        """This input may not be like the one that the image was made from."""
        for region in self._entered:
            self.accounts.charge(region, _COUNTERS_REVIEWED * len(region.stored.contexts))
            losing = region.balance and region.balance.is_losing(region.record.cycles_saved)
            if losing and not self._policy.patch_all:
                self._withdraw(region, Reason.SLOWER)
        self._entered.clear()
        for region in self._regions:
            if region.retry_at is not None and region.retry_at <= self._guest.cycles:
                self._patch(region)

    async def finish(self) -> list[RegionRecord]:
        for region in self._regions:
            await self.accounts.read_contexts(region, region.stored.contexts)
        return [region.record for region in self._regions]

    def _patch(self, region: LoadedRegion) -> None:
        for location, stub in region.stored.patches.items():
            self._guest.set_patch(location, stub)
        self.accounts.charge(region, len(region.stored.patches))
        region.retry_at = None
        region.record.reason, region.record.ended_at = Reason.RUNNING, None

    def _withdraw(self, region: LoadedRegion, reason: Reason) -> None:
        for location in region.stored.patches:
            self._guest.set_patch(location, None)
        self.accounts.charge(region, len(region.stored.patches))
        self._release(region)
        region.balance, region.retry_at = None, BACKOFF * self._guest.cycles
        region.record.reason, region.record.ended_at = reason, self._guest.cycles

    def _release(self, region: LoadedRegion) -> None:
        self._guards.release(region)
        region.checked = region.filled = False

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
            self._withdraw(region, Reason.CHANGED)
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
            contexts=[replace(each) for each in stored.figures],
        )
