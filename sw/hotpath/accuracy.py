"""How well a method found the ten hottest loops and their paths."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from systemorph.sw.hotpath.exact import PathCounts
from systemorph.sw.hotpath.path import Route

_TOP_LOOPS = 10
_DOMINANT_SHARE = 0.9  # a loop has several paths if none takes this share of its iterations


@dataclass(frozen=True, kw_only=True)
class Accuracy:
    """All in back edges of the true top ten loops."""

    weight: int
    found: int  # in loops that the method reported
    right: int  # in loops for which it gave the most frequent path
    several_weight: int  # in loops with several paths
    several_right: int


def is_most_frequent(route: Route | None, counts: Counter[Route]) -> bool:
    return route is not None and counts[route] == max(counts.values(), default=-1)


def score(routes: Mapping[int, Route], truth: PathCounts) -> Accuracy:
    weights = {head: counts.total() for head, counts in truth.items()}
    top = set(sorted(weights, key=lambda head: (-weights[head], head))[:_TOP_LOOPS])
    right = {head for head in top if is_most_frequent(routes.get(head), truth[head])}
    several = {head for head in top if max(truth[head].values()) < _DOMINANT_SHARE * weights[head]}

    def weigh(heads: set[int]) -> int:
        return sum(weights[head] for head in heads)

    return Accuracy(
        weight=weigh(top),
        found=weigh(top & routes.keys()),
        right=weigh(right),
        several_weight=weigh(several),
        several_right=weigh(several & right),
    )
