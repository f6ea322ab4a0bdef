"""A mixed-integer linear program, and HiGHS to bound it.

HiGHS can overrun its own time limit, so it runs in a process that we can stop. Its effort is
limited first by nodes, so that the answer does not depend on the host.
"""

import json
import pickle
import sys
from dataclasses import dataclass, field
from subprocess import PIPE, TimeoutExpired
from typing import NamedTuple

import numpy as np

from systemorph.sw.errors import ToolError
from systemorph.sw.processes.child import Child, Group
from systemorph.sw.selector.search.problem import Choices

STALL_SECONDS = 30  # longer may tighten the bound; a stopped answer depends on the host


class Constraint(NamedTuple):
    """The sum of coefficient × column is at most `limit`, or is exactly that."""

    terms: dict[int, int]
    limit: int
    is_equation: bool


@dataclass
class LinearProgram:
    """Minimises the sum of cost × column. Every column lies between 0 and 1."""

    costs: list[int]
    rows: list[Constraint] = field(default_factory=list)

    def add_column(self, cost: int = 0) -> int:
        self.costs.append(cost)
        return len(self.costs) - 1

    def add_row(self, terms: dict[int, int], limit: int, *, is_equation: bool = False) -> None:
        self.rows.append(Constraint(terms, limit, is_equation))

    def solve(self, start: Choices, known_bound: int) -> tuple[int | None, Choices | None]:
        """A bound on the cost, or None if nothing is feasible; and the best choice found.

        The first columns are the whole ones, and `start` gives them a value each.
        """
        command = [sys.executable, "-P", "-m", "systemorph.sw.selector.search.milp"]
        child = Child(command, Group.OURS, lifeline=True, stdin=PIPE, stdout=PIPE, stderr=PIPE)
        try:
            with child as solver:
                printed, errors = solver.communicate(pickle.dumps((self, start)), STALL_SECONDS)
            if solver.returncode:
                raise ToolError(f"HiGHS failed:\n{errors.decode(errors='replace')}")
        except TimeoutExpired as stalled:
            printed = stalled.stdout or b""

        # Each whole line improves on the one before.
        lines = printed.split(b"\n")[:-1]
        answer = json.loads(lines[-1]) if lines else {"bound": known_bound}
        choice = np.array(answer["choice"], dtype=np.bool_) if "choice" in answer else None
        return answer["bound"], choice
