"""Finding the first run of the array that left the guest in a wrong state.

The run is repeated beside a plain machine, which is brought to the same count of instructions after
each run of the array. Comparing memory is slow, so a first pass does it only now and then.
"""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from systemorph.sim.dap.devices.journal import Journal, Replay
from systemorph.sim.dap.machine import Machine
from systemorph.sim.harness.build import SimulatorBuild
from systemorph.sim.harness.job import run_job
from systemorph.sim.runtime.accelerate import drive, make_machine
from systemorph.sim.runtime.settings import Settings
from systemorph.sw.optimiser.records import RegionRecord

_STRIDE = 128  # runs between comparisons of memory; more speeds the first pass, slows the second


@dataclass(frozen=True, kw_only=True)
class BadRun:
    number: int  # counted from 1
    head: int  # of its region
    function: str | None
    first_cycle: int
    last_cycle: int
    difference: str  # with the array's value first


class _FoundError(Exception):
    pass


def find_bad_run(system: SimulatorBuild, settings: Settings) -> BadRun | None:
    """None if the state was right after every run."""
    clean, bad = run_job(system, _audit, (settings, 0))
    if bad is None or bad.number > clean + 1:
        _, bad = run_job(system, _audit, (settings, clean))
    return bad


async def _audit(dut: Any, task: tuple[Settings, int]) -> tuple[int, BadRun | None]:
    """Compares all state after each of the `_STRIDE` runs that follow run number `trusted`.

    Also returns the number of the last run that was compared in full and found right.
    """
    settings, trusted = task
    machine = make_machine(settings, trace_branches=not settings.image)
    plain = make_machine(settings, trace_branches=False)
    if machine.peripherals.keep_time:
        machine.peripherals.journal = Journal()
        plain.peripherals.replay = Replay(machine.peripherals.journal)
    runs, clean, bad = 0, trusted, None

    def check(region: RegionRecord, first_cycle: int) -> None:
        nonlocal runs, clean, bad
        runs += 1
        if runs <= trusted:
            return
        plain.run(instruction_limit=machine.instructions)
        if runs > trusted + _STRIDE and runs % _STRIDE and _visible(machine) == _visible(plain):
            return
        if difference := machine.snapshot().first_difference(plain.snapshot()):
            bad = BadRun(
                number=runs,
                head=region.head,
                function=region.function,
                first_cycle=first_cycle,
                last_cycle=machine.cycles,
                difference=difference,
            )
            raise _FoundError
        clean = runs

    with suppress(_FoundError):
        await drive(dut, machine, settings, check)
    return clean, bad


def _visible(machine: Machine) -> object:
    return machine.registers, machine.flags, machine.location
