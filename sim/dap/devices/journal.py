"""What time did to one run, so that a run at another speed can be made to see the same."""

from array import array
from dataclasses import dataclass, field

from systemorph.sim.dap.processor import Vector


@dataclass
class Journal:
    interrupts: list[tuple[int, Vector]] = field(default_factory=list)
    """Each with the count of instructions at which it was taken."""
    reads: "array[int]" = field(default_factory=lambda: array("I"))
    """Of the timers, the UARTs and the interrupt controller."""


class Replay:
    """Follows a journal, which may still be growing."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._interrupts = self._reads = 0

    @property
    def next_interrupt(self) -> int | None:
        """The count of instructions at which it comes."""
        interrupts = self._journal.interrupts
        return interrupts[self._interrupts][0] if self._interrupts < len(interrupts) else None

    def take_interrupt(self) -> Vector:
        self._interrupts += 1
        return self._journal.interrupts[self._interrupts - 1][1]

    def read(self) -> int:
        """0 past the end, where the two runs have already parted."""
        reads, self._reads = self._journal.reads, self._reads + 1
        return reads[self._reads - 1] if self._reads <= len(reads) else 0
