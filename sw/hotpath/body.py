"""A body: the acyclic piece of a region that one configuration of the array runs.

The paper's single hot path is the body in which every branch has one outcome.
"""

from collections import defaultdict
from dataclasses import dataclass, replace
from enum import Enum

from systemorph.sw.isa.ir import Instruction


class Again(Enum):
    AGAIN = "again"


AGAIN = Again.AGAIN  # back to the head, for another iteration


@dataclass(frozen=True, slots=True)
class Leave:
    """Commit the iteration so far, and go on outside the body."""

    target: int


@dataclass(frozen=True, slots=True)
class Outcome:
    target: int | None  # where a branch goes; None if it is not taken, or for other instructions
    to: int | Leave | Again  # a number is a later step
    probability: float


@dataclass(frozen=True, slots=True)
class Step:
    """An instruction. Any outcome that is not listed fails the iteration."""

    instruction: Instruction
    outcomes: tuple[Outcome, ...]


@dataclass(frozen=True)
class Body:
    """Addresses carry the Thumb state in bit 0."""

    head: int
    steps: tuple[Step, ...]
    copies: int = 1  # of the loop, when it is unrolled

    @property
    def loops(self) -> bool:
        return any(outcome.to is AGAIN for step in self.steps for outcome in step.outcomes)

    @property
    def code(self) -> list[int]:
        return [step.instruction.address | step.instruction.thumb for step in self.steps]

    def reach(self) -> dict[int | Leave | Again, float]:
        """The probability that an iteration gets to each step, and to each end."""
        reach: dict[int | Leave | Again, float] = defaultdict(float, {0: 1.0})
        for index, step in enumerate(self.steps):
            for outcome in step.outcomes:
                reach[outcome.to] += reach[index] * outcome.probability
        return reach

    def unrolled(self, copies: int, *, early_exits: bool) -> "Body":
        """Without `early_exits`, leaving before the last copy fails the iteration."""
        length = len(self.steps)

        def moved(outcome: Outcome, copy: int) -> Outcome:
            if isinstance(outcome.to, int):
                return replace(outcome, to=outcome.to + copy * length)
            if outcome.to is AGAIN and copy + 1 < copies:
                return replace(outcome, to=(copy + 1) * length)
            return outcome

        def outcomes(step: Step, copy: int) -> tuple[Outcome, ...]:
            may_leave = early_exits or copy + 1 == copies
            kept = (way for way in step.outcomes if may_leave or not isinstance(way.to, Leave))
            return tuple(moved(outcome, copy) for outcome in kept)

        return Body(
            self.head,
            tuple(
                Step(step.instruction, outcomes(step, copy))
                for copy in range(copies)
                for step in self.steps
            ),
            copies,
        )
