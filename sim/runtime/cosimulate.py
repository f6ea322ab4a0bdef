"""One program, run with the array and without, and the two results compared.

Where devices keep time, the two runs meet their interrupts at different instructions, and rightly
end in different states. A third run is then the one compared: a plain one that is given the
accelerated run's interrupts, and what it read from those devices.
"""

from dataclasses import dataclass, field, replace
from pathlib import Path

from systemorph.sim.dap.devices.journal import Replay
from systemorph.sim.dap.devices.waiting import gap_between_looks
from systemorph.sim.dap.host_files import Changes
from systemorph.sim.dap.machine import Machine, Stop
from systemorph.sim.fabric.driver import fabric_block
from systemorph.sim.harness.block import Block
from systemorph.sim.harness.build import Simulator, SimulatorBuild, build
from systemorph.sim.harness.job import run_job
from systemorph.sim.harness.progress import progress
from systemorph.sim.profiler.driver import profiler_block
from systemorph.sim.runtime.accelerate import AcceleratedRun, accelerate, make_machine
from systemorph.sim.runtime.audit import BadRun, find_bad_run
from systemorph.sim.runtime.energy import processor_events
from systemorph.sim.runtime.settings import Settings
from systemorph.sim.runtime.stopwatch import Stopwatch
from systemorph.sw.energy.table import Event
from systemorph.sw.errors import GuestError
from systemorph.sw.optimiser.images.file import require_fit

_SLICE_CYCLES = 1 << 20  # of the plain run; fewer notices the end of the other run sooner
_SLOWEST_PLAIN_RUN = 32  # times the cycle limit; more lets a larger speed-up be measured in full
_NEVER_LEVEL = (
    f"the plain run was stopped at {_SLOWEST_PLAIN_RUN} times --max-cycles, so the speed-up is no "
    "measurement; a loop that waits may have run on the array"
)


@dataclass(frozen=True, kw_only=True)
class Comparison:
    accelerated: AcceleratedRun
    baseline_cycles: int
    baseline_instructions: int
    baseline_idle_cycles: int
    baseline_events: dict[Event, int]
    files: Changes = field(repr=False)  # what the plain run did to the host folder
    mismatch: str | None  # the first difference, with the accelerated run's value first
    bad_run: BadRun | None = None

    @property
    def speedup(self) -> float:
        return self.baseline_cycles / max(self.accelerated.cycles, 1)

    def speedups_without(self, cycles: int) -> tuple[float | None, float | None]:
        """If so many of the DAP's cycles gained as the regions did; and if they took no time."""
        run = self.accelerated
        taken, saved = (sum(getattr(r, n) for r in run.regions) for n in ("cycles", "cycles_saved"))
        rest = run.cycles - cycles
        likely = (
            self.baseline_cycles / (rest + cycles * taken / (taken + saved)) if saved > 0 else None
        )
        return likely, self.baseline_cycles / rest if rest else None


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
    plain.profile_blocks()
    if settings.image:
        require_fit(settings.image, plain.program)
    with stopwatch.timing("simulator_build"):
        system = build_system(settings, simulator)

    def advance_plain() -> bool:
        if plain.run(min(plain.cycles + _SLICE_CYCLES, settings.max_cycles)) is not Stop.LIMIT:
            return False
        if settings.must_exit and (plain.cycles >= settings.max_cycles or plain.is_stuck()):
            raise GuestError(plain.problem)
        return plain.cycles < settings.max_cycles

    title = f"Running {'from the image' if settings.image else 'with the array'}, and without"
    with progress(title), stopwatch.timing("simulator_start"):
        run = run_job(system, accelerate, settings, waves=waves, meanwhile=advance_plain)
    for part, seconds in run.host_seconds.items():
        stopwatch.seconds["simulator_start"] -= seconds
        stopwatch.seconds[part] += seconds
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
    witness, blocks = plain, plain.profile_blocks()
    if run.journal is None:
        plain.run(instruction_limit=run.instructions + slack)
    else:
        last_cycle = _SLOWEST_PLAIN_RUN * settings.max_cycles
        _finish_timed(plain, run, last_cycle)
        witness = make_machine(settings, trace_branches=False)
        witness.peripherals.replay = Replay(run.journal)
        if witness.run(instruction_limit=run.instructions + slack) is Stop.LIMIT:
            witness.peripherals.replay_interrupts()
        if plain.cycles >= last_cycle:
            run = replace(run, warnings=[*run.warnings, _NEVER_LEVEL])
    expected = witness.snapshot()
    mismatch = run.snapshot.first_difference(expected)
    if mismatch is None and run.instructions != witness.instructions:
        mismatch = f"instructions retired: {run.instructions:,} against {witness.instructions:,}"
    blocks.pause(plain.cycles, plain.location)
    idle_clocks = plain.cycles - plain.instructions
    return Comparison(
        accelerated=run,
        baseline_cycles=plain.cycles,
        baseline_instructions=plain.instructions,
        baseline_idle_cycles=plain.peripherals.idle_cycles.total(),
        baseline_events=processor_events(blocks, [blocks.take_counts()], idle_clocks),
        files=expected.files,
        mismatch=mismatch,
    )


def _finish_timed(plain: Machine, run: AcceleratedRun, last_cycle: int) -> None:
    """Its count of instructions may never come to the other run's, since waiting retires none."""
    goal = run.instructions if run.stop is Stop.LIMIT else None
    if goal is not None and run.ends_waiting:  # its wait may have passed for work at first
        goal = max(0, goal - gap_between_looks(run.cycles))
    while plain.run(min(plain.cycles + _SLICE_CYCLES, last_cycle), goal) is Stop.LIMIT:
        is_level = goal is not None and plain.instructions >= goal
        if is_level or plain.cycles >= last_cycle or plain.is_stuck():
            break
    if goal is not None:
        # A run that was cut short in a wait had done all that was due, and is not behind.
        plain.run(run.cycles, None if run.ends_waiting else goal + 1)
