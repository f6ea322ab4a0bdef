"""A whole program on the DAP, with its branches going through the RTL profiler."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from systemorph.sim.dap.faults import locate
from systemorph.sim.dap.machine import Machine, Stop
from systemorph.sim.dap.target import Target
from systemorph.sim.profiler.driver import EVENT, Counters, ProfilerConfig, ProfilerDriver
from systemorph.sw.hotpath.tables import BranchTables, Kind
from systemorph.sw.toolchain.elf import Program

_BATCH_CYCLES = 200_000


@dataclass(frozen=True, kw_only=True)
class ProfileJob:
    program: Program
    target: Target
    config: ProfilerConfig
    threshold: int
    ageing_period: int
    max_cycles: int


@dataclass(frozen=True, kw_only=True)
class ProfiledRun:
    exit_code: int | None
    fault: str | None
    stopped_at: str | None  # where the cycle limit found the guest
    cycles: int
    instructions: int
    stdout: str
    counters: Counters
    tables: BranchTables


async def profile_guest(dut: Any, job: ProfileJob) -> ProfiledRun:
    machine = Machine(job.program, job.target, trace_branches=True)
    profiler = ProfilerDriver(dut, job.config)
    await profiler.start(job.threshold, job.ageing_period)
    await profiler.feed(np.array([(0, 0, job.program.entry, Kind.RESUME)], EVENT))
    stop = Stop.LIMIT
    while stop is Stop.LIMIT and machine.cycles < job.max_cycles:
        stop = machine.run(min(machine.cycles + _BATCH_CYCLES, job.max_cycles))
        await profiler.feed(machine.take_branches())
    return ProfiledRun(
        exit_code=machine.exit_code,
        fault=machine.fault,
        stopped_at=locate(job.program, machine.pc) if stop is Stop.LIMIT else None,
        cycles=machine.cycles,
        instructions=machine.instructions,
        stdout=machine.stdout.decode(errors="replace"),
        tables=await profiler.read_tables(),
        counters=await profiler.counters(),
    )
