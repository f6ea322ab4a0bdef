"""What the optimiser remembers of each branch: where it went, and how often."""

from collections import defaultdict
from collections.abc import Collection, Mapping

from systemorph.sw.hotpath.tables import BranchTables, Kind
from systemorph.sw.isa.location import Location

_DECAY = 0.7  # of a target that ageing dropped; more keeps rare paths, less follows a new phase
_LEAST_COUNT = 0.1  # to be remembered; less keeps stale targets in regions for longer
_LEAST_CORRECTED_TOTAL = 100  # so that a corrected rare target outweighs an unseen one

_Counts = dict[Location, dict[Location, float]]  # by source and target


class BranchProfile:
    def __init__(self) -> None:
        self._counts: _Counts = {}
        self._latest: _Counts = {}
        self._kinds: dict[Location, Kind] = {}

    def targets(self, source: Location) -> Mapping[Location, float]:
        return self._counts.get(source, {})

    def kind(self, source: Location) -> Kind | None:
        return self._kinds.get(source)

    def absorb(self, tables: BranchTables, patched: Collection[Location]) -> None:
        """Take new counts. In `patched` code the profiler sees only the failed iterations."""
        latest: _Counts = defaultdict(lambda: defaultdict(float))
        for edge in tables.edges:
            if edge.count:
                source = Location(edge.source)
                latest[source][Location(edge.target)] += edge.count
                if edge.kind != Kind.BRANCH or source not in self._kinds:
                    self._kinds[source] = edge.kind
        self._latest |= latest
        for source, counts in latest.items():
            if source not in patched or source not in self._counts:
                # Ageing drops a rare outcome from the tables; it fades more slowly here.
                before = self._counts.get(source, {})
                scale = _DECAY * sum(counts.values()) / (sum(before.values()) or 1)
                faded = {t: n * scale for t, n in before.items() if n * scale > _LEAST_COUNT}
                self._counts[source] = faded | counts

    def correct(
        self, source: Location, expected: Collection[Location], failure_rate: float
    ) -> None:
        """The fabric found that a branch goes elsewhere than `expected` at this rate."""
        counts = self._counts.get(source, {})
        kept = {target: count for target, count in counts.items() if target in expected}
        others = {
            t: count for t, count in self._latest.get(source, {}).items() if t not in expected
        }
        if kept and others:
            total = max(sum(kept.values()), _LEAST_CORRECTED_TOTAL)
            self._counts[source] = {
                target: total * share * count / sum(part.values())
                for part, share in ((kept, 1 - failure_rate), (others, failure_rate))
                for target, count in part.items()
            }
