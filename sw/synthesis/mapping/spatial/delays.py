"""Carrying values through time and space: DELs even out path lengths, bridges cross segments."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from systemorph.rtl.dna_fabric import latencies
from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.rtl.dna_fabric.topology import Kind
from systemorph.sw.synthesis.errors import Limit, ShortageError
from systemorph.sw.synthesis.mapping.netlist import Port, Role, Task, Wire
from systemorph.sw.synthesis.mapping.schedule import Times
from systemorph.sw.synthesis.mapping.spatial.partition import capacity
from systemorph.sw.synthesis.mapping.work import COPY_A, Delay

_FOREVER = 1 << 16


@dataclass
class Wiring:
    """The tasks with their DELs and bridges. `sources` says whose output each input takes."""

    times: Times
    segments: dict[Task, int]
    sources: dict[Task, dict[Port, Task]] = field(default_factory=lambda: defaultdict(dict))


class _Need(NamedTuple):
    time: int
    reader: Task
    port: Port


class _Holder(NamedTuple):
    """An output that shows the value for `clocks` from `first` on."""

    task: Task
    first: int
    clocks: int


class Connector:
    """Adds the DELs and bridges that one schedule needs."""

    def __init__(self, wiring: Wiring, interval: int, geometry: Geometry) -> None:
        self._wiring = wiring
        self._interval = interval
        self._geometry = geometry
        self._free = [capacity(geometry, segment) for segment in range(geometry.segments)]
        self._spare_alus = [has[Kind.SMA] + has[Kind.AMAM] for has in self._free]
        for task, segment in wiring.segments.items():
            self._spare_alus[segment] -= task.role is not Role.LOOKUP

    def run(self, lane_holds: Mapping[Task, int]) -> Wiring:
        wiring = self._wiring
        needs: dict[Task, dict[int | None, list[_Need]]] = defaultdict(lambda: defaultdict(list))
        for reader, time in wiring.times.items():
            for port, wire in reader.wires():
                need = _Need(time + wire.distance * self._interval, reader, port)
                needs[wire.task][wiring.segments.get(reader)].append(need)

        at_edge = []
        for source, by_segment in needs.items():
            ready = wiring.times[source] + source.latency
            hold = _FOREVER if source.invariant else lane_holds.get(source, self._interval)
            origin = _Holder(source, ready, hold)
            home = wiring.segments.get(source)
            visible = [origin]
            for segment, wanted in by_segment.items():
                if segment is not None:
                    far = home not in (None, segment)
                    holders = [self._bridge(origin, wanted, segment) if far else origin]
                    self._serve(wanted, holders, segment)
                    visible += holders[1:]
            at_edge.append((by_segment.get(None, []), visible, home))
        # Lanes and the commit unit see every DEL, so they take what is left.
        for wanted, visible, home in at_edge:
            self._serve(wanted, visible, home)
        self._check_room()
        return wiring

    def _bridge(self, origin: _Holder, needs: list[_Need], segment: int) -> _Holder:
        latest = min(need.time for need in needs) - latencies.BRIDGE
        sample = min(latest, origin.first + origin.clocks - 1)
        hold = _FOREVER if origin.task.invariant else self._interval
        self._free[segment][Kind.BRIDGE] -= 1
        bridge = self._add(Role.BRIDGE, origin.task, sample, 0, segment)
        return _Holder(bridge, sample + latencies.BRIDGE, hold)

    def _serve(self, needs: list[_Need], holders: list[_Holder], segment: int | None) -> None:
        """Connect each need to a holder, adding DELs on the first holder where there is none."""
        for need in sorted(needs, key=lambda need: need.time):
            holder = next((h for h in holders if 0 <= need.time - h.first < h.clocks), None)
            if holder is None:
                holder = self._delay(holders[0], need.time, segment)
                holders.append(holder)
            self._wiring.sources[need.reader][need.port] = holder.task

    def _delay(self, origin: _Holder, time: int, segment: int | None) -> _Holder:
        interval = self._interval
        if segment is None:
            segment = max(range(len(self._free)), key=lambda s: self._free[s][Kind.DEL])
        # Show the value from as late as possible, so that one DEL serves later readers too.
        latest, shown = time - latencies.DELAY, range(origin.first, origin.first + origin.clocks)
        sample = min(shown, key=lambda clock: (latest - clock) % interval)
        depth = (latest - sample) // interval
        if depth >= self._geometry.delay_depth:
            raise ShortageError(Limit.DELAY_DEPTH)
        self._free[segment][Kind.DEL] -= 1
        delay = self._add(Role.DELAY, origin.task, sample, depth, segment)
        return _Holder(delay, sample + latencies.DELAY + depth * interval, interval)

    def _add(self, role: Role, source: Task, sample: int, depth: int, segment: int) -> Task:
        task = Task(role, Delay(depth), {"a": Wire(source)})
        self._wiring.times[task] = sample % self._interval
        self._wiring.segments[task] = segment
        self._wiring.sources[task]["a"] = source
        return task

    def _check_room(self) -> None:
        """Where DELs run out, an idle ALU can hold a value for one interval, as it is as quick."""
        for task, segment in self._wiring.segments.items():
            free = self._free[segment]
            shallow = task.role is Role.DELAY and task.work == Delay(0)
            if shallow and free[Kind.DEL] < 0 and self._spare_alus[segment] > 0:
                task.role, task.work = Role.ALU, COPY_A
                free[Kind.DEL] += 1
                self._spare_alus[segment] -= 1
        for kind, limit in ((Kind.BRIDGE, Limit.BRIDGES), (Kind.DEL, Limit.DELAYS)):
            if any(free[kind] < 0 for free in self._free):
                raise ShortageError(limit)
