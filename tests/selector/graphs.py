"""Seeded call graphs, and the paper's equations written out plainly as their reference."""

from itertools import product

import numpy as np

from systemorph.sw.selector.problem import Problem, SharedCode, Switch


def random_problem(count, seed, switch_cycles=6):
    random = np.random.default_rng(seed)
    thumb_bytes = random.lognormal(4.5, 1, count)
    calls = np.where(random.random(count) < 0.3, 0, random.lognormal(4, 2.5, count))
    cycles = calls * random.lognormal(3.5, 1, count)
    switches, shared = [], []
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


def plain_cost(problem, choice):
    size, time = problem.base_bytes, problem.base_cycles
    for variable, is_arm in enumerate(choice):
        size += int(problem.arm_bytes[variable]) * bool(is_arm)
        time += int(problem.arm_cycles[variable]) * bool(is_arm)
    time += sum(s.cycles for s in problem.switches if choice[s.arm] and not choice[s.thumb])
    for code in problem.shared:
        crosses = code.callee is None or choice[code.callee] != code.arm
        if crosses and any(choice[user] == code.arm for user in code.users):
            size += code.bytes
    return size, time


def every_cost(problem):
    return [plain_cost(problem, choice) for choice in product([False, True], repeat=len(problem))]


def budget_at(problem, share):
    thumb, arm = (plain_cost(problem, [mode] * len(problem))[0] for mode in (False, True))
    return int(thumb + share * max(arm - thumb, 0))
