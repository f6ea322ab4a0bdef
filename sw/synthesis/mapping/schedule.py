"""What the dependences alone say of when tasks can run."""

from collections.abc import Iterable, Mapping

from systemorph.rtl.dna_fabric import latencies
from systemorph.rtl.dna_fabric.words import TARGET_PORT, Action
from systemorph.sw.synthesis.graph.dataflow import Dataflow, Probe, Write
from systemorph.sw.synthesis.mapping.dependences import Dependence
from systemorph.sw.synthesis.mapping.netlist import ACCESSING, COMMITTING, Role, Task

Times = dict[Task, int]

_HORIZON = 255  # clocks of an iteration; more allows longer ones, and is slower to give up
CLOCKS_TO_COMMIT = {
    **dict.fromkeys(ACCESSING, latencies.ACCESS_TO_COMMIT),
    **dict.fromkeys(COMMITTING, latencies.SAMPLE_TO_COMMIT),
}


def earliest(
    tasks: Iterable[Task], dependences: list[Dependence], interval: int, start: Times | None = None
) -> Times | None:
    """Longest paths, or None if a recurrence takes longer than the interval."""
    times = start or dict.fromkeys(tasks, 0)
    edges = [(d.before, d.after, d.gap(interval)) for d in dependences]
    # Edges are nearly in topological order, and each pass settles one that is not.
    for _ in range(2 + sum(d.distance > 0 or not d.by_wire for d in dependences)):
        changed = False
        for before, after, gap in edges:
            if times[before] + gap > times[after]:
                times[after], changed = times[before] + gap, True
        if not changed:
            return times
        if max(times.values()) > _HORIZON:
            break
    return None


def commit_time(times: Mapping[Task, int]) -> int:
    """A task that only passes a value on may do so after the commit, for the next iteration."""
    own = (task for task in times if not task.passes_on)
    return max(times[task] + _clocks_to_commit(task) for task in own)


def exit_times(flow: Dataflow, times: Mapping[Task, int]) -> dict[Probe, int]:
    """When each probe that ends an iteration may do so: once all before it on its path is done."""
    logic, number = flow.graph.logic, {probe: place for place, probe in enumerate(flow.probes)}

    def waits(probe: Probe, task: Task) -> bool:
        if isinstance(other := task.work, Probe):
            meet = logic.both(other.predicate, probe.predicate) is not False
            return meet and number[other] <= number[probe]
        if probe.action is Action.FAIL:
            return False
        if isinstance(write := task.work, Write):
            return write.holds_at(number[probe]) and (
                probe.computed or write.register != TARGET_PORT
            )
        if task.role is Role.STORE:  # on any path, as the queue commits them in a row
            return task.access.position < probe.stores
        meet = logic.both(task.access.predicate, probe.predicate) is not False
        return meet and task.access.after <= number[probe]

    ends = {
        t: time + _clocks_to_commit(t) for t, time in times.items() if t.role in CLOCKS_TO_COMMIT
    }
    latest_first = sorted(ends, key=lambda task: -ends[task])
    return {
        probe: next(ends[task] for task in latest_first if waits(probe, task))
        for probe in flow.probes
        if probe.action is not Action.COUNT
    }


def _clocks_to_commit(task: Task) -> int:
    if isinstance(task.work, Write) and task.work.register == TARGET_PORT:
        return latencies.TARGET_TO_COMMIT
    return CLOCKS_TO_COMMIT.get(task.role, 0)


def heights(tasks: list[Task], dependences: list[Dependence], interval: int) -> Times | None:
    """How far each task is from the end, by the longest path."""
    backwards = [Dependence(d.after, d.before, d.latency, d.distance) for d in dependences[::-1]]
    return earliest(tasks, backwards, interval)
