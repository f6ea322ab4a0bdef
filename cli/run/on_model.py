"""A run on our own model."""

from dataclasses import asdict

from systemorph.cli.run.request import Request
from systemorph.cli.run.result import RunResult, profile_of
from systemorph.sim.dap.machine import Machine, Stop
from systemorph.sim.dap.measure import measure_machine
from systemorph.sw.selector.measuring.measurement import Fault

_SLICE_CYCLES = 5_000_000  # at least, between looks for an endless loop; a look takes as long
_LATE_BY = 4  # a loop is found at most one part in so many of the run after it began


def run_on_model(request: Request, machine: Machine) -> RunResult:
    functions, arrived = None, False
    if request.is_measured:
        run = measure_machine(machine, request.max_cycles, request.until)
        arrived = run.exit_code is not None and machine.exit_code is None and not run.idles_in
        functions = profile_of(machine.program, run) if request.profile else None
    else:
        _run_to_the_end(machine, request.max_cycles)
    peripherals, problem = machine.peripherals, None if arrived else machine.problem
    if problem and machine.target.board and not machine.target.board.console:
        problem = Fault(problem, machine.wild_access).with_advice()
    return RunResult(
        target=request.target_name,
        caches=request.target.caches,
        exit_code=0 if arrived else machine.exit_code,
        problem=problem,
        cycles=machine.cycles,
        instructions=machine.instructions,
        stdout=machine.stdout.decode(errors="replace"),
        warnings=[*peripherals.warnings(), *machine.host.omissions()],
        busy_cycles=machine.cycles - peripherals.idle_cycles.total(),
        interrupts=asdict(peripherals.counts),
        functions=functions,
    )


def _run_to_the_end(machine: Machine, max_cycles: int | None) -> None:
    limit = 0
    while limit != max_cycles:
        limit += max(_SLICE_CYCLES, limit // _LATE_BY)
        if max_cycles is not None:
            limit = min(limit, max_cycles)
        if machine.run(limit) is not Stop.LIMIT or machine.is_stuck():
            break
