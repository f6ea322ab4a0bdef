"""Guarding the memory that regions rely on: watches catch the DAP's stores, fences the array's.

There are few of either, so neighbouring ranges share one, with the gap between them.
"""

from collections.abc import Iterable
from typing import Generic, TypeVar

from systemorph.rtl.dna_fabric.registers import FENCES, WINDOWS
from systemorph.sw.optimiser.accounts import Accounts
from systemorph.sw.optimiser.region import Resident
from systemorph.sw.optimiser.system import WATCHES, ArrayPort, GuestPort
from systemorph.sw.ranges import Range, fewest_ranges, merge_ranges, overlap

_Region = TypeVar("_Region", bound=Resident)
_WATCH_TRANSFERS = 2  # its start and its end


class Guards(Generic[_Region]):
    def __init__(self, guest: GuestPort, array: ArrayPort, accounts: Accounts) -> None:
        self._guest = guest
        self._array = array
        self._accounts = accounts
        self._read_only = [(s.address, s.end) for s in guest.program.segments if not s.writable]
        self._spans: dict[_Region, list[Range]] = {}
        self._watches: dict[Range, int] = {}  # their handles
        self._alarms: dict[_Region, bool] = {}
        self._written_gaps: list[Range] = []  # or at least, in a watch that was written to
        self._fences: list[Range] | None = None
        self._fences_stale = True

    def watch(self, region: _Region, ranges: Iterable[Range]) -> None:
        self._note_alarms()
        self._spans[region] = merge_ranges(ranges)
        self._set_watches(region)

    def release(self, region: _Region) -> None:
        self._note_alarms()
        self._alarms.pop(region, None)
        self._spans.pop(region, None)
        self._set_watches(region)

    def overwritten(self) -> dict[_Region, bool]:
        """The regions under a watch that was written to, and whether all of it was their own."""
        if self._note_alarms():
            self._set_watches(None)
        alarms, self._alarms = self._alarms, {}
        return alarms

    async def enter(self, region: _Region, deadline: int) -> None:
        """Run the region at whose patch the guest stands."""
        if self._fences_stale:
            await self._set_fences(region)
        self._accounts.book_run(region, await self._guest.run_stub(deadline))

    def _note_alarms(self) -> bool:
        """Also takes down each watch that has fired. Returns whether one has."""
        if not (triggered := self._guest.triggered_watches):
            return False
        self._accounts.charge(None, 1)
        for watch in [span for span, handle in self._watches.items() if handle in triggered]:
            self._guest.unwatch(self._watches.pop(watch))
            inside = []
            for region, spans in self._spans.items():
                if own := [span for span in spans if overlap(span, watch)]:
                    self._alarms[region] = self._alarms.get(region, False) or own == [watch]
                    inside += own
            if len(merge_ranges(inside)) > 1:
                self._written_gaps.append(watch)
        del self._written_gaps[:-WATCHES]
        return True

    def _set_watches(self, payer: _Region | None) -> None:
        self._fences_stale = True
        wanted = fewest_ranges(self._all_spans(), WATCHES, self._risk)
        gone = [span for span in self._watches if span not in wanted]
        new = [span for span in wanted if span not in self._watches]
        for span in gone:
            self._guest.unwatch(self._watches.pop(span))
        self._watches |= {span: self._guest.watch(*span) for span in new}
        self._accounts.charge(payer, _WATCH_TRANSFERS * max(len(gone), len(new)))

    def _risk(self, gap: Range) -> int:
        """Of a false alarm from watching it."""
        alarms = sum(overlap(gap, watch) for watch in self._written_gaps)
        is_constant = any(start <= gap[0] and gap[1] <= end for start, end in self._read_only)
        return 2 * alarms + (not is_constant)

    def _all_spans(self) -> list[Range]:
        return [span for spans in self._spans.values() for span in spans]

    async def _set_fences(self, payer: _Region) -> None:
        """Keep the array's stores off the read-only segments, and all that is watched."""
        self._fences_stale = False
        fences = fewest_ranges(self._read_only + self._all_spans(), FENCES)
        if fences != self._fences:
            self._fences = fences
            windows = sorted(self._guest.ram, key=lambda span: span[0] - span[1])[:WINDOWS]
            self._accounts.charge(payer, await self._array.set_ranges(windows, fences))
