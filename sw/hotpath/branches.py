"""What the optimiser remembers of each branch: where it went, and how often."""

from collections import defaultdict
from collections.abc import Collection, Mapping

from systemorph.sw.hotpath.tables import BranchTables, Kind

_FADING = 0.7
_FORGOTTEN = 0.1


class BranchProfile:
    def __init__(self) -> None:
        self._counts: dict[int, dict[int, float]] = {}
        self._latest: dict[int, dict[int, float]] = {}
        self._kinds: dict[int, Kind] = {}

    def targets(self, source: int) -> Mapping[int, float]:
        return self._counts.get(source, {})

    def kind(self, source: int) -> Kind | None:
        return self._kinds.get(source)

    def absorb(self, tables: BranchTables, patched: Collection[int]) -> None:
        """Take new counts. In `patched` code the profiler sees only the failed iterations."""
        latest: dict[int, dict[int, float]] = defaultdict(lambda: defaultdict(float))
        for edge in tables.edges:
            if edge.count:
                latest[edge.source][edge.target] += edge.count
                if edge.kind != Kind.BRANCH or edge.source not in self._kinds:
                    self._kinds[edge.source] = edge.kind
        self._latest = dict(latest)
        for source, counts in latest.items():
            if source not in patched or source not in self._counts:
                # Ageing drops a rare outcome from the tables; it fades more slowly here.
                before = self._counts.get(source, {})
                scale = _FADING * sum(counts.values()) / (sum(before.values()) or 1)
                faded = {t: n * scale for t, n in before.items() if n * scale > _FORGOTTEN}
                self._counts[source] = faded | counts

    def correct(self, source: int, expected: Collection[int], failure_rate: float) -> None:
        """The fabric found that a branch goes elsewhere than `expected` at this rate."""
        counts = self._counts.get(source, {})
        kept = {target: count for target, count in counts.items() if target in expected}
        others = {
            t: count for t, count in self._latest.get(source, {}).items() if t not in expected
        }
        if kept and others:
            total = max(sum(kept.values()), 100)
            self._counts[source] = {
                target: total * share * count / sum(part.values())
                for part, share in ((kept, 1 - failure_rate), (others, failure_rate))
                for target, count in part.items()
            }
