"""How a run's visits to each block divide among the contexts that hold it."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from systemorph.sw.isa.location import Location

_SETTLED = 0.02  # of a context's entries; less is more exact, and takes more sweeps
# Of what exits bring, the least that enters. Counts mix a function's callers, so the two disagree.
_TRUSTED = 0.5
_MOST_SWEEPS = 30
_DAMPING = 0.6  # or contexts that run through each other's heads would swing to and fro


@dataclass(frozen=True)
class Footprint:
    """What one entry to a context leads to, by location."""

    visits: Mapping[Location, float]
    exits: Mapping[Location, float]


class Flows:
    """Each visit to a head that no other context makes on its way is an entry to that context."""

    def __init__(self, runs: Mapping[Location, int]) -> None:
        self.uncovered: dict[Location, float] = defaultdict(float, runs)  # the processor's visits
        self.arriving: dict[Location, float] = defaultdict(float)  # by exits
        self.entries: dict[Location, float] = {}
        self.footprints: dict[Location, Footprint] = {}

    def add(self, head: Location, footprint: Footprint) -> None:
        self.footprints[head], self.entries[head] = footprint, 0
        self._settle()

    def demand(self, at: Location) -> float:
        """The entries that a context here would have."""
        return max(self.uncovered[at], _TRUSTED * self.arriving.get(at, 0))

    def _settle(self) -> None:
        for _ in range(_MOST_SWEEPS):
            changed = False
            for head, entries in reversed(self.entries.items()):
                more = self.uncovered[head] / self.footprints[head].visits[head]
                more = max(more, _TRUSTED * self.arriving[head] - entries)
                if abs(more) > _SETTLED * entries + 1e-3:
                    self._enter(head, _DAMPING * more if entries else more)
                    changed = True
            if not changed:
                break

    def _enter(self, head: Location, times: float) -> None:
        footprint = self.footprints[head]
        self.entries[head] += times
        for at, visits in footprint.visits.items():
            self.uncovered[at] -= times * visits
        for at, share in footprint.exits.items():
            self.arriving[at] += times * share
