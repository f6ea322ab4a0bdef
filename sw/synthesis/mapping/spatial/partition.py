"""Sharing tasks among segments, so that few wires cross, and those of recurrences least."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from math import ceil

import networkx as nx

from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.rtl.dna_fabric.topology import Kind, elements
from systemorph.sw.synthesis.mapping.dependences import Dependence
from systemorph.sw.synthesis.mapping.netlist import COMPUTING, Role, Task

# What a wire between segments costs, in bridges. A higher cost saves clocks, and spends bridges.
_RECURRENT_CROSSING, _OTHER_CROSSING = 6, 0.25
_HEADROOM = 1.25  # over an even share of the ALUs; more saves crossings, and strains the DELs
_PASSES = 6  # more saves a few crossings, and takes longer


def capacity(geometry: Geometry, segment: int) -> Counter[Kind]:
    return Counter(element.kind for element in elements(geometry) if element.segment == segment)


def partition(
    tasks: list[Task], dependences: list[Dependence], geometry: Geometry, segments: int
) -> dict[Task, int] | None:
    """A segment for each computing task, using the first `segments`; None if they do not fit."""
    tasks = [task for task in tasks if task.role in COMPUTING]
    capacities = [capacity(geometry, segment) for segment in range(segments)]
    fair = ceil(len(tasks) * _HEADROOM / segments)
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
        rivals = [t for t in tasks if where[t] == segment and t is not task] if gain > 0 else []
        for other in rivals:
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
    cycle_of = {task: cycle for cycle in nx.strongly_connected_components(graph) for task in cycle}
    readers: dict[Task, dict[Task, float]] = defaultdict(dict)
    for before, after, *_ in dependences:
        if before.role in COMPUTING and after.role in COMPUTING:
            recurrent = after in cycle_of[before]
            readers[before][after] = _RECURRENT_CROSSING if recurrent else _OTHER_CROSSING
    return readers
