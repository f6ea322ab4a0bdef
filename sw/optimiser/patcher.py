"""Putting regions into the running guest, guarding what they assume, and taking them out again."""

from functools import partial

from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.rtl.dna_fabric.registers import FENCES, WINDOWS
from systemorph.sw.isa.instruction_set import Stub
from systemorph.sw.isa.location import Location
from systemorph.sw.optimiser.accounts import Accounts
from systemorph.sw.optimiser.records import Reason
from systemorph.sw.optimiser.region import Region
from systemorph.sw.optimiser.system import ArrayPort, GuestPort
from systemorph.sw.ranges import Range, merge_ranges
from systemorph.sw.synthesis.errors import UnmappableError
from systemorph.sw.synthesis.image.configuration import context_words, table_words
from systemorph.sw.synthesis.image.ram_space import RamSpace
from systemorph.sw.synthesis.image.stub import transferred_registers


class Patcher:
    """A region is watched from the start of its synthesis, since that is when its code is read."""

    def __init__(
        self, guest: GuestPort, array: ArrayPort, accounts: Accounts, geometry: Geometry
    ) -> None:
        self._guest = guest
        self._array = array
        self._accounts = accounts
        self._geometry = geometry
        self._free_contexts = list(range(geometry.contexts))
        self._ram_space = RamSpace(geometry.ram_words)
        self._watches: dict[Region, dict[int, Range]] = {}  # by handle
        self._fences: list[Range] | None = None
        self._fences_stale = True
        self.entries: dict[Location, Region] = {}

    @property
    def regions(self) -> list[Region]:
        return list(dict.fromkeys(self.entries.values()))

    @property
    def code(self) -> dict[Location, Region]:
        return {at: region for region in self.regions for at in region.plan.code}

    def watch(self, region: Region) -> None:
        ranges = []
        for mapping in region.plan.mappings.values():
            code = [step.instruction for step in mapping.body.steps]
            ranges += [(i.address, i.address + i.size) for i in code] + mapping.flow.folded
        self._watches[region] = {self._guest.watch(*span): span for span in merge_ranges(ranges)}
        self._fences_stale = True

    def overwritten(self) -> list[Region]:
        triggered = self._guest.triggered_watches
        return (
            [r for r, own in self._watches.items() if own.keys() & triggered] if triggered else []
        )

    async def install(self, region: Region) -> None:
        """Raises UnmappableError if the array has no room for it."""
        plan = region.plan
        await self._configure(region)
        await self._accounts.read_counters(region)

        # A region gives way to one that holds all of its loops. Others keep their own entries.
        heads = dict.fromkeys(plan.entries)
        for old in self.regions:
            owned = set(self._entries_of(old))
            if plan.head in owned or owned <= set(plan.mappings):
                heads |= dict.fromkeys(sorted(owned & set(plan.mappings)))
                await self._accounts.read_counters(old)
                self.remove(old, Reason.SUPERSEDED, region.record.head)
        for head in [head for head in heads if head not in self.entries]:
            sent, taken = transferred_registers(head, plan.mappings)
            self.entries[head] = region
            self._guest.set_patch(head, Stub(sent, region.contexts[head], taken))
        region.record.reason = Reason.RUNNING
        region.record.patched_at = region.last_entered = self._guest.cycles

    def remove(self, region: Region, reason: Reason, detail: int | str | None = None) -> None:
        """Also for a region that was never installed."""
        for head in self._entries_of(region):
            del self.entries[head]
            self._guest.set_patch(head, None)
        for handle in self._watches.pop(region, ()):
            self._guest.unwatch(handle)
        self._free_contexts += region.contexts.values()
        self._ram_space.release(region)
        self._fences_stale = True
        region.contexts = {}
        region.record.reason, region.record.detail = reason, detail
        if region.record.patched_at is not None:
            region.record.ended_at = self._guest.cycles

    async def enter(self, region: Region, deadline: int) -> None:
        """Run the region at whose patch the guest stands."""
        if self._fences_stale:
            await self._set_fences(region)
        self._accounts.book_run(region, await self._guest.run_stub(deadline))

    def _entries_of(self, region: Region) -> list[Location]:
        return [head for head, owner in self.entries.items() if owner is region]

    async def _configure(self, region: Region) -> None:
        mappings = region.plan.mappings
        if len(mappings) > self._geometry.contexts:
            raise UnmappableError("it has more contexts than the sequencer can name")
        while len(self._free_contexts) < len(mappings):
            self.remove(min(self.regions, key=lambda other: other.last_entered), Reason.EVICTED)
        region.contexts = {head: self._free_contexts.pop(0) for head in mappings}
        table_base = partial(self._ram_space.place, region)
        for head, mapping in mappings.items():
            words = context_words(mapping, region.contexts, table_base)
            self._array.store_context(region.contexts[head], words)

        await self._array.empty_banks()  # a bank may hold a context's last user
        self._accounts.charge(region, overhead=1)
        for element, base, table in self._ram_space.tables(region):
            content = self._guest.read(table.address, table.end - table.address)
            assert content is not None
            clocks = await self._array.fill_tables(table_words(element, base, table, content))
            self._accounts.charge(region, overhead=1, loading=clocks)

    async def _set_fences(self, payer: Region) -> None:
        """Keep the array's stores off the read-only segments, and all that is watched."""
        self._fences_stale = False
        fences = merge_ranges(
            [(s.address, s.end) for s in self._guest.program.segments if not s.writable]
            + [span for watches in self._watches.values() for span in watches.values()]
        )
        while len(fences) > FENCES:
            nearest = min(range(1, len(fences)), key=lambda i: fences[i][0] - fences[i - 1][1])
            fences[nearest - 1 : nearest + 1] = [(fences[nearest - 1][0], fences[nearest][1])]
        if fences != self._fences:
            self._fences = fences
            windows = sorted(self._guest.ram, key=lambda span: span[0] - span[1])[:WINDOWS]
            self._accounts.charge(payer, await self._array.set_ranges(windows, fences))
