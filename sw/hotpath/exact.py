"""The truth: how often each path really ran after each back edge.

The paths form a tree. All the iterations of a batch step through it together, so Python sees each
distinct step once a batch, and memory grows with the distinct paths and not with the trace.
"""

from collections import Counter, defaultdict

import numpy as np
from numpy.typing import NDArray

from systemorph.sw.hotpath.path import Route, Trail
from systemorph.sw.hotpath.tables import backward_branches

MOST_STEPS = 500_000  # more profiles wilder programs exactly, in more of the host's memory

PathCounts = dict[int, Counter[Route]]
"""By head. A head's counts add up to its back edges."""


class ExactProfile:
    """Past `most_steps` distinct steps it gives up, and `paths` is None."""

    def __init__(self, most_steps: int = MOST_STEPS) -> None:
        self._most_steps = most_steps
        self._trails: list[Trail] = []
        self._roots: dict[int, int] = {}
        self._children: dict[tuple[int, int, int], int] = {}
        self._ended: Counter[int] = Counter()
        self._unfinished = np.empty(0, np.int64)  # iterations that the last batch cut short

    @property
    def overflowed(self) -> bool:
        return len(self._trails) > self._most_steps

    def feed(self, events: NDArray[np.void]) -> None:
        if self.overflowed or not len(events):
            return
        jumps, jump_of = np.unique(
            events["source"].astype(np.uint64) << np.uint64(32) | events["target"],
            return_inverse=True,
        )
        symbols, alphabet = jump_of * 4 + events["kind"], len(jumps) * 4
        addresses = jumps.tolist()

        back_edges = backward_branches(events)
        heads, head_of = np.unique(events["target"][back_edges], return_inverse=True)
        roots = np.array([self._root(head) for head in heads.tolist()], np.int64)
        nodes = np.concatenate([self._unfinished, roots[head_of]])
        positions = np.concatenate([np.zeros_like(self._unfinished), back_edges + 1])

        unfinished = [nodes[:0]]
        while len(nodes) and not self.overflowed:
            inside = positions < len(events)
            unfinished.append(nodes[~inside])
            nodes, positions = nodes[inside], positions[inside]
            steps, step_of, counts = np.unique(
                nodes * alphabet + symbols[positions], return_inverse=True, return_counts=True
            )
            reached = []
            for step, count in zip(steps.tolist(), counts.tolist(), strict=True):
                node, symbol = divmod(step, alphabet)
                child = self._child(node, addresses[symbol // 4], symbol % 4)
                if self._trails[child].ended:
                    self._ended[child] += count
                    child = -1
                reached.append(child)
            nodes = np.array(reached, np.int64)[step_of]
            nodes, positions = nodes[nodes >= 0], positions[nodes >= 0] + 1
        self._unfinished = np.concatenate(unfinished)

    def paths(self) -> PathCounts | None:
        if self.overflowed:
            return None
        paths: PathCounts = defaultdict(Counter)
        for node, count in (self._ended + Counter(self._unfinished.tolist())).items():
            path = self._trails[node].path
            paths[path.head][path.route] += count
        return dict(paths)

    def _root(self, head: int) -> int:
        if head not in self._roots:
            self._roots[head] = len(self._trails)
            self._trails.append(Trail.at(head))
        return self._roots[head]

    def _child(self, node: int, jump: int, kind: int) -> int:
        child = self._children.get((node, jump, kind))
        if child is None:
            child = self._children[node, jump, kind] = len(self._trails)
            self._trails.append(self._trails[node].after_branch(*divmod(jump, 1 << 32), kind))
        return child
