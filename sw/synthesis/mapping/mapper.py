"""From a body to a mapping: the passes in order, at the shortest interval that works."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from systemorph.rtl.dna_fabric import latencies
from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.rtl.dna_fabric.words import FLAGS_REGISTER, FRAME_REGISTER, MAX_INTERVAL
from systemorph.sw.hotpath.body import Body
from systemorph.sw.isa.location import Location
from systemorph.sw.synthesis.errors import Limit, ShortageError, TooLargeError, UnmappableError
from systemorph.sw.synthesis.graph.assumptions import Assumptions, GuestView
from systemorph.sw.synthesis.graph.dataflow import Dataflow
from systemorph.sw.synthesis.graph.lift import lift
from systemorph.sw.synthesis.mapping.delays import Connector, Wiring
from systemorph.sw.synthesis.mapping.dependences import Dependence, find_dependences
from systemorph.sw.synthesis.mapping.lanes import Lanes, assign_lanes, check_queues, holds, leads
from systemorph.sw.synthesis.mapping.lower import lower
from systemorph.sw.synthesis.mapping.netlist import Netlist, Role, Task
from systemorph.sw.synthesis.mapping.partition import partition
from systemorph.sw.synthesis.mapping.place import ElementPlacer, Placement
from systemorph.sw.synthesis.mapping.schedule import commit_time, earliest, schedule

# Trying more maps more bodies, and spends longer on those that never fit.
_INTERVALS_TRIED, _ROUTINGS_TRIED = 8, 2
_SINGLE_STEPS = 3  # of the interval, before it grows by quarters and may overshoot


@dataclass
class Mapping:
    body: Body
    flow: Dataflow
    interval: int  # MAX_INTERVAL for a body that does not loop
    lower_bound: int  # on the interval, from the graph before it met segments, DELs and queues
    limit: Limit | None  # what keeps a loop's interval from being shorter
    commit: int  # the clock in which the first iteration retires
    wiring: Wiring
    load_lanes: Lanes
    store_lanes: Lanes
    ahead: frozenset[Task]
    placement: Placement

    @cached_property
    def census(self) -> Counter[Role]:
        return Counter(task.role for task in self.wiring.times)


Contexts = dict[Location, Mapping]  # a region's, by head; the hot loop's is first


def map_body(body: Body, guest: GuestView, assumptions: Assumptions, geometry: Geometry) -> Mapping:
    """The effort is bounded by steps, so the result never depends on the host."""
    if (guest.isa.flags_register, guest.isa.stack_pointer) != (FLAGS_REGISTER, FRAME_REGISTER):
        raise UnmappableError("the array's registers do not mirror the guest's")
    flow = lift(body, guest, assumptions, geometry)

    def attempt(split_products: bool) -> Mapping:
        netlist = lower(flow, careful=assumptions.careful, split_products=split_products)
        _check_size(netlist, geometry)
        return _Mapper(netlist, assumptions, geometry).run()

    mapping = attempt(split_products=False)
    if mapping.limit is Limit.MULTIPLIERS:
        with suppress(UnmappableError):
            return min(mapping, attempt(split_products=True), key=lambda found: found.interval)
    return mapping


def _check_size(netlist: Netlist, geometry: Geometry) -> None:
    count = Counter(task.role for task in netlist.tasks)
    store_slots = min(geometry.store_lanes * geometry.lane_slots, geometry.store_queue)
    demands = [
        (Limit.ALUS, count[Role.ALU] + count[Role.PRODUCT], geometry.smas + geometry.amams),
        (Limit.MULTIPLIERS, count[Role.PRODUCT], geometry.amams),
        (Limit.RAMS, count[Role.LOOKUP], geometry.rams),
        (Limit.LOAD_SLOTS, count[Role.LOAD], geometry.load_lanes * geometry.lane_slots),
        (Limit.STORE_SLOTS, count[Role.STORE], store_slots),
        (Limit.PROBES, count[Role.PROBE], geometry.probes),
    ]
    if short := [demand for demand in demands if demand[1] > demand[2]]:
        raise TooLargeError(*min(short, key=lambda demand: demand[2] / demand[1]))


class _Mapper:
    def __init__(self, netlist: Netlist, assumptions: Assumptions, geometry: Geometry) -> None:
        self._netlist = netlist
        self._ordered, self._may_alias = find_dependences(netlist, assumptions)
        self._geometry = geometry
        self._loops = netlist.flow.carried is not None

    def run(self) -> Mapping:
        geometry, tasks, ordered = self._geometry, self._netlist.tasks, self._ordered
        bound, limit = self._lower_bound() if self._loops else (MAX_INTERVAL, None)
        partitions: dict[int, dict[Task, int] | None] = {}
        routings, shortage = 0, Limit.SEGMENTS
        for interval in self._intervals(bound):
            for count in range(1, geometry.segments + 1):
                if count not in partitions:
                    partitions[count] = partition(tasks, ordered, geometry, count)
                if (segments := partitions[count]) is None:
                    continue
                try:
                    return self._map(interval, segments, bound, limit)
                except ShortageError as error:
                    shortage = error.limit
                    routings += shortage is Limit.WIRES
                    if routings == _ROUTINGS_TRIED:
                        raise UnmappableError("its wires cannot be routed") from None
            limit = shortage
        raise UnmappableError(f"no schedule fits the array's {shortage}")

    def _intervals(self, interval: int) -> Iterator[int]:
        for attempt in range(_INTERVALS_TRIED):
            if interval <= MAX_INTERVAL:
                yield interval
            interval += 1 if attempt < _SINGLE_STEPS else max(1, interval // 4)

    def _lower_bound(self) -> tuple[int, Limit]:
        geometry, netlist = self._geometry, self._netlist
        low, high = 1, MAX_INTERVAL
        while low < high:
            middle = min((low + high) // 2, 2 * low)
            if earliest(netlist.tasks, self._ordered, middle):
                high = middle
            else:
                low = middle + 1
        wires = [dependence for dependence in self._ordered if dependence.by_wire]
        through_memory = low > 1 and earliest(netlist.tasks, wires, low - 1)
        bounds = {
            Limit.MEMORY_RECURRENCE if through_memory else Limit.RECURRENCE: low,
            Limit.LOAD_LANES: -(-len(netlist.having(Role.LOAD)) // geometry.load_lanes),
            Limit.STORE_LANES: -(-len(netlist.having(Role.STORE)) // geometry.store_lanes),
            Limit.MULTIPLIERS: max((t.latency for t in netlist.having(Role.PRODUCT)), default=0),
        }
        limit = max(bounds, key=bounds.__getitem__)
        return bounds[limit], limit if bounds[limit] > 1 else Limit.CLOCK

    def _map(
        self, interval: int, segments: dict[Task, int], bound: int, limit: Limit | None
    ) -> Mapping:
        geometry, netlist = self._geometry, self._netlist

        def crosses(d: Dependence) -> bool:
            return len({segments.get(d.before), segments.get(d.after)} - {None}) == 2

        dependences = [
            d._replace(latency=d.latency + crosses(d) * latencies.BRIDGE) for d in self._ordered
        ]
        times = schedule(netlist.tasks, dependences, interval, geometry)
        if times is None:
            raise ShortageError(Limit.CROSSINGS if any(map(crosses, dependences)) else Limit.LANES)
        commit = commit_time(times)
        if not self._loops and commit >= interval:
            raise ShortageError(Limit.INTERVAL)

        loads = assign_lanes(Role.LOAD, times, dependences, interval, geometry)
        stores = assign_lanes(Role.STORE, times, dependences, interval, geometry)
        ahead = leads(self._may_alias, times, interval)
        check_queues(loads, ahead, times, interval, geometry)
        connector = Connector(Wiring(dict(times), dict(segments)), interval, geometry)
        wiring = connector.run(holds(loads, times, interval))
        return Mapping(
            body=netlist.flow.body,
            flow=netlist.flow,
            interval=interval,
            lower_bound=bound,
            limit=limit,
            commit=commit,
            wiring=wiring,
            load_lanes=loads,
            store_lanes=stores,
            ahead=frozenset(ahead),
            placement=ElementPlacer(wiring, loads, geometry).run(),
        )
