"""Where the cycles went over the course of a run, in a bounded number of slices."""

from typing import NamedTuple

from systemorph.sim.dap.machine import Machine
from systemorph.sw.optimiser.records import Ledger

_MOST_MARKS = 512  # more draws a finer timeline, in a larger page


class Mark(NamedTuple):
    """Totals from reset. The rest of `cycles` were the DAP's."""

    cycles: int
    dna_cycles: int
    overhead_cycles: int
    instructions: int


class Timeline:
    def __init__(self) -> None:
        self.marks = [Mark(0, 0, 0, 0)]
        self._spacing = 1

    def note(self, cycles: int, instructions: int, ledger: Ledger) -> None:
        """The last mark is always the latest."""
        marks = self.marks
        if len(marks) > 1 and marks[-1].cycles - marks[-2].cycles < self._spacing:
            marks.pop()
        marks.append(Mark(cycles, ledger.dna_cycles, ledger.overhead_cycles, instructions))
        if len(marks) > _MOST_MARKS:
            self.marks, self._spacing = marks[::2], 2 * cycles // _MOST_MARKS


def break_even(marks: list[Mark], plain: Machine) -> int | None:
    """The cycles of `plain`, run from reset, at the first mark from which it stays the slower.

    The two are compared at equal counts of retired instructions.
    """
    even = None
    for mark in marks:
        plain.run(instruction_limit=mark.instructions)
        if mark.cycles >= plain.cycles:
            even = None
        elif even is None:
            even = plain.cycles
    return even
