"""The trade between size and time, and Pareto local search to fill the gaps in it.

A population holds only a sample of the front, and the tabu search works at one budget.
"""

import numpy as np

from systemorph.sw.selector.search.problem import Choices, Integers
from systemorph.sw.selector.search.walk import Walk


def non_dominated(points: Integers) -> Integers:
    """The (size, time) rows on the front, smallest first."""
    return points[_non_dominated_rows(points)]


def fill_front(walk: Walk, population: Choices, steps: int) -> Choices:
    """The non-dominated choices, once `steps` of them have had every flip tried."""
    choices = population
    points = np.column_stack(walk.problem.evaluate(choices))
    tried: set[tuple[int, int]] = set()
    while True:
        kept = _non_dominated_rows(points)
        choices, points = choices[kept], points[kept]
        fresh = [i for i, point in enumerate(map(tuple, points.tolist())) if point not in tried]
        if not fresh or len(tried) >= steps:
            return choices
        # In order of size, so that the walk has few flips to make between them.
        starts = fresh[:: -(-len(fresh) // (steps - len(tried)))]
        neighbours = []
        for start in starts:
            walk.move_to(choices[start])
            tried.add((walk.size, walk.time))
            neighbours.append((walk.size + walk.size_step, walk.time + walk.time_step))
        found = np.concatenate(neighbours, axis=1).T.astype(np.int64)
        # Few of them are quicker than the largest point of the front that is no larger.
        rivals = np.searchsorted(points[:, 0], found[:, 0], side="right") - 1
        faster = np.flatnonzero((rivals < 0) | (found[:, 1] < points[rivals, 1]))
        gains = faster[_non_dominated_rows(found[faster])]
        parents, flipped = np.divmod(gains, len(walk.choice))
        children = choices[np.array(starts)[parents]]
        children[np.arange(len(gains)), flipped] ^= True
        choices, points = np.vstack([choices, children]), np.vstack([points, found[gains]])


def _non_dominated_rows(points: Integers) -> Integers:
    order = np.lexsort(points.T[::-1])
    fastest = np.minimum.accumulate(points[order, 1])
    return order[np.diff(fastest, prepend=fastest[:1] + 1) < 0]
