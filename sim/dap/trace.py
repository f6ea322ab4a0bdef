"""The branch trace. Recording is one append for a whole run of branches; numpy expands it later.

A record is the number of a path: a span of cycles with the branch events in it. Spans follow one
another without a gap, so no record needs a time. The first `PAUSES` paths have no events, and last
as many cycles as their number.
"""

import struct
from array import array
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from systemorph.sw.isa.ir import Flow

BRANCH_EVENT = np.dtype([("cycle", "<u8"), ("source", "<u4"), ("target", "<u4"), ("kind", "<u4")])
PAUSES = 4096
_STORED_EVENT = struct.Struct("<qIII")  # its cycle counts back from the end of its path
_WORDS = BRANCH_EVENT.itemsize // 4
_SHORT_BLOCK = 32  # cycles; bounds the paths that end in one branch
_CHUNK = 4096  # records; larger temporaries come as fresh pages, which doubles the time

_Integers = NDArray[np.int64]


class Kind(IntEnum):
    BRANCH = 0
    CALL = 1
    RETURN = 2
    INTERRUPT = 3  # from the instruction that has yet to run, to the vector


KINDS = {Flow.BRANCH: Kind.BRANCH, Flow.CALL: Kind.CALL, Flow.RETURN: Kind.RETURN}

Event = tuple[int, int, int, int]
"""Cycles after its path's start, source, target and kind."""


class BranchTrace:
    def __init__(self) -> None:
        self.records: list[int] = []
        self.end = 0
        """The cycle that the records reach. Whoever appends to them keeps it right."""
        self._start = 0
        self._leaps: list[tuple[int, int]] = []
        self._paths: dict[tuple[tuple[Event, ...], int], int] = {}
        self._durations = array("q", range(PAUSES))
        self._lengths = array("q", bytes(8 * PAUSES))
        self._event_ends = array("q", bytes(8 * PAUSES))
        self._events = bytearray()

    def path(self, events: tuple[Event, ...], duration: int) -> int:
        if not events and duration < PAUSES:
            return duration
        path = self._paths.get((events, duration))
        if path is None:
            path = self._paths[events, duration] = len(self._durations)
            for cycle, source, target, kind in events:
                self._events += _STORED_EVENT.pack(cycle - duration, source, target, kind)
            self._durations.append(duration)
            self._lengths.append(len(events))
            self._event_ends.append(len(self._events) // BRANCH_EVENT.itemsize)
        return path

    def advance(self, cycle: int) -> None:
        """Record that no branch came between `end` and this cycle."""
        gap, self.end = cycle - self.end, cycle
        if 0 < gap < PAUSES:
            self.records.append(gap)
        elif gap:
            self._leaps.append((len(self.records), gap))
            self.records.append(0)

    def add_branch(self, cycle: int, source: int, target: int, kind: int) -> None:
        """One record, whose path takes in the cycles since `end` if they are few."""
        if not 0 <= cycle - self.end <= _SHORT_BLOCK:
            self.advance(cycle)
        gap, self.end = cycle - self.end, cycle
        self.records.append(self.path(((gap, source, target, kind),), gap))

    def take(self) -> NDArray[np.void]:
        paths = np.frombuffer(array("I", self.records), np.uint32).astype(np.int64)
        ends = np.frombuffer(self._durations, np.int64).take(paths)
        for index, gap in self._leaps:
            ends[index] = gap
        ends[:1] += self._start
        ends.cumsum(out=ends)
        self.records.clear()
        self._leaps.clear()
        self._start = self.end

        lengths = np.frombuffer(self._lengths, np.int64).take(paths)
        events = np.empty(lengths.sum(), BRANCH_EVENT)
        filled = 0
        for first in range(0, len(paths), _CHUNK):
            chunk = slice(first, first + _CHUNK)
            filled += self._expand(paths[chunk], lengths[chunk], ends[chunk], events[filled:])
        return events

    def _expand(
        self, paths: _Integers, lengths: _Integers, ends: _Integers, out: NDArray[np.void]
    ) -> int:
        rows = np.frombuffer(self._event_ends, np.int64).take(paths)
        rows -= lengths.cumsum()
        owners = np.arange(len(paths)).repeat(lengths)
        rows = rows.take(owners)
        rows += np.arange(len(rows))
        out = out[: len(rows)]
        # Taking rows of plain words is several times faster than taking structured items.
        table = np.frombuffer(self._events, np.uint32).reshape(-1, _WORDS)
        table.take(rows, axis=0, out=out.view(np.uint32).reshape(-1, _WORDS), mode="clip")
        out["cycle"] += ends.take(owners).view(np.uint64)
        return len(rows)


class IndirectPaths(dict[int, int]):
    """The paths that end in one indirect branch, by its target."""

    def __init__(
        self, trace: BranchTrace, before: tuple[Event, ...], cycle: int, source: int, kind: int
    ) -> None:
        self._trace = trace
        self._before = before
        self._branch = cycle, source, kind

    def __missing__(self, target: int) -> int:
        cycle, source, kind = self._branch
        path = self[target] = self._trace.path(
            (*self._before, (cycle, source, target, kind)), cycle
        )
        return path
