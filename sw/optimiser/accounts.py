"""Whether a patched region is earning its keep."""

from dataclasses import dataclass
from typing import NamedTuple

from systemorph.sw.optimiser.records import RegionRecord

REVIEW_CYCLES = 20_000
_MOST_CREDIT = 10_000  # cycles that past gains count for
_MOST_DEBT = 1_500


class Period(NamedTuple):
    """The time between two reviews, and what the region did in it."""

    elapsed: int
    cycles: int
    loading: int
    entries: int
    saved: int


@dataclass
class Account:
    record: RegionRecord
    reviewed: Period  # totals at the last review
    saved: int
    balance: int = 0

    @classmethod
    def open(cls, record: RegionRecord, now: int) -> "Account":
        return cls(record, _totals(record, now), record.cycles_saved)

    def settle(self) -> None:
        self.balance = min(_MOST_CREDIT, self.balance + self.record.cycles_saved - self.saved)
        self.saved = self.record.cycles_saved

    @property
    def losing(self) -> bool:
        return self.balance < -_MOST_DEBT

    @property
    def due(self) -> bool:
        return self.record.cycles - self.reviewed.cycles >= REVIEW_CYCLES

    def close_period(self, now: int) -> Period:
        before, self.reviewed = self.reviewed, _totals(self.record, now)
        return Period(*(new - old for new, old in zip(self.reviewed, before, strict=True)))


def _totals(record: RegionRecord, now: int) -> Period:
    loading = record.configuration_cycles
    return Period(now, record.cycles, loading, record.entries, record.cycles_saved)
