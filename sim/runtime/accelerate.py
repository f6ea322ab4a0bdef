"""The job that runs inside the simulator: the guest, with the profiler and the array at work."""

import io
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from systemorph.rtl.dna_fabric.registers import Spent
from systemorph.sim.dap.devices.journal import Journal
from systemorph.sim.dap.devices.peripherals import InterruptCounts
from systemorph.sim.dap.machine import Machine, Stop
from systemorph.sim.dap.snapshot import Snapshot
from systemorph.sim.dap.trace import BRANCH_EVENT
from systemorph.sim.fabric.driver import FabricDriver
from systemorph.sim.profiler.driver import ProfilerCounters
from systemorph.sim.profiler.lookups import ProfilerLookups
from systemorph.sim.runtime.energy import processor_events, system_events, total
from systemorph.sim.runtime.leftovers import Leftover, Period, rank_leftovers
from systemorph.sim.runtime.model import ModelArray, ModelGuest
from systemorph.sim.runtime.recorder import Recorder, Recording
from systemorph.sim.runtime.settings import Settings
from systemorph.sim.runtime.stopwatch import Stopwatch
from systemorph.sim.runtime.timeline import Mark, Timeline
from systemorph.sw.energy.table import Event
from systemorph.sw.hotpath.tables import Kind
from systemorph.sw.isa.location import Location
from systemorph.sw.optimiser.accounts import Accounts
from systemorph.sw.optimiser.images.builder import build_image
from systemorph.sw.optimiser.images.image import Image
from systemorph.sw.optimiser.images.loader import Loader
from systemorph.sw.optimiser.optimiser import Optimiser
from systemorph.sw.optimiser.records import Ledger, RegionRecord
from systemorph.sw.optimiser.region import Resident
from systemorph.sw.toolchain.elf import read_elf

# Interrupting the array costs a round trip; doing so more rarely delays the optimiser's turn.
_POINTS_PER_INTERRUPT = 8

# Called after each run of the array, with its region and the cycle at which it began.
AfterRun = Callable[[RegionRecord, int], None]


@dataclass(frozen=True, kw_only=True)
class AcceleratedRun:
    stop: Stop
    problem: str | None
    snapshot: Snapshot
    cycles: int
    instructions: int
    idle_cycles: int  # a part of the DAP's
    ends_waiting: bool
    interrupts: InterruptCounts
    array_delay: int  # the longest that a run of the array kept an interrupt waiting
    journal: Journal | None  # on a board whose devices keep time
    warnings: list[str]
    ledger: Ledger
    profiler: ProfilerCounters
    regions: list[RegionRecord]
    leftovers: list[Leftover]
    events: dict[Event, int]  # that cost energy
    image: Image | None = field(repr=False)  # if the settings asked for one to be made
    timeline: list[Mark]
    recording: Recording | None = field(compare=False)
    synthesis_seconds: list[float] = field(compare=False)  # of the host's processor
    host_seconds: dict[str, float] = field(compare=False)

    @property
    def dap_cycles(self) -> int:
        return self.cycles - self.ledger.dna_cycles - self.ledger.overhead_cycles

    @property
    def spent(self) -> Counter[Spent]:
        """The array's clocks, by cause."""
        return sum((region.spent for region in self.regions), Counter())


class _Manager(Protocol):
    """Of the patches: the optimiser, or the loader of an image."""

    accounts: Accounts

    @property
    def next_event(self) -> int | None: ...

    @property
    def patched(self) -> list[RegionRecord]: ...

    def trapped(self, location: Location) -> Resident | None: ...

    async def enter(self, region: Any, deadline: int) -> None: ...

    async def act(self) -> None: ...

    async def finish(self) -> list[RegionRecord]: ...


def make_machine(settings: Settings, *, trace_branches: bool) -> Machine:
    return Machine(
        read_elf(settings.elf),
        settings.target,
        trace_branches=trace_branches,
        host_folder=settings.host_folder,
        private_files=True,
        arguments=settings.arguments,
        stdin=io.BytesIO(settings.stdin),
    )


async def accelerate(dut: Any, settings: Settings) -> AcceleratedRun:
    return await drive(dut, make_machine(settings, trace_branches=not settings.image), settings)


async def drive(
    dut: Any, machine: Machine, settings: Settings, after_run: AfterRun | None = None
) -> AcceleratedRun:
    return await _Run(dut, machine, settings, after_run).finish()


class _Run:
    def __init__(
        self, dut: Any, machine: Machine, settings: Settings, after_run: AfterRun | None
    ) -> None:
        self._machine, self._settings, self._after_run = machine, settings, after_run
        self._stopwatch = Stopwatch()
        self._profiler = ProfilerLookups(dut, settings.profiler)
        fabric = FabricDriver(dut, settings.geometry, machine.memory.buffer, settings.jitter)
        if cache := machine.data_cache:
            fabric.share_cache(cache.tags, cache.line_bits, cache.miss_cycles)
        array = ModelArray(fabric)
        guest = ModelGuest(machine, array)
        self._manager: _Manager = (
            Loader(settings.image, array, guest, settings)
            if settings.image
            else Optimiser(self._profiler, array, guest, settings, self._time_synthesis)
        )
        self._synthesis_seconds: list[float] = []
        window = settings.waves
        self._recorder = window and Recorder(dut, machine, fabric, settings.geometry, window)
        self._resumptions: list[tuple[int, int, int, Kind]] = []
        self._array_delay = 0
        self._fabric, self._blocks = fabric, machine.profile_blocks()
        self._periods: list[Period] = []
        self._patched: list[RegionRecord] = []
        self._period_start = 0
        if machine.peripherals.keep_time:
            machine.peripherals.journal = machine.peripherals.journal or Journal()

    async def finish(self) -> AcceleratedRun:
        machine, settings, manager = self._machine, self._settings, self._manager
        timeline = Timeline()
        if self._recorder:
            await self._recorder.start()
        await self._profiler.start(settings.threshold, settings.ageing_period, count_calls=True)
        if isinstance(manager, Loader):
            await manager.load()
            if self._recorder:
                self._recorder.after_optimiser(manager.patched)
        while True:
            if list(map(id, manager.patched)) != list(map(id, self._patched)):
                self._end_period()
            with self._stopwatch.timing("dap"):
                stop = await self._run_to_next_point()
            await self._feed_profiler()
            timeline.note(machine.cycles, machine.instructions, manager.accounts.ledger)
            if self._recorder:
                self._recorder.before_optimiser()
            if stop is not Stop.LIMIT or machine.cycles >= settings.max_cycles:
                break
            with self._stopwatch.timing("optimiser"):
                await manager.act()
            if self._recorder:
                self._recorder.after_optimiser(manager.patched)

        regions, image = await manager.finish(), None
        if settings.makes_image and isinstance(manager, Optimiser):
            image = build_image(manager.patcher.installed, machine.program, settings)
        self._end_period()
        profiler, waits = await self._profiler.counters(), machine.peripherals.idle_cycles
        leftovers = rank_leftovers(
            self._blocks,
            self._periods,
            regions,
            machine.program,
            cycles_in_all=machine.cycles,
            waits=waits,
            from_image=bool(settings.image),
        )
        return AcceleratedRun(
            stop=stop,
            problem=machine.problem,
            snapshot=machine.snapshot(),
            cycles=machine.cycles,
            instructions=machine.instructions,
            idle_cycles=waits.total(),
            ends_waiting=machine.asleep or machine.peripherals.wait_loops.covers(machine.location),
            interrupts=machine.peripherals.counts,
            array_delay=self._array_delay,
            journal=machine.peripherals.journal,
            warnings=[*machine.peripherals.warnings(), *machine.host.omissions()],
            ledger=manager.accounts.ledger,
            profiler=profiler,
            regions=regions,
            leftovers=leftovers,
            events=self._events(regions, profiler.events),
            image=image,
            timeline=timeline.marks,
            recording=self._recorder.finish() if self._recorder else None,
            synthesis_seconds=self._synthesis_seconds,
            host_seconds=dict(self._stopwatch.seconds),
        )

    def _end_period(self) -> None:
        period = Period(self._patched, self._period_start, self._blocks.take_counts())
        self._periods.append(period)
        self._patched, self._period_start = self._manager.patched, self._machine.cycles

    def _events(self, regions: list[RegionRecord], branches: int) -> dict[Event, int]:
        machine, ledger = self._machine, self._manager.accounts.ledger
        busy = machine.instructions - ledger.dna_instructions + ledger.overhead_cycles
        counts = (period.counts for period in self._periods)
        own = processor_events(self._blocks, counts, idle_clocks=machine.cycles - busy)
        rest = system_events(
            regions,
            self._settings.geometry,
            cycles=machine.cycles,
            overhead_cycles=ledger.overhead_cycles,
            branches=branches,
            lines=self._fabric.lines_moved,
        )
        return total([(own, 1), (rest, 1)])

    @contextmanager
    def _time_synthesis(self) -> Iterator[None]:
        started = time.process_time()
        with self._stopwatch.timing("synthesis"):
            yield
        self._synthesis_seconds.append(time.process_time() - started)

    def _next_point(self, period: int) -> int:
        aligned = (self._machine.cycles // period + 1) * period
        return min(aligned, self._manager.next_event or aligned, self._settings.max_cycles)

    async def _run_to_next_point(self) -> Stop:
        machine, manager = self._machine, self._manager
        point = self._next_point(self._settings.quantum)
        deadline = self._next_point(self._settings.quantum * _POINTS_PER_INTERRUPT)
        while (stop := self._run_dap(point)) is Stop.TRAP:
            region = manager.trapped(machine.location)
            if region and machine.peripherals.wait_loops.covers(machine.location):
                machine.bypass_once()  # on the array, a wait would pass for work done faster
            elif region:
                await self._run_array(region, deadline)
        return stop

    def _run_dap(self, limit: int) -> Stop:
        machine, blocks = self._machine, self._blocks
        blocks.resume(machine.cycles, machine.location)
        stop = machine.run(limit)
        blocks.pause(machine.cycles, machine.location)
        return stop

    async def _run_array(self, region: Resident, deadline: int) -> None:
        machine, recorder, first_cycle = self._machine, self._recorder, self._machine.cycles
        if recorder:
            await self._feed_profiler()  # so that waves are in the guest's order
            recorder.before_run(region.record)
        interrupt = machine.peripherals.next_interrupt
        with self._stopwatch.timing("array"):
            await self._manager.enter(region, min(deadline, interrupt))
        self._array_delay = max(self._array_delay, machine.cycles - interrupt)
        # The tap is mute inside a stub, and learns only where the guest went on.
        self._resumptions.append((machine.cycles, 0, machine.location, Kind.RESUME))
        if recorder:
            recorder.after_run(region.record)
        if self._after_run:
            self._after_run(region.record, first_cycle)

    async def _feed_profiler(self) -> None:
        with self._stopwatch.timing("profiler"):
            resumptions, self._resumptions = np.array(self._resumptions, BRANCH_EVENT), []
            if self._settings.image:
                return  # a product that ships an image needs no profiler
            events = np.concatenate([self._machine.take_branches(), resumptions])
            await self._profiler.feed(events[np.argsort(events["cycle"], kind="stable")])
