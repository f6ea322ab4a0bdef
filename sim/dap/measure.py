"""Cycles by function and calls by edge, for the selector, from one run's branch trace."""

from collections import Counter
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from systemorph.sim.dap.machine import Machine, Stop
from systemorph.sim.dap.target import Target
from systemorph.sim.dap.trace import Kind
from systemorph.sw.errors import InputError
from systemorph.sw.selector.measurement import Measurement
from systemorph.sw.toolchain.elf import Program, read_elf

_SLICE_CYCLES = 500_000  # keeps the trace small


def measure(
    elf: Path, target: Target, max_cycles: int | None = None, *, until: str | None = None
) -> Measurement:
    """The cycles up to each branch go to the function that holds the branch.

    That needs no call stack, so tail calls, veneers and switch helpers cannot mislead it.
    Reaching the symbol `until` ends the run as an exit with status 0 would.
    """
    program = read_elf(elf)
    machine = Machine(program, target, trace_branches=True, track_stack=True)
    if until is not None:
        if (address := program.symbol(until)) is None:
            raise InputError(f"the program has no symbol {until!r} to stop at; was it inlined?")
        for thumb in False, True:
            machine.patch(address, thumb)
    tally = _Tally(program)
    while True:
        limit = machine.cycles + _SLICE_CYCLES
        stop = machine.run(limit if max_cycles is None else min(limit, max_cycles))
        tally.add(machine.take_branches())
        if stop is not Stop.LIMIT or (max_cycles is not None and machine.cycles >= max_cycles):
            break
    if last := program.function_at(machine.pc):
        tally.cycles[last.address] += machine.cycles - tally.counted_cycles
    return Measurement(
        exit_code=0 if stop is Stop.TRAP else machine.exit_code,
        output=machine.stdout,
        fault=machine.fault,
        cut_short=stop is Stop.LIMIT,
        cycles=machine.cycles,
        function_cycles=dict(tally.cycles),
        calls=dict(tally.calls),
    )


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
        # A return is no call, even where it lands on an entry; 1 is no function's address.
        targets = np.where(events["kind"] == Kind.RETURN, 1, events["target"] & ~np.uint32(1))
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
            if function := self._program.function_at(source & ~1):
                self.cycles[function.address] += int(cycles)
                if target in self._entries and target != function.address:
                    self.calls[function.address, target] += count

    def _owners(self, sources: NDArray[np.uint32]) -> NDArray[np.uint32]:
        """Thumb calls a pointer through a nameless `bx`, which belongs to whoever came there."""
        previous = np.roll(sources, 1)
        previous[0], self._last_source = self._last_source, int(sources[-1])
        in_function = np.searchsorted(self._bounds, sources, side="right") % 2 == 1
        return np.where(in_function, sources, previous)
