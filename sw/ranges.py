"""Ranges of addresses, as (start, end) with the end left out."""

from collections.abc import Callable, Iterable
from itertools import pairwise

Range = tuple[int, int]


def merge_ranges(ranges: Iterable[Range]) -> list[Range]:
    merged: list[Range] = []
    for start, end in sorted(ranges):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged


def overlap(first: Range, second: Range) -> bool:
    return first[0] < second[1] and second[0] < first[1]


def fewest_ranges(
    ranges: Iterable[Range], most: int, risk: Callable[[Range], int] = lambda gap: 0
) -> list[Range]:
    """No more than `most` that cover them all, and the gaps of least risk, the shortest first."""
    spans = merge_ranges(ranges)
    if len(spans) <= most:
        return spans
    gaps = [(before[1], after[0]) for before, after in pairwise(spans)]
    gaps.sort(key=lambda gap: (risk(gap), gap[1] - gap[0]))
    return merge_ranges(spans + gaps[: len(spans) - most])
