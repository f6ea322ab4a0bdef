"""A body: the acyclic piece of a region that one configuration of the array runs.

The paper's single hot path is the body in which every branch has one successor.
"""

from collections import defaultdict
from dataclasses import dataclass, replace
from enum import Enum

from systemorph.sw.isa.ir import Instruction
from systemorph.sw.isa.location import Location


class Again(Enum):
    AGAIN = "again"


AGAIN = Again.AGAIN  # back to the head, for another iteration


class Dispatch(Enum):
    DISPATCH = "dispatch"


DISPATCH = Dispatch.DISPATCH  # commit, and go wherever a jump leads, if no other successor has it


@dataclass(frozen=True, slots=True)
class Leave:
    """Commit the iteration so far, and go on outside the body."""

    target: Location


To = int | Leave | Again | Dispatch  # a number is a later step


@dataclass(frozen=True, slots=True)
class Successor:
    target: Location | None  # of a taken branch; else None
    to: To
    probability: float


@dataclass(frozen=True, slots=True)
class Step:
    """An instruction. Any successor that is not listed fails the iteration."""

    instruction: Instruction
    successors: tuple[Successor, ...]


@dataclass(frozen=True)
class Body:
    head: Location
    steps: tuple[Step, ...]
    copies: int = 1  # of the loop, when it is unrolled

    @property
    def loops(self) -> bool:
        return any(each.to is AGAIN for step in self.steps for each in step.successors)

    @property
    def code(self) -> list[Location]:
        return [step.instruction.location for step in self.steps]

    def reach(self) -> dict[To, float]:
        """The probability that an iteration gets to each step, and to each end."""
        reach: dict[To, float] = defaultdict(float, {0: 1.0})
        for index, step in enumerate(self.steps):
            for successor in step.successors:
                reach[successor.to] += reach[index] * successor.probability
        return reach

    def commits(self) -> dict[To, float]:
        """The probability that an iteration which has got to a step does not fail."""
        commits: dict[To, float] = defaultdict(lambda: 1.0)
        for index, step in reversed(list(enumerate(self.steps))):
            commits[index] = sum(each.probability * commits[each.to] for each in step.successors)
        return commits

    def unrolled(self, copies: int, *, early_exits: bool) -> "Body":
        """Without `early_exits`, leaving before the last copy fails the iteration."""
        length = len(self.steps)

        def moved(successor: Successor, copy: int) -> Successor:
            if isinstance(successor.to, int):
                return replace(successor, to=successor.to + copy * length)
            if successor.to is AGAIN and copy + 1 < copies:
                return replace(successor, to=(copy + 1) * length)
            return successor

        def successors(step: Step, copy: int) -> tuple[Successor, ...]:
            may_leave = early_exits or copy + 1 == copies
            kept = (s for s in step.successors if may_leave or not isinstance(s.to, Leave))
            return tuple(moved(successor, copy) for successor in kept)

        return Body(
            self.head,
            tuple(
                Step(step.instruction, successors(step, copy))
                for copy in range(copies)
                for step in self.steps
            ),
            copies,
        )
