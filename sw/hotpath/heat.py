"""How much of the processor's time a head takes, from its count and its hot path alone."""

from typing import NamedTuple

from systemorph.sw.hotpath.path import Route
from systemorph.sw.isa.instruction_set import InstructionSet, Read
from systemorph.sw.isa.ir import Flow
from systemorph.sw.isa.location import Location

_LONGEST_BLOCK = 1024  # instructions


class Heat(NamedTuple):
    passes: int  # the head's count
    share: float  # of the processor's time, less what entering the array would cost
    route: Route


class Pass(NamedTuple):
    """What runs each time that a head is counted."""

    route: Route
    instructions: int
    returns: bool  # from the head's function, so that it meets no loop


def measure_pass(route: Route, isa: InstructionSet, read: Read) -> Pass:
    instructions, flow = 0, Flow.NEXT
    for location in map(Location, route.blocks):
        for _ in range(_LONGEST_BLOCK):
            if (instruction := isa.fetch(location, read)) is None:
                break
            instructions, flow, location = instructions + 1, instruction.flow, instruction.following
            if flow is not Flow.NEXT:
                break
    return Pass(route, instructions, returns=flow is Flow.RETURN and not route.closed)


class ProfiledTime:
    """The processor's cycles that the profiler's counts stand for. They age as the counts do."""

    def __init__(self, ageing_period: int) -> None:
        self._period = ageing_period
        self._events = self._elapsed = 0
        self.cycles = 0.0

    def update(self, events: int, elapsed: int) -> None:
        """Both count from reset, and `events` wraps at 32 bits."""
        before, new = self._events, (events - self._events) % (1 << 32)
        self._events += new
        kept = 0.5 ** (self._ageings(self._events) - self._ageings(before))
        counted = (self._counts(self._events) - kept * self._counts(before)) / new if new else 1
        self.cycles = kept * self.cycles + counted * (elapsed - self._elapsed)
        self._elapsed = elapsed

    def _ageings(self, events: int) -> int:
        return events // self._period if self._period else 0

    def _counts(self, events: int) -> float:
        """The sum of all counts after so many events."""
        ageings = self._ageings(events)
        return events - self._period * (ageings - 1 + 0.5**ageings)
