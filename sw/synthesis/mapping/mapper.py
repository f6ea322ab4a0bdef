"""From a body to a mapping: the passes in order, at the shortest interval that works."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.rtl.dna_fabric.words import MAX_INTERVAL
from systemorph.sw.hotpath.body import Body
from systemorph.sw.synthesis.errors import TooLargeError, UnmappableError
from systemorph.sw.synthesis.graph.assumptions import Assumptions, Guest
from systemorph.sw.synthesis.graph.dataflow import Dataflow
from systemorph.sw.synthesis.graph.lift import lift
from systemorph.sw.synthesis.mapping.delays import ShortageError, Wiring, connect
from systemorph.sw.synthesis.mapping.dependences import Dependence, Dependences, find_dependences
from systemorph.sw.synthesis.mapping.lanes import Lanes, assign_lanes, holds, leads, queue_shortage
from systemorph.sw.synthesis.mapping.lower import lower
from systemorph.sw.synthesis.mapping.netlist import Netlist, Role, Task
from systemorph.sw.synthesis.mapping.partition import partition
from systemorph.sw.synthesis.mapping.place import Placement, place
from systemorph.sw.synthesis.mapping.schedule import commit_time, earliest, schedule

_INTERVALS_TRIED = 8
_ROUTINGS_TRIED = 2


@dataclass
class Mapping:
    body: Body
    flow: Dataflow
    interval: int  # MAX_INTERVAL for a body that does not loop
    lower_bound: int  # on the interval, from the graph before it met segments, DELs and queues
    limit: str  # what keeps the interval from being shorter
    commit: int  # the clock in which the first iteration retires
    wiring: Wiring
    load_lanes: Lanes
    store_lanes: Lanes
    ahead: frozenset[Task]
    placement: Placement

    @cached_property
    def census(self) -> Counter[Role]:
        return Counter(task.role for task in self.wiring.times)


def map_body(body: Body, guest: Guest, assumptions: Assumptions, geometry: Geometry) -> Mapping:
    """The effort is bounded by steps, so the result never depends on the host."""
    flow = lift(body, guest, assumptions, geometry)

    def attempt(split_products: bool) -> Mapping:
        netlist = lower(flow, careful=assumptions.careful, split_products=split_products)
        _check_size(netlist, geometry)
        return _Mapper(body, netlist, find_dependences(netlist, assumptions), geometry).run()

    mapping = attempt(split_products=False)
    if mapping.limit == "multipliers":
        with suppress(UnmappableError):
            return min(mapping, attempt(split_products=True), key=lambda found: found.interval)
    return mapping


def _check_size(netlist: Netlist, geometry: Geometry) -> None:
    count = Counter(task.role for task in netlist.tasks)
    store_slots = min(geometry.store_lanes * geometry.lane_slots, geometry.store_queue)
    demands = [
        ("ALUs", count[Role.ALU] + count[Role.PRODUCT], geometry.smas + geometry.amams),
        ("multipliers", count[Role.PRODUCT], geometry.amams),
        ("RAM elements", count[Role.LOOKUP], geometry.rams),
        ("load slots", count[Role.LOAD], geometry.load_lanes * geometry.lane_slots),
        ("store slots", count[Role.STORE], store_slots),
        ("branch probes", count[Role.PROBE], geometry.probes),
    ]
    if short := [demand for demand in demands if demand[1] > demand[2]]:
        raise TooLargeError(*min(short, key=lambda demand: demand[2] / demand[1]))


class _Mapper:
    def __init__(
        self, body: Body, netlist: Netlist, dependences: Dependences, geometry: Geometry
    ) -> None:
        self._body = body
        self._netlist = netlist
        self._dependences = dependences
        self._geometry = geometry
        self._loops = netlist.flow.carried is not None

    def run(self) -> Mapping:
        geometry, tasks, ordered = self._geometry, self._netlist.tasks, self._dependences.ordered
        bound, limit = self._lower_bound() if self._loops else (MAX_INTERVAL, "no loop")
        partitions: dict[int, dict[Task, int] | None] = {}
        routings, shortage = 0, "segments"
        for interval in self._intervals(bound):
            for count in range(1, geometry.segments + 1):
                if count not in partitions:
                    partitions[count] = partition(tasks, ordered, geometry, count)
                if (segments := partitions[count]) is None:
                    continue
                try:
                    return self._map(interval, segments, bound, limit)
                except ShortageError as error:
                    shortage = str(error)
                    routings += shortage == "wires"
                    if routings == _ROUTINGS_TRIED:
                        raise UnmappableError("its wires cannot be routed") from None
            limit = shortage
        raise UnmappableError(f"no schedule fits the array's {shortage}")

    def _intervals(self, interval: int) -> Iterator[int]:
        for attempt in range(_INTERVALS_TRIED):
            if interval <= MAX_INTERVAL:
                yield interval
            interval += 1 if attempt < 3 else max(1, interval // 4)

    def _lower_bound(self) -> tuple[int, str]:
        geometry, netlist = self._geometry, self._netlist
        low, high = 1, MAX_INTERVAL
        while low < high:
            middle = min((low + high) // 2, 2 * low)
            if earliest(netlist.tasks, self._dependences.ordered, middle):
                high = middle
            else:
                low = middle + 1
        wires = [dependence for dependence in self._dependences.ordered if dependence.by_wire]
        through_memory = low > 1 and earliest(netlist.tasks, wires, low - 1)
        bounds = {
            "a recurrence through memory" if through_memory else "a recurrence": low,
            "load lanes": -(-len(netlist.having(Role.LOAD)) // geometry.load_lanes),
            "store lanes": -(-len(netlist.having(Role.STORE)) // geometry.store_lanes),
            "multipliers": max((task.latency for task in netlist.having(Role.PRODUCT)), default=0),
        }
        limit = max(bounds, key=bounds.__getitem__)
        return bounds[limit], limit if bounds[limit] > 1 else "the clock"

    def _map(self, interval: int, segments: dict[Task, int], bound: int, limit: str) -> Mapping:
        geometry, netlist = self._geometry, self._netlist

        def crosses(d: Dependence) -> bool:
            return len({segments.get(d.before), segments.get(d.after)} - {None}) == 2

        dependences = [
            d._replace(latency=d.latency + crosses(d)) for d in self._dependences.ordered
        ]
        times = schedule(netlist.tasks, dependences, interval, geometry)
        if times is None:
            raise ShortageError("segment crossings" if any(map(crosses, dependences)) else "lanes")
        commit = commit_time(times)
        if not self._loops and commit >= interval:
            raise ShortageError("longest interval")

        wanted: dict[Task, int] = {}
        for before, after, latency, distance, by_wire in dependences:
            if by_wire and before.role is Role.LOAD:
                hold = times[after] + distance * interval - times[before] - latency + 1
                wanted[before] = max(wanted.get(before, 0), hold)
        loads, stores = (
            assign_lanes(netlist.having(role), count, times, interval, wanted, geometry.lane_slots)
            for role, count in (
                (Role.LOAD, geometry.load_lanes),
                (Role.STORE, geometry.store_lanes),
            )
        )
        if loads is None or stores is None:
            raise ShortageError("lane slots")
        ahead = leads(self._dependences, times, interval)
        if queue := queue_shortage(loads, ahead, times, interval, geometry):
            raise ShortageError(queue)

        wiring = connect(times, segments, holds(loads, times, interval), interval, geometry)
        lane_of = {task: number for number, lane in enumerate(loads) for task in lane}
        return Mapping(
            body=self._body,
            flow=netlist.flow,
            interval=interval,
            lower_bound=bound,
            limit=limit,
            commit=commit,
            wiring=wiring,
            load_lanes=loads,
            store_lanes=stores,
            ahead=frozenset(ahead),
            placement=place(wiring, lane_of, geometry),
        )
