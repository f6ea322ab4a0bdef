"""The problem as a mixed-integer linear program. `exact.py` runs this file as a process.

It prints a line of JSON for the relaxation and then one for the integer program.
"""

import json
import math
import pickle
import sys

import highspy
import numpy as np

from systemorph.sw.selector.problem import Choices, Problem

NODE_LIMIT = 500


def _linear_program(problem: Problem, budget: int) -> highspy.Highs:
    """Columns: the variables, then one for each switch, then one for each piece of shared code."""
    first_switch = len(problem)
    first_shared = first_switch + len(problem.switches)
    columns = first_shared + len(problem.shared)

    rows: list[tuple[dict[int, int], int]] = []  # coefficients, and an upper limit on their sum
    size = dict(enumerate(problem.arm_bytes.tolist()))
    for column, switch in enumerate(problem.switches, first_switch):
        rows.append(({switch.arm: 1, switch.thumb: -1, column: -1}, 0))
    for column, code in enumerate(problem.shared, first_shared):
        size[column] = code.bytes
        sign = 1 if code.arm else -1
        for user in code.users:
            if code.callee is None:
                rows.append(({user: sign, column: -1}, 0 if code.arm else -1))
            else:
                rows.append(({user: sign, code.callee: -sign, column: -1}, 0))
    rows.append((size, budget - problem.base_bytes))

    costs = np.zeros(columns)
    costs[:first_switch] = problem.arm_cycles
    costs[first_switch:first_shared] = [switch.cycles for switch in problem.switches]
    highs = highspy.Highs()
    highs.silent()
    highs.addVars(columns, np.zeros(columns), np.ones(columns))
    highs.changeColsCost(columns, np.arange(columns, dtype=np.int32), costs)
    starts = np.cumsum([0, *(len(row) for row, _ in rows)], dtype=np.int32)
    highs.addRows(
        len(rows),
        np.full(len(rows), -np.inf),
        np.array([limit for _, limit in rows], dtype=np.float64),
        int(starts[-1]),
        starts[:-1],
        np.array([column for row, _ in rows for column in row], dtype=np.int32),
        np.array([value for row, _ in rows for value in row.values()], dtype=np.float64),
    )
    return highs


def _solve(problem: Problem, budget: int, start: Choices) -> None:
    def whole_cycles(objective: float) -> int:
        return problem.base_cycles + math.ceil(objective - 1e-3 - 1e-9 * abs(objective))

    highs = _linear_program(problem, budget)
    highs.setOptionValue("threads", 1)
    highs.run()
    if highs.getModelStatus() == highspy.HighsModelStatus.kInfeasible:
        _answer(bound=None)
        return
    relaxed = whole_cycles(highs.getInfo().objective_function_value)
    _answer(bound=relaxed)

    count = len(problem)
    variables = np.arange(count, dtype=np.int32)
    highs.changeColsIntegrality(count, variables, np.ones(count, dtype=np.uint8))
    highs.setOptionValue("mip_rel_gap", 1e-5)
    highs.setOptionValue("mip_max_nodes", NODE_LIMIT)
    highs.setSolution(count, variables, start.astype(np.float64))
    highs.run()
    if highs.getModelStatus() == highspy.HighsModelStatus.kInfeasible:
        _answer(bound=None)
    elif highs.getSolution().value_valid:
        choice = [round(value) for value in highs.getSolution().col_value[:count]]
        proven = highs.getInfo().mip_dual_bound
        _answer(bound=max(relaxed, whole_cycles(proven)), choice=choice)


def _answer(**fields: object) -> None:
    print(json.dumps(fields), flush=True)


if __name__ == "__main__":
    _solve(*pickle.load(sys.stdin.buffer))
