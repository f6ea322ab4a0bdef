"""Sharing tasks among segments, so that few wires cross, and those of recurrences least."""

from collections import Counter, defaultdict
from collections.abc import Mapping

import networkx as nx

from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.rtl.dna_fabric.topology import Kind, elements
from systemorph.sw.synthesis.mapping.dependences import Dependence
from systemorph.sw.synthesis.mapping.netlist import COMPUTING, Role, Task

_RECURRENCE_WEIGHT = 6
_PASSES = 6


def capacity(geometry: Geometry, segment: int) -> Counter[Kind]:
    return Counter(element.kind for element in elements(geometry) if element.segment == segment)


def partition(
    tasks: list[Task], dependences: list[Dependence], geometry: Geometry, segments: int
) -> dict[Task, int] | None:
    """A segment for each computing task, using the first `segments`; None if they do not fit."""
    tasks = [task for task in tasks if task.role in COMPUTING]
    capacities = [capacity(geometry, segment) for segment in range(segments)]
    # Leave each segment a fair share, since its tasks also need its DELs.
    fair = -(-len(tasks) * 5 // (4 * segments))
    used: list[Counter[Role]] = [Counter() for _ in range(segments)]

    def fits(segment: int) -> bool:
        has, holds = capacities[segment], used[segment]
        alus = holds[Role.ALU] + holds[Role.PRODUCT]
        return (
            holds[Role.PRODUCT] <= has[Kind.AMAM]
            and holds[Role.LOOKUP] <= has[Kind.RAM]
            and alus <= min(fair, has[Kind.SMA] + has[Kind.AMAM])
        )

    # Tasks are listed depth first, so neighbours in the list are neighbours in the graph.
    where: dict[Task, int] = {}
    for rank, task in sorted(enumerate(tasks), key=lambda entry: entry[1].role is Role.ALU):
        wanted = rank * segments // len(tasks)
        for segment in sorted(range(segments), key=lambda other: abs(other - wanted)):
            used[segment][task.role] += 1
            if fits(segment):
                where[task] = segment
                break
            used[segment][task.role] -= 1
        else:
            return None
    if segments == 1:
        return where

    readers = _weighted_readers(dependences)
    nets: dict[Task, list[Task]] = defaultdict(list)
    for source, targets in readers.items():
        for task in dict.fromkeys((source, *targets)):
            nets[task].append(source)

    def cost(moved: tuple[Task, ...]) -> float:
        total = 0.0
        for source in {source: None for task in moved for source in nets[task]}:
            home = where[source]
            away = [(where[t], weight) for t, weight in readers[source].items() if where[t] != home]
            total += len({segment for segment, _ in away}) + sum(weight for _, weight in away)
        return total

    def move(task: Task, segment: int) -> None:
        used[where[task]][task.role] -= 1
        used[segment][task.role] += 1
        where[task] = segment

    def improve(task: Task, segment: int) -> bool:
        home, before = where[task], cost((task,))
        move(task, segment)
        gain = before - cost((task,))
        if gain > 0 and fits(segment):
            return True
        for other in (
            [t for t in tasks if where[t] == segment and t is not task] if gain > 0 else ()
        ):
            before = cost((other,))
            move(other, home)
            if fits(home) and fits(segment) and gain + before - cost((other,)) > 0:
                return True
            move(other, segment)
        move(task, home)
        return False

    for _ in range(_PASSES):
        moves = [improve(t, s) for t in tasks for s in range(segments) if s != where[t]]
        if not any(moves):
            break
    return where


def _weighted_readers(dependences: list[Dependence]) -> Mapping[Task, dict[Task, float]]:
    graph: nx.DiGraph[Task] = nx.DiGraph((d.before, d.after) for d in dependences)
    cycle_of = {
        task: number
        for number, component in enumerate(nx.strongly_connected_components(graph))
        for task in component
    }
    readers: dict[Task, dict[Task, float]] = defaultdict(dict)
    for before, after, *_ in dependences:
        if before.role in COMPUTING and after.role in COMPUTING:
            recurrent = cycle_of[before] == cycle_of[after]
            readers[before][after] = _RECURRENCE_WEIGHT if recurrent else 0.25
    return readers
