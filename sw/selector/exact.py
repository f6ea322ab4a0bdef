"""A proven bound on the fastest choice, from HiGHS.

HiGHS can overrun its own time limit, so it runs in a process that we can stop. Its effort is
limited by nodes, not seconds, so that the answer does not depend on the host.
"""

import json
import pickle
import subprocess
import sys
from dataclasses import dataclass

import numpy as np

from systemorph.sw.errors import ToolError
from systemorph.sw.selector.problem import Choices, Problem

STALL_SECONDS = 30


@dataclass(frozen=True, eq=False)
class ExactResult:
    bound: int | None
    """No choice within the budget takes fewer cycles. None if no choice is within it."""
    choice: Choices
    """The start, or a better choice."""


def solve_exactly(problem: Problem, budget: int, start: Choices) -> ExactResult:
    if not len(problem):
        return ExactResult(problem.base_cycles if problem.base_bytes <= budget else None, start)
    try:
        solver = subprocess.run(
            [sys.executable, "-P", "-m", "systemorph.sw.selector.milp"],
            input=pickle.dumps((problem, budget, start)),
            capture_output=True,
            timeout=STALL_SECONDS,
            check=True,
        )
        printed = solver.stdout
    except subprocess.TimeoutExpired as stalled:
        printed = stalled.stdout or b""
    except subprocess.CalledProcessError as error:
        raise ToolError(f"HiGHS failed:\n{error.stderr.decode(errors='replace')}") from None

    # Each whole line improves on the one before.
    bound: int | None = problem.base_cycles + int(np.minimum(problem.arm_cycles, 0).sum())
    best = start
    for line in printed.split(b"\n")[:-1]:
        answer = json.loads(line)
        bound = answer["bound"]
        if "choice" in answer:
            found = np.array(answer["choice"], dtype=np.bool_)
            best = min(best, found, key=lambda choice: problem.rank(choice, budget))
    return ExactResult(bound, best)
