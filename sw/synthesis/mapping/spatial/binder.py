"""The paper's steps in turn (Yoshida, section 5), in as few segments as will do."""

from systemorph.rtl.dna_fabric import latencies
from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.sw.synthesis.errors import Limit, ShortageError, UnmappableError
from systemorph.sw.synthesis.mapping.binding import Binding, Feed
from systemorph.sw.synthesis.mapping.dependences import Dependence
from systemorph.sw.synthesis.mapping.netlist import COMMITTING, Netlist, Role, Task
from systemorph.sw.synthesis.mapping.sites import sites_of
from systemorph.sw.synthesis.mapping.spatial.delays import Connector, Wiring
from systemorph.sw.synthesis.mapping.spatial.lanes import assign_lanes, holds
from systemorph.sw.synthesis.mapping.spatial.partition import partition
from systemorph.sw.synthesis.mapping.spatial.place import ElementPlacer
from systemorph.sw.synthesis.mapping.spatial.timing import schedule

_ROUTINGS_TRIED = 2  # more maps more bodies, and spends longer on those that never fit


class SpatialBinder:
    def __init__(self, netlist: Netlist, dependences: list[Dependence], geometry: Geometry) -> None:
        self._netlist, self._dependences, self._geometry = netlist, dependences, geometry
        self._partitions: dict[int, dict[Task, int] | None] = {}
        self._routings = 0

    def bind(self, interval: int) -> Binding:
        shortage = ShortageError(Limit.SEGMENTS)
        for count in range(1, self._geometry.segments + 1):
            if count not in self._partitions:
                tasks = self._netlist.tasks
                self._partitions[count] = partition(tasks, self._dependences, self._geometry, count)
            if (segments := self._partitions[count]) is None:
                continue
            try:
                return self._bind(interval, segments)
            except ShortageError as error:
                shortage = error
                self._routings += error.limit is Limit.WIRES
                if self._routings == _ROUTINGS_TRIED:
                    raise UnmappableError("its wires cannot be routed") from None
        raise shortage

    def _bind(self, interval: int, segments: dict[Task, int]) -> Binding:
        geometry, netlist = self._geometry, self._netlist

        def crosses(d: Dependence) -> bool:
            return len({segments.get(d.before), segments.get(d.after)} - {None}) == 2

        dependences = [
            d._replace(latency=d.latency + crosses(d) * latencies.BRIDGE) for d in self._dependences
        ]
        times = schedule(netlist.tasks, dependences, interval, geometry)
        if times is None:
            raise ShortageError(Limit.CROSSINGS if any(map(crosses, dependences)) else Limit.LANES)
        loads = assign_lanes(Role.LOAD, times, dependences, interval, geometry)
        stores = assign_lanes(Role.STORE, times, dependences, interval, geometry)
        connector = Connector(Wiring(dict(times), dict(segments)), interval, geometry)
        wiring = connector.run(holds(loads, times, interval))
        placement = ElementPlacer(wiring, loads, geometry).run()

        sites, binding = sites_of(geometry), Binding(interval, wiring.times)
        binding.sites = {task: sites.elements[index] for task, index in placement.elements.items()}
        for site, lane in zip(sites.by_role[Role.STORE], stores, strict=True):
            binding.sites |= dict.fromkeys(lane, site)
        for task in netlist.having(*COMMITTING):
            (binding.sites[task],) = sites.of(task, netlist.flow)
        binding.mirrored = dict.fromkeys(placement.mirrored, True)
        for task, sources in wiring.sources.items():
            binding.feeds |= {(task, port): Feed(source) for port, source in sources.items()}
        return binding
