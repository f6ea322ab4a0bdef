"""What must happen before what: through wires, and through memory."""

from typing import NamedTuple

from systemorph.rtl.dna_fabric import latencies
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

    def gap(self, interval: int) -> int:
        """The least that `after`'s clock may be above `before`'s, each in its own iteration."""
        return self.latency - self.distance * interval


def find_dependences(
    netlist: Netlist, assumptions: Assumptions
) -> tuple[list[Dependence], list[Dependence]]:
    """Those to keep, and those from a store to a load that may alias, which the hardware checks."""
    seen: dict[tuple[Site, Site], int] = {}
    waits = assumptions.waits | foreseen_waits(netlist.flow, assumptions.registers)
    for load_site, store_site, trips in waits:
        seen[load_site, store_site] = min(trips, seen.get((load_site, store_site), trips))
    ordered, may_alias = [], []
    for task in netlist.tasks:
        for _, wire in task.wires():
            ordered.append(Dependence(wire.task, task, wire.task.latency, wire.distance, True))
    for store in netlist.having(Role.STORE):
        for load in netlist.having(Role.LOAD):
            conflict = seen.get((load.access.site, store.access.site))
            wait, alias = _distances(netlist.flow, store.access, load.access, conflict)
            if store.access in load.access.passed and 0 in (wait, alias):
                ordered.append(Dependence(load, store, latencies.LOAD_TO_STORE, 0))
                wait, alias = wait or None, 0
            elif alias == 0 and assumptions.in_order:
                wait = 0
            if wait is not None:
                ordered.append(Dependence(store, load, latencies.STORE_TO_LOAD, wait))
            if alias is not None:
                may_alias.append(Dependence(store, load, latencies.STORE_TO_LOAD, alias))
    return ordered, may_alias


def _distances(
    flow: Dataflow, store: Access, load: Access, seen: int | None
) -> tuple[int | None, int | None]:
    """The least distance at which the load waits for the store, and at which it may overlap it."""
    if load.lies_in(flow.frame) and not store.in_frame:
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
            repeats = distance == 0 or not moves_on
            if repeats and store.overlaps(load, moved_by=distance * (stride or 0)):
                return distance, None
        if stride is not None:
            return None, None
        distances = range(1, distances.stop)

    waiting = (d for d in distances if seen is not None and flow.trips(store, load, d) >= seen)
    return next(waiting, None), next(iter(distances), None)
