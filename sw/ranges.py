"""Ranges of addresses, as (start, end) with the end left out."""

from collections.abc import Iterable

Range = tuple[int, int]


def merge_ranges(ranges: Iterable[Range]) -> list[Range]:
    merged: list[Range] = []
    for start, end in sorted(ranges):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged


def fewest_ranges(ranges: Iterable[Range], most: int) -> list[Range]:
    """No more than `most`, which cover them all and as little else as they can."""
    spans = merge_ranges(ranges)
    while len(spans) > most:
        nearest = min(range(1, len(spans)), key=lambda i: spans[i][0] - spans[i - 1][1])
        spans[nearest - 1 : nearest + 1] = [(spans[nearest - 1][0], spans[nearest][1])]
    return spans
