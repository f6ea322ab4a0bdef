"""The paper's equations written out plainly, as a reference."""

from itertools import product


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
