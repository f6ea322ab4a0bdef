"""Modulo scheduling with placement and routing, one task at a time, the longest way to go first.

A recurrence is placed as a whole, and moved to a later start if it does not close. When a task
cannot be routed, the attempt begins again with that task right behind its producers. Stores
that would overrun their queue are held back in the same way.
"""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator

import networkx as nx

from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.rtl.dna_fabric.topology import Kind
from systemorph.rtl.dna_fabric.words import MAX_INTERVAL
from systemorph.sw.synthesis.errors import Limit, ShortageError
from systemorph.sw.synthesis.mapping.binding import Binding
from systemorph.sw.synthesis.mapping.dependences import Dependence
from systemorph.sw.synthesis.mapping.netlist import COMMITTING, Netlist, Port, Role, Task, Wire
from systemorph.sw.synthesis.mapping.queues import early_stores
from systemorph.sw.synthesis.mapping.schedule import earliest, heights
from systemorph.sw.synthesis.mapping.sites import Site, can_mirror, sites_of
from systemorph.sw.synthesis.mapping.temporal.reservations import Reservations
from systemorph.sw.synthesis.mapping.temporal.router import Router

# Each of these finds a shorter interval more often, and is slower to give up.
_ATTEMPTS = 5
_RECURRENCE_STARTS = 8
_CLOCKS_TRIED = 4  # in which a task has a free site

Group = list[Task]  # a recurrence, or one task that is in none


class TemporalBinder:
    def __init__(self, netlist: Netlist, dependences: list[Dependence], geometry: Geometry) -> None:
        self._tasks, self._dependences = netlist.tasks, dependences
        self._geometry, self._sites = geometry, sites_of(geometry)
        self._choices = {task: self._sites.of(task, netlist.flow) for task in netlist.tasks}
        # Where words come from pools, a body that runs once is bound to take few, and evenly.
        self._frugal = geometry.resident and not netlist.flow.carried
        self._turn = netlist.flow.body.head * 0x9E3779B1 >> 16 if geometry.resident else 0
        self._multiplies = bool(netlist.having(Role.PRODUCT))
        self._into: dict[Task, list[Dependence]] = defaultdict(list)
        self._out_of: dict[Task, list[Dependence]] = defaultdict(list)
        self._readers: dict[Task, list[tuple[Task, Port, Wire]]] = defaultdict(list)
        for d in dependences:
            self._into[d.after].append(d)
            self._out_of[d.before].append(d)
        for task in netlist.tasks:
            for port, wire in task.wires():
                self._readers[wire.task].append((task, port, wire))

        number = {task: place for place, task in enumerate(netlist.tasks)}
        graph: nx.DiGraph[int] = nx.DiGraph(
            (number[d.before], number[d.after]) for d in dependences
        )
        graph.add_nodes_from(number.values())
        components = sorted(map(sorted, nx.strongly_connected_components(graph)))
        self._groups = [[netlist.tasks[place] for place in each] for each in components]
        self._group_of = {task: n for n, group in enumerate(self._groups) for task in group}

    def bind(self, interval: int) -> Binding:
        height = heights(self._tasks, self._dependences, interval)
        if height is None:
            raise ShortageError(Limit.RECURRENCE)
        self._height = height
        self._release: dict[Task, int] = {}
        # The commit unit has no register files, so it must take a value while it is on the wire.
        urgent = {self._group_of[t] for t in self._tasks if t.role in COMMITTING and any(t.wires())}
        for _ in range(_ATTEMPTS):
            self._table = Reservations(interval, frugal=self._frugal)
            self._router = Router(self._table, self._sites)
            failed = next((n for n in self._order(urgent) if not self._place_group(n)), None)
            if failed is None:
                if not (early := early_stores(self._table.binding, self._geometry)):
                    return self._table.binding
                self._release |= early
            elif failed in urgent:
                break
            else:
                urgent.add(failed)
        raise ShortageError(Limit.STORE_QUEUE if failed is None else Limit.WIRES)

    def _order(self, urgent: set[int]) -> Iterator[int]:
        """Groups, each after all that it depends on."""
        group_of = self._group_of
        waits = Counter(
            group_of[d.after] for d in self._dependences if group_of[d.before] != group_of[d.after]
        )

        def rank(number: int) -> tuple[bool, int, int]:
            return (
                number not in urgent,
                -max(map(self._height.__getitem__, self._groups[number])),
                number,
            )

        ready = sorted(rank(number) for number in range(len(self._groups)) if not waits[number])
        while ready:
            *_, number = heapq.heappop(ready)
            yield number
            for task in self._groups[number]:
                for d in self._out_of[task]:
                    if (later := group_of[d.after]) != number:
                        waits[later] -= 1
                        if not waits[later]:
                            heapq.heappush(ready, rank(later))

    def _place_group(self, number: int) -> bool:
        group, table = self._groups[number], self._table
        if len(group) == 1:
            return self._place(group[0], self._earliest(group[0]))
        interval, times = table.binding.interval, table.binding.times
        inner = [
            d for task in group for d in self._into[task] if self._group_of[d.before] == number
        ]
        starts = {task: self._earliest(task) for task in group}
        for _ in range(_RECURRENCE_STARTS):
            if earliest(group, inner, interval, starts) is None:
                return False
            mark = table.mark()
            order = sorted(group, key=lambda task: (starts[task], -self._height[task]))
            for task in order:
                start = max(starts[task], self._earliest(task))
                if not self._place(task, start):
                    break
            else:
                return True
            # Give it more time before its readers in the next iteration.
            placed = [d for d in self._out_of[task] if d.after in times]
            first = min(placed, key=lambda d: times[d.after] - d.gap(interval), default=None)
            if first:
                starts[first.after] = max(times[first.after] + 1, start + first.gap(interval))
            else:
                starts[order[0]] += 1
            table.undo(mark)
        return False

    def _earliest(self, task: Task) -> int:
        times, interval = self._table.binding.times, self._table.binding.interval
        placed = (d for d in self._into[task] if d.before in times)
        return max(
            [self._release.get(task, 0), *(times[d.before] + d.gap(interval) for d in placed)]
        )

    def _place(self, task: Task, start: int) -> bool:
        table, binding = self._table, self._table.binding
        deadlines = (
            binding.times[d.after] - d.gap(binding.interval)
            for d in self._out_of[task]
            if d.after in binding.times
        )
        # A relay takes a clock, which may be the one that begins the second interval.
        last = min([start + binding.interval + 1, 2 * MAX_INTERVAL, *deadlines])
        sites = self._choices[task]
        if len(sites) > 1:
            crowded = self._awaited(task) if self._frugal and task.role is Role.ALU else set()
            sites = sorted(sites, key=lambda site: self._cost(task, site, crowded))
        options = []
        for time in range(start, last + 1):
            if free := [site for site in sites if table.is_free(task, site, time)]:
                options.append((time, free))
                if self._try(task, time, free, may_relay=False):
                    return True
                if len(options) == _CLOCKS_TRIED:
                    break
        return any(self._try(task, time, free, may_relay=True) for time, free in options)

    def _cost(self, task: Task, site: Site, crowded: set[Site]) -> tuple[int, ...]:
        """Keep multipliers for products, go where the operands are, and spread the rest."""
        captures = self._table.binding.captures
        present = sum((site, port, wire.task) in captures for port, wire in task.wires())
        spared = self._multiplies and site.kind is Kind.AMAM and not self._frugal
        turn = (site.index + self._turn) % len(self._choices[task]) if self._turn else 0
        return spared, -present, site in crowded, self._table.words(site), turn

    def _awaited(self, task: Task) -> set[Site]:
        """The outputs that show a value whose other readers have no place yet."""
        sites = self._table.binding.sites
        return {
            site
            for producer, site in sites.items()
            if any(each not in sites and each is not task for each, _, _ in self._readers[producer])
        }

    def _try(self, task: Task, time: int, sites: list[Site], *, may_relay: bool) -> bool:
        table = self._table
        for site in sites:
            for mirrored in (False, True)[: 1 + can_mirror(task)]:
                mark = table.mark()
                table.occupy(task, site, time)
                table.set(table.binding.mirrored, task, mirrored)
                if self._route(task, site, time, may_relay):
                    return True
                table.undo(mark)
        return False

    def _route(self, task: Task, site: Site, time: int, may_relay: bool) -> bool:
        table, binding, router = self._table, self._table.binding, self._router
        if not all(table.pick(site, binding.port(task, p), time, None) for p in task.zeros()):
            return False
        for port, wire in task.wires():
            if wire.task in binding.times:
                routed = router.route(task, port, wire, may_relay=may_relay)
            else:  # the producer may finish only just in time, so the wire is kept for it
                clock = time + wire.distance * binding.interval
                routed = table.pick(site, binding.port(task, port), clock, wire.task)
            if not routed:
                return False
        return all(
            router.route(reader, port, wire, may_relay=may_relay)
            for reader, port, wire in self._readers[task]
            if reader in binding.times and reader is not task
        )
