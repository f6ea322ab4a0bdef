"""Which RAM a program writes, found by painting it.

Start-up code may clear, test or fill all of a RAM. It does so before it copies code there, so such
a fill is painted over once start-up has ended, and only what is written later counts.
"""

import sys
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from systemorph.sim.dap.machine import Machine, Stop
from systemorph.sim.gba.emulator import Emulator
from systemorph.sw.errors import GuestError
from systemorph.sw.ranges import Range
from systemorph.sw.selector.measuring.measurement import Measurement, RamUse, StopPoint
from systemorph.sw.toolchain.board import Board

_SLICE_CYCLES = 5_000_000  # of start-up, between looks for an endless loop
_PAINT = 0xA5A5_A5A5
_SHORTEST_FILL = 64  # words; fewer takes an array that start-up zeroed for a fill

_Guest = TypeVar("_Guest", Machine, Emulator)
_Measure = Callable[[_Guest, int | None, Sequence[StopPoint]], Measurement]


def measure_ram_use(
    new_machine: Callable[[], _Guest],
    measure: _Measure[_Guest],
    board: Board,
    max_cycles: int | None,
    until: Sequence[StopPoint],
) -> RamUse:
    def observe(ready: int | None, limit: int | None, *, repaint: bool = False) -> _PaintedRun:
        return _PaintedRun(new_machine(), board, ready, repaint).finish(measure, limit, until)

    ready = new_machine().program.symbol("main")
    run = observe(ready, max_cycles)
    if fault := run.measurement.fault:
        raise GuestError(f"the program faults at {fault.with_advice()}")
    if ready is None and (ready := _most_called(run.measurement)) is not None:
        run = observe(ready, max_cycles)
    if run.has_fills:
        # The fill alone would hide writes of its own value. A program may rely on it, though.
        limit = min(run.cycles + 1, max_cycles or run.cycles + 1)
        repainted = observe(ready, limit, repaint=True)
        if repainted.outcome == run.outcome:
            run = repainted
    return run.use()


def _most_called(run: Measurement) -> int | None:
    calls: Counter[int] = Counter()
    for (_, callee), count in run.calls.items():
        calls[callee] += count
    return max(sorted(calls), key=calls.__getitem__, default=None)


class _PaintedRun(Generic[_Guest]):
    """Start-up ends at the first arrival at the address `ready`."""

    def __init__(self, machine: _Guest, board: Board, ready: int | None, repaint: bool) -> None:
        self._machine: _Guest = machine
        self._board, self._ready, self._repaint = board, ready, repaint
        self._rams = [region for region in board.regions if not region.read_only]
        self._stack_top = board.initial_sp
        self.has_fills = False

        segments = machine.program.segments
        taken = [(each.address, each.end) for each in segments]
        taken += [(each.load_address, each.load_address + len(each.data)) for each in segments]
        self._vacant = [np.ones(region.size // 4, np.bool_) for region in self._rams]
        for region, vacant in zip(self._rams, self._vacant, strict=True):
            for start, end in taken:
                if start < end and region.start <= start < region.end:
                    vacant[(start - region.start) // 4 : (end - region.start + 3) // 4] = False
        self._paint(self._vacant)
        self._when_ready = self._contents()

    def finish(
        self, measure: _Measure[_Guest], max_cycles: int | None, until: Sequence[StopPoint]
    ) -> "_PaintedRun":
        machine, ready = self._machine, self._ready
        if ready is not None:
            ends: list[int | None] = [
                machine.program.symbol(each.symbol) for each in until if each.calls == 1
            ]
            traps = [(at, thumb) for at in (ready, *ends) if at is not None for thumb in (0, 1)]
            for address, thumb in traps:
                machine.patch(address, bool(thumb))
            stop, last = Stop.LIMIT, max_cycles or sys.maxsize
            while stop is Stop.LIMIT and machine.cycles < last and not machine.is_stuck():
                stop = machine.run(min(machine.cycles + _SLICE_CYCLES, last))
            for address, thumb in traps:
                machine.unpatch(address, bool(thumb))
            if stop is Stop.TRAP and machine.pc == ready:
                self._end_start_up()
        run = self.measurement = measure(machine, max_cycles, until)
        self.cycles = machine.cycles
        self.outcome = run.cycles, run.output, run.exit_code, run.fault
        return self

    def use(self) -> RamUse:
        untouched: list[Range] = []
        states = zip(self._rams, self._vacant, self._when_ready, self._contents(), strict=True)
        for region, vacant, before, after in states:
            edges = region.start + 4 * _edges(vacant & (before == after))
            untouched += [(start, end) for start, end in edges.tolist()]
        return RamUse(untouched, (self._machine.lowest_sp, self._stack_top))

    def _end_start_up(self) -> None:
        machine = self._machine
        fills = []
        for vacant, words in zip(self._vacant, self._contents(), strict=True):
            fill = np.zeros_like(vacant)
            repeats = vacant[1:] & vacant[:-1] & (words[1:] == words[:-1]) & (words[1:] != _PAINT)
            stretches = _edges(repeats)
            for start, end in stretches[np.diff(stretches)[:, 0] >= _SHORTEST_FILL].tolist():
                fill[start : end + 1] = True
            vacant &= fill | (words == _PAINT)
            fills.append(fill)
        self.has_fills = any(fill.any() for fill in fills)
        if self._repaint:
            self._paint(fills)
        self._when_ready = self._contents()

        # The program's own start-up code may have put its stack anywhere.
        pointer = machine.registers[machine.program.isa.stack_pointer]
        region = self._board.region_at(pointer - 1)
        if region and (region.name != self._board.stack or machine.program.symbol("main")):
            machine.stack_floor = max(region.start - 1, 0)
            machine.lowest_sp = self._stack_top = pointer

    def _contents(self) -> list[NDArray[np.uint32]]:
        read = self._machine.memory.read
        return [np.frombuffer(read(region.start, region.size), "<u4") for region in self._rams]

    def _paint(self, masks: Sequence[NDArray[np.bool_]]) -> None:
        for region, mask in zip(self._rams, masks, strict=True):
            for start, end in _edges(mask).tolist():
                paint = _PAINT.to_bytes(4, "little") * (end - start)
                self._machine.memory.write(region.start + 4 * start, paint)


def _edges(mask: NDArray[np.bool_]) -> NDArray[np.int64]:
    """A row of start and end for each stretch that is true."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)
