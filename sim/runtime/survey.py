"""Counting every branch of a run with the profiler's RTL, for a cover of the whole program."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from systemorph.sim.dap.machine import Machine, Stop
from systemorph.sim.profiler.driver import ProfilerDriver
from systemorph.sim.runtime.accelerate import make_machine
from systemorph.sim.runtime.settings import Settings
from systemorph.sw.hotpath.tables import Edge, Kind
from systemorph.sw.isa.location import Location

_EVENTS_PER_ENTRY = 16  # between readings of the edge table; more is quicker, and loses more edges


@dataclass(frozen=True)
class Survey:
    edges: list[Edge]
    registers: dict[Location, dict[int, int]]  # seen at each loop that was raised


async def survey(dut: Any, settings: Settings) -> Survey:
    """The tables are read and emptied so often that they need no ageing."""
    machine = make_machine(settings, trace_branches=True)
    profiler = ProfilerDriver(dut, settings.profiler)
    counts: Counter[tuple[int, int, int, Kind]] = Counter()
    registers: dict[Location, dict[int, int]] = {}
    running = True
    while running:
        await profiler.start(settings.threshold, ageing_period=0)
        events = 0
        while running and events < _EVENTS_PER_ENTRY * settings.profiler.edge_entries:
            running = _run_a_quantum(machine, settings, registers)
            await profiler.feed(branches := machine.take_branches())
            events += len(branches)
            for head in map(Location, await profiler.hot_heads()):
                if head not in registers:
                    machine.patch(head.address, bool(head.state))
        for edge in (await profiler.read_tables()).edges:
            counts[edge.block_start, edge.source, edge.target, edge.kind] += edge.count
    return Survey([Edge(*key, count) for key, count in sorted(counts.items())], registers)


def _run_a_quantum(
    machine: Machine, settings: Settings, registers: dict[Location, dict[int, int]]
) -> bool:
    """Returns whether there is more to run."""
    limit = min(machine.cycles + settings.quantum, settings.max_cycles)
    while (stop := machine.run(limit)) is Stop.TRAP:
        head = machine.location
        registers[head] = dict(enumerate(machine.registers))
        machine.unpatch(head.address, bool(head.state))
    return stop is Stop.LIMIT and machine.cycles < settings.max_cycles
