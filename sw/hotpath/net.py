"""NET, the baseline of Yoshida 4.3: the hot path is whichever runs next once its head is hot."""

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from systemorph.sw.hotpath.path import LONGEST, Route, Trail
from systemorph.sw.hotpath.tables import backward_branches


class NextExecutingTail:
    """Each of the first `most_heads` heads keeps its counter, which a table in hardware cannot."""

    def __init__(self, threshold: int, most_heads: int = 100_000) -> None:
        self._threshold = threshold
        self._most_heads = most_heads
        self._counts: Counter[int] = Counter()
        self._trails: dict[int, Trail] = {}
        self._recording: list[int] = []

    def feed(self, events: NDArray[np.void]) -> None:
        starts = dict.fromkeys(self._recording, 0)
        positions = backward_branches(events)
        arrivals = events["target"][positions]
        heads, counts = np.unique(arrivals, return_counts=True)
        for head, count in zip(heads.tolist(), counts.tolist(), strict=True):
            if head not in self._counts and len(self._counts) == self._most_heads:
                continue
            missing = self._threshold - self._counts[head]
            self._counts[head] += count
            if 0 < missing <= count:
                starts[head] = int(positions[arrivals == head][missing - 1]) + 1
                self._trails[head] = Trail.at(head)

        for head, start in starts.items():
            for branch in events[start : start + LONGEST][["source", "target", "kind"]].tolist():
                if self._trails[head].ended:
                    break
                self._trails[head] = self._trails[head].after_branch(*branch)
        self._recording = [head for head in starts if not self._trails[head].ended]

    def routes(self) -> dict[int, Route]:
        return {head: trail.path.route for head, trail in self._trails.items()}
