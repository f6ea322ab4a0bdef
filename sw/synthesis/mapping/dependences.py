"""What must happen before what: through wires, and through memory."""

from dataclasses import dataclass
from typing import NamedTuple

from systemorph.sw.synthesis.graph.addresses import overlap
from systemorph.sw.synthesis.graph.assumptions import Assumptions
from systemorph.sw.synthesis.graph.dataflow import Access, Dataflow, Site
from systemorph.sw.synthesis.graph.nodes import Op
from systemorph.sw.synthesis.graph.preview import foreseen_waits
from systemorph.sw.synthesis.mapping.netlist import Netlist, Role, Task

_FARTHEST = 32  # iterations; no more are ever in flight


class Dependence(NamedTuple):
    """`after`, `distance` iterations later, starts at least `latency` clocks after `before`."""

    before: Task
    after: Task
    latency: int
    distance: int
    by_wire: bool = False


@dataclass
class Dependences:
    ordered: list[Dependence]
    # A store and a later load that may overlap. If the load goes first, the hardware checks it.
    doubtful: list[Dependence]


def find_dependences(netlist: Netlist, assumptions: Assumptions) -> Dependences:
    seen: dict[tuple[Site, Site], int] = {}
    for load_site, store_site, distance in assumptions.waits | foreseen_waits(
        netlist.flow, assumptions.registers
    ):
        seen[load_site, store_site] = min(distance, seen.get((load_site, store_site), distance))
    found = Dependences([], [])
    for task in netlist.tasks:
        for _, wire in task.wires():
            found.ordered.append(
                Dependence(wire.task, task, wire.task.latency, wire.distance, True)
            )
    for store in netlist.having(Role.STORE):
        for load in netlist.having(Role.LOAD):
            assert store.access and load.access
            conflict = seen.get((load.access.site, store.access.site))
            wait, doubt = _distances(netlist.flow, store.access, load.access, conflict)
            if store.access in load.access.passed and 0 in (wait, doubt):
                found.ordered.append(Dependence(load, store, 1, 0))
                wait, doubt = wait or None, 0
            elif doubt == 0 and assumptions.in_order:
                wait = 0
            # A load sees a store of the same clock, by forwarding.
            if wait is not None:
                found.ordered.append(Dependence(store, load, 0, wait))
            if doubt is not None:
                found.doubtful.append(Dependence(store, load, 0, doubt))
    return found


def _distances(
    flow: Dataflow, store: Access, load: Access, conflict: int | None
) -> tuple[int | None, int | None]:
    """The least distance at which the load waits for the store, and at which it may overlap it."""
    if flow.is_fenced(load) and not store.in_frame:
        return None, None
    together = flow.graph.logic.both(store.predicate, load.predicate) is not False
    nearest = 0 if store.position < load.position and together else 1
    distances = range(nearest, _FARTHEST if flow.carried else 1)

    if store.sum.terms == load.sum.terms:
        stride = flow.stride(load)
        # An update in place at an address that comes from data, like a histogram's, tends to
        # repeat. A pointer that moves on by an unknown step does not.
        moves_on = stride is None and all(term.op is Op.REGISTER for term, _ in load.sum.terms)
        for distance in distances:
            offset = load.sum.offset + distance * (stride or 0)
            repeats = distance == 0 or not moves_on
            if repeats and overlap(store.sum.offset, store.size, offset, load.size):
                return distance, None
        if stride is not None:
            return None, None
        distances = range(1, distances.stop)

    waiting = (
        distance
        for distance in distances
        if conflict is not None and distance * flow.copies + load.copy - store.copy >= conflict
    )
    return next(waiting, None), next(iter(distances), None)
