"""From a body to a mapping: the passes in order, at the shortest interval that works."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.rtl.dna_fabric.words import MAX_INTERVAL
from systemorph.sw.hotpath.body import Body
from systemorph.sw.isa.location import Location
from systemorph.sw.synthesis.errors import Limit, ShortageError, TooLargeError, UnmappableError
from systemorph.sw.synthesis.graph.assumptions import Assumptions, GuestView
from systemorph.sw.synthesis.graph.dataflow import Dataflow, Probe
from systemorph.sw.synthesis.graph.lift import lift
from systemorph.sw.synthesis.mapping.binding import Binding, Slot
from systemorph.sw.synthesis.mapping.dependences import find_dependences
from systemorph.sw.synthesis.mapping.lower import lower
from systemorph.sw.synthesis.mapping.netlist import Netlist, Role, Task
from systemorph.sw.synthesis.mapping.queues import check_queues, leads
from systemorph.sw.synthesis.mapping.schedule import commit_time, earliest, exit_times
from systemorph.sw.synthesis.mapping.sites import Site, sites_of
from systemorph.sw.synthesis.mapping.spatial.binder import SpatialBinder
from systemorph.sw.synthesis.mapping.temporal.binder import TemporalBinder

# Trying more maps more bodies, and spends longer on those that never fit.
_INTERVALS_TRIED = 8
_SINGLE_STEPS = 3  # of the interval, before it grows by quarters and may overshoot


@dataclass(eq=False)
class Mapping:
    flow: Dataflow
    geometry: Geometry
    binding: Binding
    lower_bound: int  # on the interval, from the graph before it met wires and queues
    limit: Limit | None  # what keeps a loop's interval from being shorter
    commit: int  # the clock in which the first iteration retires
    ahead: frozenset[Task]

    @property
    def body(self) -> Body:
        return self.flow.body

    @property
    def interval(self) -> int:
        """MAX_INTERVAL for a body that does not loop."""
        return self.binding.interval

    @cached_property
    def slots(self) -> dict[Site, dict[int, Slot]]:
        return self.binding.slots()

    @cached_property
    def early_exits(self) -> dict[Probe, int]:
        """The probes that have a clock of their own to commit in."""
        early = self.geometry.resident and not self.flow.carried
        return exit_times(self.flow, self.binding.times) if early else {}

    @cached_property
    def census(self) -> Counter[Role]:
        return Counter(task.role for task in self.binding.times)


Contexts = dict[Location, Mapping]  # a region's, by head; the hot loop's is first


def map_body(body: Body, guest: GuestView, assumptions: Assumptions, geometry: Geometry) -> Mapping:
    """The effort is bounded by steps, so the result never depends on the host."""
    flow = lift(body, guest, assumptions, geometry)
    assumptions = assumptions.renamed(flow.renaming)

    def attempt(split_products: bool) -> Mapping:
        netlist = lower(flow, geometry, careful=assumptions.careful, split_products=split_products)
        if all(task.passes_on for task in netlist.tasks):
            raise UnmappableError("it spins, and does no work")
        _check_size(netlist, geometry)
        return _Mapper(netlist, assumptions, geometry).run()

    mapping = attempt(split_products=False)
    if mapping.limit is Limit.MULTIPLIERS and any(t.issue > 1 for t in mapping.binding.times):
        with suppress(UnmappableError):
            return min(mapping, attempt(split_products=True), key=lambda found: found.interval)
    return mapping


def _check_size(netlist: Netlist, geometry: Geometry) -> None:
    count = Counter(task.role for task in netlist.tasks)
    store_slots = min(geometry.store_lanes * geometry.lane_slots, geometry.store_queue)
    demands = [
        (Limit.ALUS, count[Role.ALU] + count[Role.PRODUCT], geometry.operations),
        (Limit.MULTIPLIERS, count[Role.PRODUCT], geometry.amams * geometry.slots),
        (Limit.RAMS, count[Role.LOOKUP], geometry.rams * geometry.slots),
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
        geometry, netlist = self._geometry, self._netlist
        bound, limit = self._lower_bound() if self._loops else (MAX_INTERVAL, None)
        binder = (TemporalBinder if geometry.shared else SpatialBinder)(
            netlist, self._ordered, geometry
        )
        for interval in self._intervals(bound):
            try:
                binding = binder.bind(interval)
                commit = commit_time(binding.times)
                if not self._loops and commit >= interval:
                    raise ShortageError(Limit.INTERVAL)
                ahead = leads(self._may_alias, binding)
                check_queues(binding, ahead, geometry)
            except ShortageError as error:
                limit = error.limit
                continue
            return Mapping(netlist.flow, geometry, binding, bound, limit, commit, frozenset(ahead))
        raise UnmappableError(f"no schedule fits the array's {limit}")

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
        products = [task.issue for task in netlist.having(Role.PRODUCT)]
        ports = Counter(
            sites_of(geometry).of(t, netlist.flow)[0] for t in netlist.having(Role.WRITE)
        )

        def clocks(work: int, sites: int) -> int:
            return -(-work // max(sites, 1))

        alu_work = len(netlist.having(Role.ALU)) + sum(products)
        bounds = {
            Limit.MEMORY_RECURRENCE if through_memory else Limit.RECURRENCE: low,
            Limit.LOAD_LANES: clocks(len(netlist.having(Role.LOAD)), geometry.load_lanes),
            Limit.STORE_LANES: clocks(len(netlist.having(Role.STORE)), geometry.store_lanes),
            Limit.MULTIPLIERS: max([clocks(sum(products), geometry.amams), *products]),
            Limit.ALUS: clocks(alu_work, geometry.smas + geometry.amams),
            Limit.RAMS: clocks(len(netlist.having(Role.LOOKUP)), geometry.rams),
            Limit.WRITE_PORTS: max(ports.values(), default=0),
        }
        limit = max(bounds, key=bounds.__getitem__)
        return bounds[limit], limit if bounds[limit] > 1 else Limit.CLOCK
