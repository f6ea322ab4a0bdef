"""Putting regions into the running guest, finding them room, and taking them out again."""

from functools import partial

from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.rtl.dna_fabric.words import WORD_BYTES
from systemorph.sw.isa.location import Location
from systemorph.sw.optimiser.accounts import Accounts
from systemorph.sw.optimiser.guards import Guards
from systemorph.sw.optimiser.records import Reason
from systemorph.sw.optimiser.region import Region
from systemorph.sw.optimiser.system import PATCHES, ArrayPort, GuestPort, transfers
from systemorph.sw.ranges import merge_ranges
from systemorph.sw.synthesis.errors import UnmappableError
from systemorph.sw.synthesis.image.configuration import context_words, relied_on, table_words
from systemorph.sw.synthesis.image.pool_space import fullness, pool_use
from systemorph.sw.synthesis.image.ram_space import RamSpace, table_uses
from systemorph.sw.synthesis.image.stub import stub_for


class Patcher:
    """A region is watched from the start of its synthesis, since that is when its code is read."""

    def __init__(
        self, guest: GuestPort, array: ArrayPort, accounts: Accounts, geometry: Geometry
    ) -> None:
        self._guest = guest
        self._array = array
        self._accounts = accounts
        self._geometry = geometry
        self._free_contexts = list(range(min(geometry.contexts, PATCHES)))
        self._unread: dict[Region, list[int]] = {}  # the contexts of regions just removed
        self._pooled: list[Region] = []  # in a resident array
        self._ram_space = RamSpace(geometry.ram_words)
        self.guards: Guards[Region] = Guards(guest, array, accounts)
        self.entries: dict[Location, Region] = {}
        self.installed: list[Region] = []  # with those that have been removed since

    @property
    def regions(self) -> list[Region]:
        return list(dict.fromkeys(self.entries.values()))

    @property
    def code(self) -> dict[Location, Region]:
        return {at: region for region in self.regions for at in region.plan.code}

    def watch(self, region: Region) -> None:
        mappings = region.plan.mappings.values()
        spans = merge_ranges(span for each in mappings for span in relied_on(each))
        region.memory = {start: self._read(start, end) for start, end in spans}
        self.guards.watch(region, spans)

    def has_changed(self, region: Region) -> bool:
        """Whether memory is no longer as it was when the region was made."""
        spans = region.memory.items()
        self._accounts.charge(region, sum(transfers(len(content)) for _, content in spans))
        return any(self._guest.read(start, len(content)) != content for start, content in spans)

    async def install(self, region: Region) -> None:
        """Raises UnmappableError if the array has no room for it."""
        plan = region.plan
        await self._configure(region)
        await self.read_removed()
        await self._accounts.read_counters(region, to_report=False)
        await self._accounts.read_savings(region)

        # A region gives way to one that holds all of its loops. Others keep their own entries.
        heads = dict.fromkeys(plan.entries)
        for old in self.regions:
            owned = set(self._entries_of(old))
            if plan.head in owned or owned <= set(plan.mappings):
                heads |= dict.fromkeys(sorted(owned & set(plan.mappings)))
                self.remove(old, Reason.SUPERSEDED, region.record.head)
        region.heads = [head for head in heads if head not in self.entries]
        self.installed.append(region)
        for head in region.heads:
            self.entries[head] = region
            stub = stub_for(head, plan.mappings, region.contexts[head])
            self._guest.set_patch(head, stub)
            self._accounts.charge(region, len(self._guest.program.isa.assemble_stub(stub)) + 1)
        region.record.reason = Reason.RUNNING
        region.record.patched_at = region.last_entered = self._guest.cycles

    def remove(self, region: Region, reason: Reason, detail: int | str | None = None) -> None:
        """Also for a region that was never installed."""
        for head in self._entries_of(region):
            del self.entries[head]
            self._guest.set_patch(head, None)
            self._accounts.charge(region, 1)
        self.guards.release(region)
        self._free_contexts += region.contexts.values()
        self._ram_space.release(region)
        region.record.reason, region.record.detail = reason, detail
        if region.record.patched_at is not None:
            region.record.ended_at = self._guest.cycles
            self._unread[region] = list(region.contexts.values())
        region.contexts = {}

    async def read_removed(self) -> None:
        """Their last counts, for the report, before another region runs in their contexts."""
        while self._unread:
            await self._accounts.read_contexts(*self._unread.popitem())

    def _read(self, start: int, end: int) -> bytes:
        content = self._guest.read(start, end - start)
        assert content is not None  # synthesis has read it
        return content

    def _entries_of(self, region: Region) -> list[Location]:
        return [head for head, owner in self.entries.items() if owner is region]

    def _evict_tables_for(self, region: Region) -> None:
        """Only from regions that have idled since its synthesis began, and only if that helps."""
        space, uses = self._ram_space, table_uses(region.plan.mappings.values())
        idle = [old for old in self.regions if old.last_entered <= region.record.found_at]
        if space.fits(uses) or not space.fits(uses, without=idle):
            return
        for old in sorted(idle, key=lambda old: -old.last_entered):
            if space.fits(uses, without=set(idle) - {old}):
                idle.remove(old)
        for old in idle:
            self.remove(old, Reason.TABLES_EVICTED)

    def _fits_pools(self, regions: list[Region]) -> bool:
        mappings = (each for region in regions for each in region.plan.mappings.values())
        return not self._geometry.resident or fullness(pool_use(mappings), self._geometry) <= 1

    async def _store_contexts(self, region: Region) -> None:
        for number, words in zip(region.contexts.values(), region.words, strict=True):
            self._array.store_context(number, words)
        await self._array.empty_banks()  # a bank may hold a context's last user
        self._accounts.charge(region, overhead=1)

    async def _fill_pools(self, region: Region) -> None:
        """A removed region's words stay in the pools until those are full, and are filled anew."""
        self._pooled.append(region)
        loading = [region]
        if not self._fits_pools(self._pooled):
            await self._array.empty_banks()
            self._pooled = loading = [*self.regions, region]
        for words in (words for each in loading for words in each.words):
            self._accounts.charge(region, overhead=1, loading=await self._array.fill_tables(words))

    async def _configure(self, region: Region) -> None:
        mappings = region.plan.mappings
        if len(mappings) > self._geometry.contexts:
            raise UnmappableError("it has more contexts than the sequencer can name")
        if not self._fits_pools([region]):
            raise UnmappableError("it has more words than the array's pools")
        while len(self._free_contexts) < len(mappings) or not self._fits_pools(
            [region, *self.regions]
        ):
            self.remove(min(self.regions, key=lambda other: other.last_entered), Reason.EVICTED)
        self._evict_tables_for(region)
        region.contexts = {head: self._free_contexts.pop(0) for head in mappings}
        table_base = partial(self._ram_space.place, region)
        region.words = [
            context_words(each, region.contexts, table_base) for each in mappings.values()
        ]
        self._accounts.charge(region, transfers(sum(map(len, region.words)) * WORD_BYTES))
        await (self._fill_pools if self._geometry.resident else self._store_contexts)(region)
        for element, base, table in self._ram_space.tables(region):
            content = self._read(table.address, table.end)
            clocks = await self._array.fill_tables(table_words(element, base, table, content))
            self._accounts.charge_fill(region, table.entries, clocks)
