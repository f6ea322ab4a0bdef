"""The baseline of Wu and Li's section 5: the most often called functions become ARM first."""

import numpy as np

from systemorph.sw.selector.search.problem import Choices, Integers, Problem
from systemorph.sw.selector.search.walk import Walk


def greedy_choice(problem: Problem, budget: int, call_counts: Integers) -> Choices:
    """Starts from the smallest choice. A function that does not fit is passed over."""
    walk = Walk.smallest(problem)
    for variable in np.argsort(-call_counts, kind="stable").tolist():
        if not walk.choice[variable] and walk.size + walk.size_step[variable] <= budget:
            walk.flip(variable)
    return walk.choice
