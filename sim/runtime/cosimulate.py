"""One program, run with the array and without, and the two results compared."""

from dataclasses import dataclass, replace
from pathlib import Path

from systemorph.sim.dap.machine import Machine, Stop
from systemorph.sim.fabric.driver import fabric_block
from systemorph.sim.harness.block import Block
from systemorph.sim.harness.build import Simulator, SimulatorBuild, build
from systemorph.sim.harness.job import run_job
from systemorph.sim.harness.progress import progress
from systemorph.sim.profiler.driver import profiler_block
from systemorph.sim.runtime.accelerate import AcceleratedRun, accelerate, make_machine
from systemorph.sim.runtime.audit import BadRun, find_bad_run
from systemorph.sim.runtime.settings import Settings
from systemorph.sim.runtime.stopwatch import Stopwatch
from systemorph.sw.errors import GuestError

_SLICE_CYCLES = 1 << 20  # of the plain run; fewer notices the end of the other run sooner


@dataclass(frozen=True, kw_only=True)
class Comparison:
    accelerated: AcceleratedRun
    baseline_cycles: int
    baseline_instructions: int
    mismatch: str | None  # the first difference, with the accelerated run's value first
    bad_run: BadRun | None = None

    @property
    def speedup(self) -> float:
        return self.baseline_cycles / max(self.accelerated.cycles, 1)


def system_blocks(settings: Settings) -> list[Block]:
    return [fabric_block(settings.geometry), profiler_block(settings.profiler)]


def build_system(settings: Settings, simulator: Simulator = Simulator.VERILATOR) -> SimulatorBuild:
    return build(system_blocks(settings), simulator, waves=True)


def cosimulate(
    settings: Settings,
    simulator: Simulator = Simulator.VERILATOR,
    waves: Path | None = None,
    stopwatch: Stopwatch | None = None,
) -> Comparison:
    stopwatch = stopwatch or Stopwatch()
    plain = make_machine(settings, trace_branches=False)  # refuses a bad ELF before a long build
    with stopwatch.timing("simulator_build"):
        system = build_system(settings, simulator)

    def advance_plain() -> bool:
        if plain.run(min(plain.cycles + _SLICE_CYCLES, settings.max_cycles)) is not Stop.LIMIT:
            return False
        if settings.must_exit and (plain.cycles >= settings.max_cycles or plain.is_stuck()):
            raise GuestError(plain.problem)
        return plain.cycles < settings.max_cycles

    with stopwatch.timing("verification"):
        while settings.host_folder and advance_plain():  # the two runs would share its files
            pass
    with progress("Running with the array, and without"), stopwatch.timing("simulator_start"):
        run = run_job(system, accelerate, settings, waves=waves, meanwhile=advance_plain)
    stopwatch.seconds["simulator_start"] -= sum(run.host_seconds.values())
    stopwatch.seconds.update(run.host_seconds)
    with stopwatch.timing("verification"):
        while advance_plain():
            pass
        if run.stop is Stop.LIMIT and plain.instructions > run.instructions:
            plain = make_machine(settings, trace_branches=False)
        comparison = compare(run, plain, settings)
        if comparison.mismatch is None:
            return comparison
        with progress("The results differ; looking for the first bad run of the array"):
            return replace(comparison, bad_run=find_bad_run(system, replace(settings, waves=None)))


def compare(run: AcceleratedRun, plain: Machine, settings: Settings) -> Comparison:
    """Run `plain` on: as far as `run` got if that was cut short, else to its own end."""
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
