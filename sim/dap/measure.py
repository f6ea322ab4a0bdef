"""Cycles by function and calls by edge, for the selector, from one run."""

import logging
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path

from systemorph.sim.dap.machine import Machine, Stop
from systemorph.sim.dap.target import Target
from systemorph.sw.energy.processor import instruction_energy
from systemorph.sw.energy.table import EnergyTable, Event
from systemorph.sw.errors import InputError
from systemorph.sw.isa.ir import Const, Instruction, Op
from systemorph.sw.isa.location import Location
from systemorph.sw.selector.measuring.measurement import Fault, Measurement, StopPoint
from systemorph.sw.toolchain.elf import read_elf

_SLICE_CYCLES = 500_000  # between looks for an idle loop
_LONG_RUN_CYCLES = 300_000_000


def measure(
    elf: Path, target: Target, max_cycles: int | None = None, *, until: Sequence[StopPoint] = ()
) -> Measurement:
    machine = Machine(read_elf(elf), target, track_stack=True)
    return measure_machine(machine, max_cycles, until)


def measure_machine(
    machine: Machine,
    max_cycles: int | None,
    until: Sequence[StopPoint],
    prices: EnergyTable | None = None,
) -> Measurement:
    """Runs a machine on to its end.

    A stop point, or a branch to itself, ends the run as an exit with status 0 would, and so
    does any wait that no interrupt can end. Cycles spent waiting are not counted.
    With `prices`, energy is estimated too.
    """
    program, profile, peripherals = (
        machine.program,
        machine.profile_functions(),
        machine.peripherals,
    )
    if prices:
        machine.profile_blocks()
    remaining = _set_traps(machine, until)
    halfway = (max_cycles or 0) // 2
    early_calls: Counter[tuple[int, int]] = Counter()
    idles_in = None
    for limit in _slice_ends(max_cycles):
        while (stop := machine.run(limit)) is Stop.TRAP and remaining[machine.pc] > 1:
            remaining[machine.pc] -= 1
            machine.bypass_once()
        spins_from = None if peripherals.keep_time else profile.take_spin()
        if stop is Stop.LIMIT and (
            spins_from or (peripherals.keep_time and peripherals.waits_for_ever)
        ):
            function = program.function_at(machine.pc)
            idles_in = function.name if function else "code without a name"
            break
        if limit <= halfway:
            early_calls = profile.calls()
        if stop is not Stop.LIMIT:
            break
    cycles = spins_from if idles_in and spins_from else machine.cycles
    function_cycles, calls = profile.cycles(), profile.calls()
    if last := program.function_at(machine.memory.resolve(machine.pc)):
        function_cycles[last.address] += cycles - profile.counted_cycles
    for location, waited in peripherals.idle_cycles.items():
        cycles -= waited
        if function := program.function_at(machine.memory.resolve(Location(location).address)):
            function_cycles[function.address] -= waited
    return Measurement(
        exit_code=0 if idles_in or stop is Stop.TRAP else machine.exit_code,
        idles_in=idles_in,
        output=machine.host.stdout.summary,
        fault=Fault(machine.fault, machine.wild_access) if machine.fault else None,
        cut_short=stop is Stop.LIMIT and not idles_in,
        cycles=cycles,
        function_cycles=dict(function_cycles),
        function_energy=_energy(machine, prices, function_cycles) if prices else None,
        calls=dict(calls),
        warnings=tuple(peripherals.warnings()),
        called_late={callee for _, callee in calls - early_calls},
    )


def _energy(
    machine: Machine, prices: EnergyTable, cycles: Mapping[int, int]
) -> dict[int | None, int]:
    """By function, given the cycles of each. One in which no instruction ends is idle."""
    blocks, board = machine.profile_blocks(), machine.target.board
    blocks.pause(machine.cycles, machine.location)
    energy: dict[int | None, float] = defaultdict(float)
    idle = Counter[int | None]({**cycles})
    for block, runs in blocks.take_counts().runs.items():
        function = machine.program.function_at(machine.memory.resolve(block.start.address))
        owner, code = function.address if function else None, list(blocks.instructions(block))
        if not (len(code) == 1 and _branches_to_itself(code[0])):  # where the run was ended
            energy[owner] += runs * sum(instruction_energy(each, prices, board) for each in code)
            idle[owner] -= runs * len(code)
    for owner, clocks in (+idle).items():
        energy[owner] += prices.price({Event.IDLE_CLOCK: clocks})
    return {owner: round(picojoules) for owner, picojoules in energy.items()}


def _branches_to_itself(instruction: Instruction) -> bool:
    jump = instruction.uops[-1]
    targets = Const(instruction.address), Const(instruction.location)
    return jump.op is Op.JUMP and jump.sources[0] in targets


def _set_traps(machine: Machine, until: Sequence[StopPoint]) -> dict[int, int]:
    """For each address, how many arrivals there end the run."""
    arrivals: dict[int, int] = {}
    for symbol, calls in until:
        if (address := machine.program.symbol(symbol)) is None:
            raise InputError(f"the program has no symbol {symbol!r} to stop at; was it inlined?")
        arrivals[address] = min(calls, arrivals.get(address, calls))
        for thumb in False, True:
            machine.patch(address, thumb)
    return arrivals


def _slice_ends(max_cycles: int | None) -> Iterator[int]:
    last = max_cycles or sys.maxsize
    step = max(min(_SLICE_CYCLES, last // 2), 1)
    for end in range(step, last, step):
        if end == _LONG_RUN_CYCLES:
            _say_that_the_run_is_long()
        yield end
    yield last


@cache
def _say_that_the_run_is_long() -> None:
    logging.getLogger(__name__).warning(
        f"The program is still running after {_LONG_RUN_CYCLES:,} cycles. "
        "If it never exits, a smaller --max-cycles will save time."
    )
