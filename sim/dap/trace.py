"""The branch trace. Recording is one append for a whole run of branches; numpy expands it later.

A record is `cycle + path`. The path, in the high bits, names a list of events whose cycles count
from the record's.
"""

from array import array
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from systemorph.sw.isa.ir import Flow

BRANCH_EVENT = np.dtype([("cycle", "<u8"), ("source", "<u4"), ("target", "<u4"), ("kind", "<u4")])
_CYCLE_BITS = 42


class Kind(IntEnum):
    BRANCH = 0
    CALL = 1
    RETURN = 2


KINDS = {Flow.BRANCH: Kind.BRANCH, Flow.CALL: Kind.CALL, Flow.RETURN: Kind.RETURN}

Event = tuple[int, int, int, int]
"""Cycles after the record's, source, target and kind."""


class BranchTrace:
    def __init__(self) -> None:
        self.records: list[int] = []
        self._paths: dict[tuple[Event, ...], int] = {}
        self._first_events = array("q")
        self._lengths = array("q")
        self._events = bytearray()

    def path(self, events: tuple[Event, ...]) -> int:
        path = self._paths.get(events)
        if path is None:
            path = self._paths[events] = len(self._paths) << _CYCLE_BITS
            self._first_events.append(len(self._events) // BRANCH_EVENT.itemsize)
            self._lengths.append(len(events))
            self._events += np.array(list(events), BRANCH_EVENT).tobytes()
        return path

    def take(self) -> NDArray[np.void]:
        if not self.records:
            return np.empty(0, BRANCH_EVENT)
        records = np.frombuffer(array("Q", self.records), np.uint64)
        self.records.clear()
        paths = (records >> np.uint64(_CYCLE_BITS)).astype(np.intp)
        cycles = records & np.uint64((1 << _CYCLE_BITS) - 1)
        lengths = np.frombuffer(self._lengths, np.int64)[paths]
        ends = np.cumsum(lengths)
        shifts = np.frombuffer(self._first_events, np.int64)[paths] - (ends - lengths)
        rows = np.repeat(shifts, lengths) + np.arange(ends[-1])
        # Taking rows of plain words is several times faster than taking structured items.
        table = np.frombuffer(self._events, np.uint32).reshape(-1, BRANCH_EVENT.itemsize // 4)
        events: NDArray[np.void] = table.take(rows, axis=0).view(BRANCH_EVENT).ravel()
        events["cycle"] += np.repeat(cycles, lengths)
        return events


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
        path = self[target] = self._trace.path((*self._before, (cycle, source, target, kind)))
        return path
