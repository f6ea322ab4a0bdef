"""Where to draw the nodes of a graph whose rows are given (after Sugiyama, Tagawa and Toda)."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import accumulate
from typing import TypeVar

Node = TypeVar("Node", bound=Hashable)

_SWEEPS = 4


def arrange(
    rows: Sequence[Sequence[Node]], edges: Iterable[tuple[Node, Node]], widths: Mapping[Node, float]
) -> dict[Node, float]:
    """The middle of each node, near those of its neighbours. The leftmost side is at 0."""
    above: dict[Node, list[Node]] = defaultdict(list)
    below: dict[Node, list[Node]] = defaultdict(list)
    for upper, lower in edges:
        above[lower].append(upper)
        below[upper].append(lower)
    middles: dict[Node, float] = {}
    for row in rows:
        middles |= _spread(dict.fromkeys(row, 0.0), widths)
    for neighbours, order in [(below, rows[::-1]), (above, rows)] * _SWEEPS:
        for row in order:
            near = {node: neighbours[node] or [node] for node in row}
            wanted = {node: sum(map(middles.__getitem__, n)) / len(n) for node, n in near.items()}
            middles |= _spread(wanted, widths)
    left = min((middle - widths[node] / 2 for node, middle in middles.items()), default=0)
    return {node: middle - left for node, middle in middles.items()}


def _spread(wanted: Mapping[Node, float], widths: Mapping[Node, float]) -> dict[Node, float]:
    """The nearest places without overlap: nodes that collide move as one group."""
    order = sorted(wanted, key=wanted.__getitem__)
    ends = accumulate(widths[node] for node in order)
    packed = [end - widths[node] / 2 for node, end in zip(order, ends, strict=True)]
    groups: list[tuple[float, int]] = []  # the sum of its nodes' shifts, and their number
    for node, middle in zip(order, packed, strict=True):
        total, count = wanted[node] - middle, 1
        while groups and groups[-1][0] / groups[-1][1] > total / count:
            earlier = groups.pop()
            total, count = total + earlier[0], count + earlier[1]
        groups.append((total, count))
    shifts = [total / count for total, count in groups for _ in range(count)]
    return {node: at + shift for node, at, shift in zip(order, packed, shifts, strict=True)}
