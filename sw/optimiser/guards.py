"""Guarding the memory that regions rely on: watches catch the DAP's stores, fences the array's."""

from collections.abc import Iterable
from typing import Generic, TypeVar

from systemorph.rtl.dna_fabric.registers import FENCES, WINDOWS
from systemorph.sw.optimiser.accounts import Accounts
from systemorph.sw.optimiser.region import Resident
from systemorph.sw.optimiser.system import ArrayPort, GuestPort
from systemorph.sw.ranges import Range, fewest_ranges, merge_ranges

_Region = TypeVar("_Region", bound=Resident)


class Guards(Generic[_Region]):
    def __init__(self, guest: GuestPort, array: ArrayPort, accounts: Accounts) -> None:
        self._guest = guest
        self._array = array
        self._accounts = accounts
        self._watches: dict[_Region, dict[int, Range]] = {}  # by handle
        self._fences: list[Range] | None = None
        self._fences_stale = True

    def watch(self, region: _Region, ranges: Iterable[Range]) -> None:
        self._watches[region] = {self._guest.watch(*span): span for span in merge_ranges(ranges)}
        self._fences_stale = True

    def release(self, region: _Region) -> None:
        for handle in self._watches.pop(region, ()):
            self._guest.unwatch(handle)
        self._fences_stale = True

    def overwritten(self) -> list[_Region]:
        triggered = self._guest.triggered_watches
        return (
            [r for r, own in self._watches.items() if own.keys() & triggered] if triggered else []
        )

    async def enter(self, region: _Region, deadline: int) -> None:
        """Run the region at whose patch the guest stands."""
        if self._fences_stale:
            await self._set_fences(region)
        self._accounts.book_run(region, await self._guest.run_stub(deadline))

    async def _set_fences(self, payer: _Region) -> None:
        """Keep the array's stores off the read-only segments, and all that is watched."""
        self._fences_stale = False
        fences = fewest_ranges(
            [(s.address, s.end) for s in self._guest.program.segments if not s.writable]
            + [span for watches in self._watches.values() for span in watches.values()],
            FENCES,
        )
        if fences != self._fences:
            self._fences = fences
            windows = sorted(self._guest.ram, key=lambda span: span[0] - span[1])[:WINDOWS]
            self._accounts.charge(payer, await self._array.set_ranges(windows, fences))
