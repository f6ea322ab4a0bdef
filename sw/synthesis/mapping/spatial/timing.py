"""Modulo scheduling. Elements are not shared, so only the lanes and the DELs are scarce."""

from collections import Counter, defaultdict
from collections.abc import Mapping

from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.sw.synthesis.mapping.dependences import Dependence
from systemorph.sw.synthesis.mapping.netlist import ACCESSING, COMMITTING, Role, Task
from systemorph.sw.synthesis.mapping.schedule import (
    CLOCKS_TO_COMMIT,
    Times,
    commit_time,
    earliest,
    heights,
)

_BUMPS_PER_ACCESS = 24  # to a later clock; more fills the lanes more often, and takes longer


def schedule(
    tasks: list[Task], dependences: list[Dependence], interval: int, geometry: Geometry
) -> Times | None:
    lanes = {Role.LOAD: geometry.load_lanes, Role.STORE: geometry.store_lanes}
    times = earliest(tasks, dependences, interval)
    if times is None:
        return None
    # An access with a long way to go after it, and above all one in a recurrence, keeps its clock.
    height = heights(tasks, dependences, interval) or times
    accesses = sorted((t for t in tasks if t.role in ACCESSING), key=lambda task: -height[task])

    for _ in range(1 + _BUMPS_PER_ACCESS * len(accesses)):
        taken: Counter[tuple[Role, int]] = Counter()
        for task in accesses:
            wanted = times[task]
            while taken[task.role, times[task] % interval] == lanes[task.role]:
                times[task] += 1
            taken[task.role, times[task] % interval] += 1
            if times[task] != wanted:
                break
        else:
            _shorten_lifetimes(times, dependences, interval, lanes, taken)
            return times
        times = earliest(tasks, dependences, interval, times)
        if times is None:
            return None
    return None


def _shorten_lifetimes(
    times: Times,
    dependences: list[Dependence],
    interval: int,
    lanes: Mapping[Role, int],
    taken: Counter[tuple[Role, int]],
) -> None:
    """Move tasks within their slack so that fewer values need a DEL. The commit stays put."""
    commit = commit_time(times)
    into: dict[Task, list[Dependence]] = defaultdict(list)
    out_of: dict[Task, list[Dependence]] = defaultdict(list)
    latest = {task: commit - CLOCKS_TO_COMMIT.get(task.role, 0) for task in times}
    for d in dependences:
        if d.after.role in COMMITTING:
            # The commit unit takes a value whenever it comes, so its ports follow their sources.
            latest[d.before] = min(latest[d.before], latest[d.after] - d.gap(interval))
        elif d.before is not d.after:
            into[d.after].append(d)
            out_of[d.before].append(d)
    loads = sum(task.role is Role.LOAD for task in times)
    lane_hold = max(1, min(interval, interval * lanes[Role.LOAD] // max(loads, 1)))

    def delays(source: Task) -> int:
        if source.invariant:
            return 0
        hold = lane_hold if source.role is Role.LOAD else interval
        covered, count = times[source] + source.latency + hold, 0
        needs = (times[d.after] + d.distance * interval for d in out_of[source] if d.by_wire)
        for need in sorted(needs):
            if need >= covered:
                covered, count = need + interval, count + 1
        return count

    def settle(task: Task, prefer_late: bool) -> None:
        low = max([0] + [times[d.before] + d.gap(interval) for d in into[task]])
        high = min([latest[task]] + [times[d.after] - d.gap(interval) for d in out_of[task]])
        if low >= high:
            return
        affected = {task, *(d.before for d in into[task] if d.by_wire)}
        if task.role in ACCESSING:
            taken[task.role, times[task] % interval] -= 1
        options = []
        for time in range(low, high + 1):
            if task.role not in ACCESSING or taken[task.role, time % interval] < lanes[task.role]:
                times[task] = time
                options.append((sum(map(delays, affected)), -time if prefer_late else time))
        times[task] = abs(min(options)[1])
        if task.role in ACCESSING:
            taken[task.role, times[task] % interval] += 1

    movable = [task for task in times if task.role not in COMMITTING and not task.invariant]
    for late in (True, False, True):
        # A value that waits for nobody gains nothing by being late, and a store frees its inputs.
        for task in sorted(movable, key=times.__getitem__, reverse=late):
            settle(task, late and bool(out_of[task]) and task.role is not Role.STORE)

    for task in times:
        if task.role in COMMITTING:
            times[task] = 0
    for d in dependences:
        if d.after.role in COMMITTING:
            times[d.after] = max(0, times[d.before] + d.gap(interval))
