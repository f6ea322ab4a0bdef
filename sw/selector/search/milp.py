"""Runs HiGHS on a `LinearProgram`. `linear.py` starts this file as a process.

It prints a line of JSON for the relaxation and then one for the integer program.
"""

import json
import math
import os
import pickle
import sys

import highspy
import numpy as np

from systemorph.sw.processes.child import when_released
from systemorph.sw.selector.search.linear import STALL_SECONDS, LinearProgram
from systemorph.sw.selector.search.problem import Choices

NODE_LIMIT = 500  # more tighten the bound, and take longer
RELATIVE_GAP = 1e-5  # less spends nodes on cycles far below the model's own error


def _load(program: LinearProgram) -> highspy.Highs:
    columns, rows = len(program.costs), program.rows
    highs = highspy.Highs()
    highs.silent()
    highs.addVars(columns, np.zeros(columns), np.ones(columns))
    costs = np.array(program.costs, dtype=np.float64)
    highs.changeColsCost(columns, np.arange(columns, dtype=np.int32), costs)
    starts = np.cumsum([0, *(len(row.terms) for row in rows)], dtype=np.int32)
    highs.addRows(
        len(rows),
        np.array([row.limit if row.is_equation else -np.inf for row in rows], dtype=np.float64),
        np.array([row.limit for row in rows], dtype=np.float64),
        int(starts[-1]),
        starts[:-1],
        np.array([column for row in rows for column in row.terms], dtype=np.int32),
        np.array([value for row in rows for value in row.terms.values()], dtype=np.float64),
    )
    return highs


def _solve(program: LinearProgram, start: Choices) -> None:
    def whole(objective: float) -> int:
        return math.ceil(objective - 1e-3 - 1e-9 * abs(objective))

    highs = _load(program)
    highs.setOptionValue("threads", 1)
    highs.run()
    if highs.getModelStatus() == highspy.HighsModelStatus.kInfeasible:
        _answer(bound=None)
        return
    relaxed = whole(highs.getInfo().objective_function_value)
    _answer(bound=relaxed)

    count = len(start)
    variables = np.arange(count, dtype=np.int32)
    highs.changeColsIntegrality(count, variables, np.ones(count, dtype=np.uint8))
    highs.setOptionValue("mip_rel_gap", RELATIVE_GAP)
    highs.setOptionValue("mip_max_nodes", NODE_LIMIT)
    # If it heeds this limit, we get its best choice so far before we have to stop it.
    highs.setOptionValue("time_limit", 0.8 * STALL_SECONDS)
    highs.setSolution(count, variables, start.astype(np.float64))
    highs.run()
    if highs.getModelStatus() == highspy.HighsModelStatus.kInfeasible:
        _answer(bound=None)
    elif highs.getSolution().value_valid:
        choice = [round(value) for value in highs.getSolution().col_value[:count]]
        _answer(bound=whole(max(relaxed, highs.getInfo().mip_dual_bound)), choice=choice)


def _answer(**fields: object) -> None:
    print(json.dumps(fields), flush=True)


if __name__ == "__main__":
    when_released(lambda: os._exit(1))
    _solve(*pickle.load(sys.stdin.buffer))
