"""The harness's speed beside cocotb's default Verilator flow, on one co-simulation."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cocotb.clock import Clock

from systemorph.rtl.dna_fabric.geometry import SMALL
from systemorph.sim.harness.job import run_job
from systemorph.sim.harness.progress import progress
from systemorph.sim.harness.stock_flow import build_with_stock_flow
from systemorph.sim.runtime.accelerate import AcceleratedRun, accelerate
from systemorph.sim.runtime.cosimulate import build_system, system_blocks
from systemorph.sim.runtime.settings import Settings
from systemorph.sw.errors import ToolError

_CYCLES = 400_000  # of the guest; enough to keep the peer busy for some seconds


@dataclass(frozen=True, kw_only=True)
class HarnessSpeed:
    """Seconds spent serving the array and the profiler, Python's drivers included."""

    array_clocks: int
    branches: int
    harness_seconds: float
    peer_seconds: float


def measure_harness_speed(elf: Path) -> HarnessSpeed:
    # The peer would take far longer to build the paper's array.
    settings = Settings(elf=elf, geometry=SMALL, max_cycles=_CYCLES, synthesis_latency=0)
    ours, stock = build_system(settings), build_with_stock_flow(system_blocks(settings))
    with progress("Timing the harness beside cocotb's default flow"):
        run = run_job(ours, accelerate, settings)
        peer = run_job(stock, accelerate_clock_by_clock, settings)
    if run != peer:
        raise ToolError("the two flows end differently, so their times do not compare")
    return HarnessSpeed(
        array_clocks=run.ledger.dna_cycles,
        branches=run.profiler.events,
        harness_seconds=_hardware_seconds(run),
        peer_seconds=_hardware_seconds(peer),
    )


async def accelerate_clock_by_clock(dut: Any, settings: Settings) -> AcceleratedRun:
    Clock(dut.tick, 10, "ns", impl="py").start(start_high=False)
    return await accelerate(dut, settings)


def _hardware_seconds(run: AcceleratedRun) -> float:
    return run.host_seconds.get("array", 0) + run.host_seconds["profiler"]
