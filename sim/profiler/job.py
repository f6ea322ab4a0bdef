"""Branches through the RTL profiler, and through the methods that it is compared with."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from systemorph.rtl.profiler.config import ProfilerConfig
from systemorph.sim.dap.faults import locate
from systemorph.sim.dap.machine import Machine, Stop
from systemorph.sim.dap.target import Target
from systemorph.sim.dap.trace import BRANCH_EVENT
from systemorph.sim.profiler.driver import ProfilerCounters, ProfilerDriver
from systemorph.sim.profiler.instruction_log import RecordedLog
from systemorph.sim.profiler.monitor import Monitor, MonitorResult
from systemorph.sim.profiler.trace_file import TraceFile
from systemorph.sw.hotpath.exact import ExactProfile, PathCounts
from systemorph.sw.hotpath.net import NextExecutingTail
from systemorph.sw.hotpath.path import Route
from systemorph.sw.hotpath.tables import BranchTables, Kind
from systemorph.sw.toolchain.elf import Program

_BATCH_CYCLES = 200_000


@dataclass(frozen=True, kw_only=True)
class Guest:
    program: Program
    target: Target
    max_cycles: int
    monitor: Program | None = None  # the software profiler, if it is to run too


@dataclass(frozen=True, kw_only=True)
class ProfileJob:
    source: Guest | TraceFile | RecordedLog
    config: ProfilerConfig
    threshold: int
    ageing_period: int


@dataclass(frozen=True, kw_only=True)
class GuestRun:
    exit_code: int | None
    fault: str | None
    stopped_at: str | None  # where the cycle limit found the guest
    cycles: int
    instructions: int
    stdout: str
    warnings: tuple[str, ...] = ()
    software: MonitorResult | None


@dataclass(frozen=True, kw_only=True)
class Findings:
    counters: ProfilerCounters
    tables: BranchTables
    walked: dict[int, Route]  # by the hardware, from each head at the threshold, hottest first
    net: dict[int, Route]
    exact: PathCounts | None


async def run_profile(dut: Any, job: ProfileJob) -> tuple[Findings, GuestRun | None]:
    guest = job.source
    if not isinstance(guest, Guest):
        return await _observe(dut, job, guest.batches()), None

    machine = Machine(guest.program, guest.target, trace_branches=True)
    monitor = Monitor(guest.monitor, guest.target, job.config) if guest.monitor else None
    findings = await _observe(dut, job, _branches(machine, guest.max_cycles), monitor)
    running = machine.exit_code is None and machine.fault is None
    return findings, GuestRun(
        exit_code=machine.exit_code,
        fault=machine.fault,
        stopped_at=locate(guest.program, machine.pc) if running else None,
        cycles=machine.cycles,
        instructions=machine.instructions,
        stdout=machine.stdout.decode(errors="replace"),
        warnings=(*machine.peripherals.warnings(), *machine.host.omissions()),
        software=monitor.finish() if monitor else None,
    )


def _branches(machine: Machine, max_cycles: int) -> Iterator[NDArray[np.void]]:
    yield np.array([(0, 0, machine.program.entry, Kind.RESUME)], BRANCH_EVENT)
    stop = Stop.LIMIT
    while stop is Stop.LIMIT and machine.cycles < max_cycles:
        stop = machine.run(min(machine.cycles + _BATCH_CYCLES, max_cycles))
        yield machine.take_branches()


async def _observe(
    dut: Any, job: ProfileJob, batches: Iterable[NDArray[np.void]], monitor: Monitor | None = None
) -> Findings:
    profiler = ProfilerDriver(dut, job.config)
    net, exact = NextExecutingTail(job.threshold), ExactProfile()
    await profiler.start(job.threshold, job.ageing_period)
    for events in batches:
        await profiler.feed(events)
        net.feed(events)
        exact.feed(events)
        if monitor:
            monitor.feed(events)
    tables = await profiler.read_tables()
    hot = [head for head, count in tables.heads.items() if count >= job.threshold]
    hot.sort(key=lambda head: -tables.heads[head])
    return Findings(
        counters=await profiler.counters(),
        tables=tables,
        walked={head: await profiler.walk(head) for head in hot},
        net=net.routes(),
        exact=exact.paths(),
    )
