"""What `run` says on stderr, after the guest's own output."""

from collections.abc import Iterator

from systemorph.cli.run.result import RunResult
from systemorph.sw.toolchain.cxx_names import demangled

_SHOWN_FUNCTIONS = 20


def summarise(result: RunResult) -> Iterator[str]:
    busy = result.busy_cycles
    if result.frames or result.functions is not None:
        line = f"{busy:,} busy cycles of {result.cycles:,}"
        if result.frames is not None:
            line += f", in {len(result.frames):,} frames and {result.lag_frames:,} lag frames"
        if taken := result.interrupts["taken"]:
            line += f"; {taken:,} interrupts"
            if latency := result.interrupts["worst_latency"]:
                line += f", with a worst latency of {latency:,} cycles"
        yield line
    if result.functions:
        yield f"{'cycles':>15} {'share':>6} {'calls':>11}  function"
        for row in result.functions[:_SHOWN_FUNCTIONS]:
            calls = f"{row.calls:,}" if row.calls else ""
            yield f"{row.cycles:>15,} {row.cycles / busy:>6.1%} {calls:>11}  {demangled(row.name)}"
        if (more := len(result.functions) - _SHOWN_FUNCTIONS) > 0:
            yield f"and {more:,} more, which --out puts in report.json"
    yield from (f"systemorph: WARNING: {warning}" for warning in result.warnings)
