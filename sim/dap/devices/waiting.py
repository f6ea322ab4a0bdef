"""Finding the loops in which a guest waits, so that time can skip to the next event.

Now and then the guest is looked ahead of. Where it turns out to be waiting a trap is left, and
from then on each wait in that loop is noticed as it begins.
"""

from collections.abc import Callable

from systemorph.sim.dap.endless import EndlessLoop

_LONGEST_LOOP = 64  # instructions; more finds longer loops, and makes each look slower
_LEAST_GAP, _MOST_GAP = 1 << 10, 1 << 20  # cycles between looks
_GAP_SHARE = 64  # of the time so far: the most that a loop's first wait is taken for work
_MISSES_TOLERATED = 32  # in a row, before a trap that only slows a working loop is taken out


def gap_between_looks(cycle: int) -> int:
    return min(max(cycle // _GAP_SHARE, _LEAST_GAP), _MOST_GAP)


class WaitLoops:
    """`look` tries so many instructions ahead. `on_change` is told where a trap came or went."""

    def __init__(
        self, look: Callable[[int], EndlessLoop | None], on_change: Callable[[int], None]
    ) -> None:
        self.next_look = _LEAST_GAP
        self._look, self._on_change = look, on_change
        self._misses: dict[int, int] = {}
        self._bodies: dict[int, list[int]] = {}

    def __contains__(self, location: int) -> bool:
        return location in self._misses

    def covers(self, location: int) -> bool:
        return any(location in body for body in self._bodies.values())

    def find(self, location: int, cycle: int) -> EndlessLoop | None:
        if location in self._misses:
            loop = self._look(_LONGEST_LOOP)
            self._misses[location] = 0 if loop else self._misses[location] + 1
            if self._misses[location] > _MISSES_TOLERATED:
                del self._misses[location], self._bodies[location]
                self._on_change(location)
        elif cycle < self.next_look:
            return None
        elif loop := self._look(_LONGEST_LOOP):
            if any(place in self._misses for place in loop.locations):
                loop = None  # it is about to reach the trap
            else:
                self._misses[location], self._bodies[location] = 0, loop.locations
                self._on_change(location)
        if not loop and cycle >= self.next_look:
            self.next_look = cycle + gap_between_looks(cycle)
        return loop
