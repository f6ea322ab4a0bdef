"""Cycles by function and calls by edge, for the selector, from one run's branch trace."""

import logging
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from systemorph.sim.dap.machine import Machine, Stop
from systemorph.sim.dap.target import Target
from systemorph.sim.dap.trace import Kind
from systemorph.sw.errors import InputError
from systemorph.sw.isa.location import Location
from systemorph.sw.selector.measuring.measurement import Fault, Measurement, StopPoint
from systemorph.sw.toolchain.elf import Program, read_elf

_SLICE_CYCLES = 500_000  # keeps the trace small
_LONG_RUN_CYCLES = 300_000_000


def measure(
    elf: Path, target: Target, max_cycles: int | None = None, *, until: Sequence[StopPoint] = ()
) -> Measurement:
    machine = Machine(read_elf(elf), target, trace_branches=True, track_stack=True)
    return measure_machine(machine, max_cycles, until)


def measure_machine(
    machine: Machine, max_cycles: int | None, until: Sequence[StopPoint]
) -> Measurement:
    """The cycles up to each branch go to the function that holds the branch.

    That needs no call stack, so tail calls, veneers and switch helpers cannot mislead it.
    A stop point, or a branch to itself, ends the run as an exit with status 0 would, and so
    does any wait that no interrupt can end. Cycles spent waiting are not counted.
    """
    program, tally, peripherals = machine.program, _Tally(machine.program), machine.peripherals
    remaining = _set_traps(machine, until)
    halfway = (max_cycles or 0) // 2
    early_calls: Counter[tuple[int, int]] = Counter()
    idles_in = None
    for limit in _slice_ends(max_cycles):
        while (stop := machine.run(limit)) is Stop.TRAP and remaining[machine.pc] > 1:
            remaining[machine.pc] -= 1
            machine.bypass_once()
        events = machine.take_branches()
        idle = len(events) if peripherals.waits_for_ever else None
        if not peripherals.keep_time:
            idle = _idles_from(events)
        if stop is Stop.LIMIT and idle is not None:
            tally.add(events[: idle + 1])
            function = program.function_at(machine.pc)
            idles_in = function.name if function else "code without a name"
            break
        tally.add(events)
        if limit <= halfway:
            early_calls = tally.calls.copy()
        if stop is not Stop.LIMIT:
            break
    cycles = tally.counted_cycles if idles_in and not peripherals.keep_time else machine.cycles
    if last := program.function_at(machine.pc):
        tally.cycles[last.address] += cycles - tally.counted_cycles
    for location, waited in peripherals.idle_cycles.items():
        cycles -= waited
        if function := program.function_at(Location(location).address):
            tally.cycles[function.address] -= waited
    return Measurement(
        exit_code=0 if idles_in or stop is Stop.TRAP else machine.exit_code,
        idles_in=idles_in,
        output=machine.host.stdout.summary,
        fault=Fault(machine.fault, machine.wild_access) if machine.fault else None,
        cut_short=stop is Stop.LIMIT and not idles_in,
        cycles=cycles,
        function_cycles=dict(tally.cycles),
        calls=dict(tally.calls),
        called_late={callee for _, callee in tally.calls - early_calls},
    )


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


def _idles_from(events: NDArray[np.void]) -> int | None:
    """The index of a branch to itself. No interrupt ever comes, so nothing else follows it."""
    if not len(events) or events[-1]["source"] != events[-1]["target"]:
        return None
    spins = (events["source"] == events["target"]) & (events["kind"] == Kind.BRANCH)
    return int(spins.argmax()) if spins[-1] else None


class _Tally:
    def __init__(self, program: Program) -> None:
        self.cycles: Counter[int] = Counter()
        self.calls: Counter[tuple[int, int]] = Counter()
        self.counted_cycles = 0
        self._program = program
        self._entries = {function.address for function in program.functions}
        self._bounds = np.array(
            [bound for function in program.functions for bound in (function.address, function.end)],
            np.uint32,
        )
        self._last_source = 0

    def add(self, events: NDArray[np.void]) -> None:
        if not len(events):
            return
        ends = events["cycle"].astype(np.int64)
        spent = np.diff(ends, prepend=self.counted_cycles)
        self.counted_cycles = int(ends[-1])
        # Returns and interrupts are no calls, wherever they land; 1 is no function's address.
        targets = np.where(events["kind"] >= Kind.RETURN, 1, events["target"] & ~np.uint32(1))
        edges = self._owners(events["source"]).astype(np.uint64) << np.uint64(32) | targets
        distinct = np.unique(edges)
        groups = np.searchsorted(distinct, edges)
        for edge, count, cycles in zip(
            distinct.tolist(),
            np.bincount(groups).tolist(),
            np.bincount(groups, weights=spent).tolist(),
            strict=True,
        ):
            source, target = divmod(edge, 1 << 32)
            if function := self._program.function_at(Location(source).address):
                self.cycles[function.address] += int(cycles)
                if target in self._entries and target != function.address:
                    self.calls[function.address, target] += count

    def _owners(self, sources: NDArray[np.uint32]) -> NDArray[np.uint32]:
        """Thumb calls a pointer through a nameless `bx`, which belongs to whoever came there."""
        previous = np.roll(sources, 1)
        previous[0], self._last_source = self._last_source, int(sources[-1])
        in_function = np.searchsorted(self._bounds, sources, side="right") % 2 == 1
        return np.where(in_function, sources, previous)
