"""Seeded call graphs, as the selector's search sees them."""

import numpy as np

from systemorph.sw.selector.search.problem import Problem, SharedCode, Switch


def random_problem(count: int, seed: int, switch_cycles: int = 6) -> Problem:
    """Sizes and call counts are log-normal, and three functions in ten never run."""
    random = np.random.default_rng(seed)
    thumb_bytes = random.lognormal(4.5, 1, count)
    calls = np.where(random.random(count) < 0.3, 0, random.lognormal(4, 2.5, count))
    cycles = calls * random.lognormal(3.5, 1, count)
    switches: list[Switch] = []
    shared: list[SharedCode] = []
    for callee in range(1, count):
        callers = tuple(sorted(set(random.integers(callee, size=random.geometric(0.5)).tolist())))
        shared += [SharedCode(8, callers, False, callee), SharedCode(12, callers, True, callee)]
        for caller in callers:
            if cost := int(calls[callee] / len(callers)) * switch_cycles:
                switches += [Switch(caller, callee, cost), Switch(callee, caller, cost)]
    for helper in range(3):
        users = tuple(sorted(set(random.integers(count, size=1 + count // 10).tolist())))
        shared.append(SharedCode(40 * (helper + 1), users, helper == 0))
    return Problem(
        base_bytes=int(thumb_bytes.sum()),
        base_cycles=int(cycles.sum()) + 1000,
        arm_bytes=(thumb_bytes * random.uniform(-0.1, 0.7, count)).astype(np.int64),
        arm_cycles=(cycles * random.uniform(-0.5, 0.05, count)).astype(np.int64),
        switches=tuple(switches),
        shared=tuple(shared),
    )


def budget_at(problem: Problem, share: float) -> int:
    thumb, arm = (problem.cost(np.full(len(problem), mode))[0] for mode in (False, True))
    return int(thumb + share * max(arm - thumb, 0))
