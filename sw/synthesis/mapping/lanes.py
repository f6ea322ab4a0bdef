"""Giving scheduled loads and stores their lanes, within the limits of the memory queues."""

from collections import defaultdict
from collections.abc import Mapping

from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.sw.synthesis.mapping.dependences import Dependences
from systemorph.sw.synthesis.mapping.netlist import Role, Task
from systemorph.sw.synthesis.mapping.schedule import Times, commit_time

Lanes = list[list[Task]]  # each in order of phase


def assign_lanes(
    accesses: list[Task],
    count: int,
    times: Times,
    interval: int,
    wanted: Mapping[Task, int],
    slots: int,
) -> Lanes | None:
    """`wanted` is how many clocks each load would like its lane to hold the value."""
    lanes: Lanes = [[] for _ in range(count)]

    def gap(first: Task, second: Task) -> int:
        return (times[second] - times[first]) % interval

    def cost(task: Task, lane: list[Task]) -> tuple[int, int]:
        if not lane:
            return 0, 0
        cuts_short = gap(lane[-1], task) < wanted.get(lane[-1], 0)
        cut_short = gap(task, lane[0]) < wanted.get(task, 0)
        return cuts_short + cut_short, len(lane)

    for task in sorted(accesses, key=lambda task: times[task] % interval):
        free = [lane for lane in lanes if len(lane) < slots and (not lane or gap(lane[-1], task))]
        if not free:
            return None
        min(free, key=lambda lane: cost(task, lane)).append(task)
    return lanes


def holds(lanes: Lanes, times: Times, interval: int) -> dict[Task, int]:
    """For how many clocks each load's value stays at its lane's output."""
    return {
        task: (times[following] - times[task] - 1) % interval + 1
        for lane in lanes
        for task, following in zip(lane, lane[1:] + lane[:1], strict=True)
    }


def leads(dependences: Dependences, times: Times, interval: int) -> dict[Task, int]:
    """The loads that run ahead of a store that they may overlap, and by how many clocks."""
    found: dict[Task, int] = defaultdict(int)
    for store, load, _, distance, _ in dependences.doubtful:
        lead = times[store] - distance * interval - times[load]
        if lead > 0:
            found[load] = max(found[load], lead)
    return dict(found)


def queue_shortage(
    lanes: Lanes, ahead: Mapping[Task, int], times: Times, interval: int, geometry: Geometry
) -> str | None:
    """The queue that this schedule would overrun, if any."""
    commit = commit_time(times)
    if commit // interval >= geometry.iterations:
        return "commit queue"
    stores = [task for task in times if task.role is Role.STORE]
    for store in stores:
        older = (commit - times[store]) // interval * len(stores) + store.fields["position"]
        if older >= geometry.store_queue:
            return "store queue"
    for lane in lanes:
        remembered = [task for task in lane if task in ahead]
        for load in remembered:
            offsets = ((times[other] - times[load]) % interval for other in remembered)
            entries = sum(len(range(offset, ahead[load], interval)) for offset in offsets)
            if entries > geometry.load_history:
                return "load queue"
    return None
