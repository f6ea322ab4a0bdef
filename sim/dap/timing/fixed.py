"""Timing on memory that never waits, which the other timings extend."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from systemorph.sim.dap.target import MAX_MULTIPLIER_CYCLES, Multiplier, Target
from systemorph.sw.isa.ir import Instruction


@dataclass(slots=True)
class Price:
    """The cycles that are known beforehand, when executed and when skipped, and the most in all."""

    executed: int
    skipped: int
    most: int
    multiplier: Multiplier | None


_ONE_CYCLE = Price(1, 1, 1, None)

Meter = Callable[[bool, Sequence[int], int, int | None], int]
"""An instruction's cycles beyond its price, once it is complete.

From whether it was executed, the addresses it accessed, its multiplier's m, and where it jumped.
"""


class Timing:
    lookahead = 0
    """How many of the instructions after one bear on its price."""

    def __init__(self, target: Target) -> None:
        self._target = target

    def price(self, instruction: Instruction) -> Price:
        if not (self._target.bus_cycles or instruction.accesses > 1):
            return _ONE_CYCLE
        cycles = self._target.fixed_cycles(instruction)
        multiplier = self._target.multiplier(instruction)
        most = cycles + MAX_MULTIPLIER_CYCLES if multiplier else cycles
        return Price(cycles, 1, most, multiplier)

    def interrupt_cycles(self, location: int, vector: int) -> int:
        """To leave the instruction at `location` for a vector: as much as a branch."""
        return 3 if self._target.bus_cycles else 1

    def meter(self, instruction: Instruction) -> Meter | None:
        """None if m is all that there is to add."""
        return None
