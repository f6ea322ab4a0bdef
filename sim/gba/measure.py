"""One run on mGBA, for the selector: busy cycles by function, and the frames as its output."""

import sys
from collections.abc import Sequence

from systemorph.sim.dap.machine import Stop
from systemorph.sim.gba.emulator import Emulator
from systemorph.sw.errors import InputError
from systemorph.sw.selector.measuring.measurement import Fault, Measurement, StopPoint


def measure_emulator(
    emulator: Emulator, max_cycles: int | None, until: Sequence[StopPoint]
) -> Measurement:
    """A stop point, the last frame, or a loop that nothing can end, counts as an exit with 0."""
    program, remaining = emulator.program, _set_traps(emulator, until)
    last = max_cycles or sys.maxsize
    early_calls: dict[tuple[int, int], int] = {}
    for limit in last // 2, last:
        while (stop := emulator.run(limit)) is Stop.TRAP and remaining[emulator.pc] > 1:
            remaining[emulator.pc] -= 1
            emulator.bypass_once()
        if stop is not Stop.LIMIT or emulator.cycles < limit:
            break
        if limit < last:
            early_calls = emulator.profile()[1]
    function_cycles, calls = emulator.profile()
    idles_in = None
    if emulator.is_stuck():
        function = program.function_at(emulator.pc)
        idles_in = function.name if function else "code without a name"
    cut_short = stop is Stop.LIMIT and not idles_in
    return Measurement(
        exit_code=None if cut_short or emulator.fault else emulator.exit_code or 0,
        idles_in=idles_in,
        last_frame=len(emulator.pictures) if emulator.played_out else None,
        output=emulator.host.stdout.summary,
        frames=tuple(emulator.pictures),
        fault=Fault(emulator.fault, wild_access=False) if emulator.fault else None,
        cut_short=cut_short,
        cycles=emulator.cycles - emulator.shared.idle_cycles,
        function_cycles=function_cycles,
        calls=calls,
        called_late={edge[1] for edge, count in calls.items() if count > early_calls.get(edge, 0)},
        warnings=tuple(emulator.warnings()),
    )


def _set_traps(emulator: Emulator, until: Sequence[StopPoint]) -> dict[int, int]:
    arrivals: dict[int, int] = {}
    for symbol, calls in until:
        if (address := emulator.program.symbol(symbol)) is None:
            raise InputError(f"the program has no symbol {symbol!r} to stop at; was it inlined?")
        arrivals[address] = min(calls, arrivals.get(address, calls))
        emulator.patch(address, False)
    return arrivals
