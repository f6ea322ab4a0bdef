"""The job that runs inside the simulator: the guest, with the profiler and the array at work."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from systemorph.sim.dap.machine import Machine, Stop
from systemorph.sim.dap.snapshot import Snapshot
from systemorph.sim.dap.target import load_target
from systemorph.sim.fabric.driver import FabricDriver
from systemorph.sim.profiler.driver import EVENT, Counters, ProfilerDriver
from systemorph.sim.runtime.optimiser import Optimiser
from systemorph.sim.runtime.patcher import Patcher
from systemorph.sim.runtime.records import Ledger, RegionRecord
from systemorph.sim.runtime.settings import Settings
from systemorph.sim.runtime.stopwatch import Stopwatch
from systemorph.sim.runtime.timeline import Mark, Timeline
from systemorph.sw.hotpath.tables import Kind
from systemorph.sw.synthesis.stub import TRAP_CYCLES
from systemorph.sw.toolchain.elf import read_elf

# Interrupting the array costs a round trip, so it is done only at every eighth point.
_POINTS_PER_INTERRUPT = 8


@dataclass(frozen=True, kw_only=True)
class AcceleratedRun:
    stop: Stop
    problem: str | None
    snapshot: Snapshot
    cycles: int
    instructions: int
    ledger: Ledger
    profiler: Counters
    regions: list[RegionRecord]
    timeline: list[Mark]
    synthesis_seconds: list[float] = field(compare=False)  # of the host's processor
    host_seconds: dict[str, float] = field(compare=False)

    @property
    def dap_cycles(self) -> int:
        return self.cycles - self.ledger.dna_cycles - self.ledger.overhead_cycles


def make_machine(settings: Settings, *, trace_branches: bool) -> Machine:
    return Machine(
        read_elf(settings.elf),
        load_target("dap", caches=settings.caches),
        trace_branches=trace_branches,
        host_folder=settings.host_folder,
    )


async def accelerate(dut: Any, settings: Settings) -> AcceleratedRun:
    return await drive(dut, make_machine(settings, trace_branches=True), settings)


async def drive(dut: Any, machine: Machine, settings: Settings) -> AcceleratedRun:
    profiler = ProfilerDriver(dut, settings.profiler)
    await profiler.start(settings.threshold, settings.ageing_period)
    fabric = FabricDriver(dut, settings.geometry, machine.memory.buffer, settings.port_bits)
    if cache := machine.data_cache:
        fabric.share_cache(cache.tags, cache.line_bits, cache.miss_cycles)
    patcher = Patcher(machine, fabric, settings.geometry)
    stopwatch, timeline = Stopwatch(), Timeline()
    optimiser = Optimiser(machine, profiler, patcher, settings, stopwatch)

    def next_point(period: int) -> int:
        aligned = (machine.cycles // period + 1) * period
        return min(aligned, optimiser.next_event or aligned, settings.max_cycles)

    async def run_to_next_point() -> tuple[Stop, NDArray[np.void]]:
        point = next_point(settings.quantum)
        deadline = next_point(settings.quantum * _POINTS_PER_INTERRUPT)
        resumptions = []
        while (stop := machine.run(point)) is Stop.TRAP:
            if (location := machine.pc | machine.thumb) in optimiser.breakpoints:
                optimiser.sample(location)
                machine.cycles += TRAP_CYCLES
                patcher.ledger.overhead_cycles += TRAP_CYCLES
                continue
            with stopwatch.timing("array"):
                if await patcher.enter(deadline):
                    resumptions.append((machine.cycles, 0, machine.pc | machine.thumb, Kind.RESUME))
        # The tap is mute inside a stub, and learns only where the guest went on.
        events = np.concatenate([machine.take_branches(), np.array(resumptions, EVENT)])
        return stop, events[np.argsort(events["cycle"], kind="stable")]

    while True:
        with stopwatch.timing("dap"):
            stop, events = await run_to_next_point()
        with stopwatch.timing("profiler"):
            await profiler.feed(events)
        timeline.note(machine.cycles, machine.instructions, patcher.ledger)
        if stop is not Stop.LIMIT or machine.cycles >= settings.max_cycles:
            break
        with stopwatch.timing("optimiser"):
            await optimiser.act()

    for region in patcher.regions:
        await patcher.activities(region)  # for their records
    return AcceleratedRun(
        stop=stop,
        problem=machine.problem,
        snapshot=machine.snapshot(),
        cycles=machine.cycles,
        instructions=machine.instructions,
        ledger=patcher.ledger,
        profiler=await profiler.counters(),
        regions=optimiser.records(),
        timeline=timeline.marks,
        synthesis_seconds=optimiser.host_seconds,
        host_seconds=dict(stopwatch.seconds),
    )
