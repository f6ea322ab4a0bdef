"""One program, run with the array and without, and the two results compared."""

from dataclasses import dataclass
from pathlib import Path

from systemorph.sim.dap.machine import Machine, Stop
from systemorph.sim.fabric.driver import fabric_block
from systemorph.sim.harness.build import Build, Simulator, build
from systemorph.sim.harness.job import run_job
from systemorph.sim.harness.progress import progress
from systemorph.sim.profiler.driver import profiler_block
from systemorph.sim.runtime.accelerate import AcceleratedRun, accelerate, make_machine
from systemorph.sim.runtime.settings import Settings
from systemorph.sim.runtime.stopwatch import Stopwatch


@dataclass(frozen=True, kw_only=True)
class Comparison:
    accelerated: AcceleratedRun
    baseline_cycles: int
    baseline_instructions: int
    mismatch: str | None  # the first difference, with the accelerated run's value first

    @property
    def speedup(self) -> float:
        return self.baseline_cycles / max(self.accelerated.cycles, 1)


def build_system(
    settings: Settings, simulator: Simulator = Simulator.VERILATOR, waves: bool = False
) -> Build:
    blocks = [fabric_block(settings.geometry), profiler_block(settings.profiler)]
    return build(blocks, simulator, waves)


def cosimulate(
    settings: Settings,
    simulator: Simulator = Simulator.VERILATOR,
    waves: Path | None = None,
    stopwatch: Stopwatch | None = None,
) -> Comparison:
    stopwatch = stopwatch or Stopwatch()
    plain = make_machine(settings, trace_branches=False)  # refuses a bad ELF before a long build
    with stopwatch.timing("simulator_build"):
        system = build_system(settings, simulator, waves is not None)
    with progress("Running with the profiler and the array"), stopwatch.timing("simulator_start"):
        run = run_job(system, accelerate, settings, waves=waves)
    stopwatch.seconds["simulator_start"] -= sum(run.host_seconds.values())
    stopwatch.seconds.update(run.host_seconds)
    with progress("Running on the DAP alone"), stopwatch.timing("verification"):
        return compare(run, plain, settings)


def compare(run: AcceleratedRun, plain: Machine, settings: Settings) -> Comparison:
    """Run `plain` from reset: as far as `run` got if that was cut short, else to its own end."""
    slack = 0 if run.stop is Stop.LIMIT else settings.max_cycles
    plain.run(instruction_limit=run.instructions + slack)
    mismatch = run.snapshot.first_difference(plain.snapshot())
    if mismatch is None and run.instructions != plain.instructions:
        mismatch = f"instructions retired: {run.instructions:,} against {plain.instructions:,}"
    return Comparison(
        accelerated=run,
        baseline_cycles=plain.cycles,
        baseline_instructions=plain.instructions,
        mismatch=mismatch,
    )
