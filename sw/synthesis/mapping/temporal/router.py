"""Routing a value to an input: directly, or else through an idle slot that passes it on."""

from collections.abc import Iterator

from systemorph.rtl.dna_fabric import latencies
from systemorph.rtl.dna_fabric.topology import Kind
from systemorph.sw.synthesis.mapping.binding import Feed
from systemorph.sw.synthesis.mapping.netlist import Port, Role, Task, Wire
from systemorph.sw.synthesis.mapping.sites import Site, Sites
from systemorph.sw.synthesis.mapping.temporal.reservations import Reservations
from systemorph.sw.synthesis.mapping.work import COPY_A, COPY_B, Delay

_RELAY_CLOCKS = 6  # to try at each end of a value's life; more finds a few more routes, slowly


class Router:
    def __init__(self, table: Reservations, sites: Sites) -> None:
        self._table = table
        self._relay_sites = [
            site for role in (Role.DELAY, Role.BRIDGE, Role.ALU) for site in sites.by_role[role]
        ]
        self._relays: dict[Task, tuple[Task, ...]] = {}

    def route(self, reader: Task, port: Port, wire: Wire, *, may_relay: bool) -> bool:
        """Both ends are placed. Failing changes nothing."""
        table, binding = self._table, self._table.binding
        site, own_port = binding.sites[reader], binding.port(reader, port)
        time = binding.times[reader] + wire.distance * binding.interval
        feed = self._direct(wire.task, site, own_port, time)
        if feed is None and may_relay:
            feed = self._relayed(wire.task, site, own_port, time)
        if feed:
            table.set(binding.feeds, (reader, port), feed)
        return feed is not None

    def _direct(self, value: Task, site: Site, port: Port, time: int) -> Feed | None:
        for source in (value, *self._relays.get(value, ())):
            if feed := self._table.connect(source, site, port, time):
                return feed
        return None

    def _relayed(self, value: Task, site: Site, port: Port, time: int) -> Feed | None:
        table = self._table
        sites = sorted(self._relay_sites, key=table.words) if table.frugal else self._relay_sites
        starts = range(table.binding.times[value] + value.latency, time)
        for start in dict.fromkeys([*starts[::-1][:_RELAY_CLOCKS], *starts[:_RELAY_CLOCKS]]):
            for relay_site in sites:
                if relay_site.index not in site.sources[port]:
                    continue
                for relay, relay_port in _relays_at(relay_site, value):
                    if not table.is_free(relay, relay_site, start):
                        break
                    mark = table.mark()
                    table.occupy(relay, relay_site, start)
                    if (taken := self._direct(value, relay_site, relay_port, start)) and (
                        feed := table.connect(relay, site, port, time)
                    ):
                        table.set(table.binding.feeds, (relay, relay_port), taken)
                        table.set(self._relays, value, (*self._relays.get(value, ()), relay))
                        return feed
                    table.undo(mark)
        return None


def _relays_at(site: Site, value: Task) -> Iterator[tuple[Task, Port]]:
    if site.kind is Kind.DEL:
        yield Task(Role.DELAY, Delay(0), {"a": Wire(value)}, latency=latencies.DELAY), "a"
    elif site.kind is Kind.BRIDGE:
        yield Task(Role.BRIDGE, Delay(0), {"a": Wire(value)}, latency=latencies.BRIDGE), "a"
    else:
        yield Task(Role.ALU, COPY_A, {"a": Wire(value)}, latency=latencies.ALU), "a"
        yield Task(Role.ALU, COPY_B, {"b": Wire(value)}, latency=latencies.ALU), "b"
