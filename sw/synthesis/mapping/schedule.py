"""What the dependences alone say of when tasks can run."""

from collections.abc import Iterable, Mapping

from systemorph.rtl.dna_fabric import latencies
from systemorph.sw.synthesis.mapping.dependences import Dependence
from systemorph.sw.synthesis.mapping.netlist import ACCESSING, COMMITTING, Task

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
    return max(times[task] + CLOCKS_TO_COMMIT.get(task.role, 0) for task in own)


def heights(tasks: list[Task], dependences: list[Dependence], interval: int) -> Times | None:
    """How far each task is from the end, by the longest path."""
    backwards = [Dependence(d.after, d.before, d.latency, d.distance) for d in dependences[::-1]]
    return earliest(tasks, backwards, interval)
