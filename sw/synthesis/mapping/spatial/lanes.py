"""Giving scheduled loads and stores their lanes."""

from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.sw.synthesis.errors import Limit, ShortageError
from systemorph.sw.synthesis.mapping.dependences import Dependence
from systemorph.sw.synthesis.mapping.netlist import Role, Task
from systemorph.sw.synthesis.mapping.schedule import Times

Lanes = list[list[Task]]  # each in order of phase


def assign_lanes(
    role: Role, times: Times, dependences: list[Dependence], interval: int, geometry: Geometry
) -> Lanes:
    count = geometry.load_lanes if role is Role.LOAD else geometry.store_lanes
    lanes: Lanes = [[] for _ in range(count)]
    wanted: dict[Task, int] = {}  # for how many clocks each load's readers need its value held
    for d in dependences:
        if d.by_wire and d.before.role is Role.LOAD:
            hold = times[d.after] - times[d.before] - d.gap(interval) + 1
            wanted[d.before] = max(wanted.get(d.before, 0), hold)

    def gap(first: Task, second: Task) -> int:
        return (times[second] - times[first]) % interval

    def cost(task: Task, lane: list[Task]) -> tuple[int, int]:
        if not lane:
            return 0, 0
        cuts_short = gap(lane[-1], task) < wanted.get(lane[-1], 0)
        cut_short = gap(task, lane[0]) < wanted.get(task, 0)
        return cuts_short + cut_short, len(lane)

    accesses, slots = [task for task in times if task.role is role], geometry.lane_slots
    for task in sorted(accesses, key=lambda task: times[task] % interval):
        free = [lane for lane in lanes if len(lane) < slots and (not lane or gap(lane[-1], task))]
        if not free:
            raise ShortageError(Limit.LANE_SLOTS)
        min(free, key=lambda lane: cost(task, lane)).append(task)
    return lanes


def holds(lanes: Lanes, times: Times, interval: int) -> dict[Task, int]:
    """For how many clocks each load's value stays at its lane's output."""
    return {
        task: (times[following] - times[task] - 1) % interval + 1
        for lane in lanes
        for task, following in zip(lane, lane[1:] + lane[:1], strict=True)
    }
