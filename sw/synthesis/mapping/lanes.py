"""Giving scheduled loads and stores their lanes, within the limits of the memory queues."""

from collections import defaultdict
from collections.abc import Mapping

from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.sw.synthesis.errors import Limit, ShortageError
from systemorph.sw.synthesis.mapping.dependences import Dependence
from systemorph.sw.synthesis.mapping.netlist import Role, Task
from systemorph.sw.synthesis.mapping.schedule import Times, commit_time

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


def leads(may_alias: list[Dependence], times: Times, interval: int) -> dict[Task, int]:
    """The loads that run ahead of a store that they may overlap, and by how many clocks."""
    found: dict[Task, int] = defaultdict(int)
    for d in may_alias:
        if (lead := times[d.before] + d.gap(interval) - times[d.after]) > 0:
            found[d.after] = max(found[d.after], lead)
    return dict(found)


def check_queues(
    lanes: Lanes, ahead: Mapping[Task, int], times: Times, interval: int, geometry: Geometry
) -> None:
    commit = commit_time(times)
    if commit // interval >= geometry.iterations:
        raise ShortageError(Limit.COMMIT_QUEUE)
    stores = [task for task in times if task.role is Role.STORE]
    for store in stores:
        older = (commit - times[store]) // interval * len(stores) + store.access.position
        if older >= geometry.store_queue:
            raise ShortageError(Limit.STORE_QUEUE)
    for lane in lanes:
        remembered = [task for task in lane if task in ahead]
        for load in remembered:
            offsets = ((times[other] - times[load]) % interval for other in remembered)
            entries = sum(len(range(offset, ahead[load], interval)) for offset in offsets)
            if entries > geometry.load_history:
                raise ShortageError(Limit.LOAD_QUEUE)
