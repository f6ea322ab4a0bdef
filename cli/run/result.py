"""What `run` reports (docs/reports.md)."""

from collections import Counter
from dataclasses import dataclass, field

from systemorph.sw.selector.measuring.measurement import Measurement
from systemorph.sw.toolchain.elf import Program


@dataclass(frozen=True)
class FunctionProfile:
    name: str
    address: int | None
    cycles: int
    calls: int | None


@dataclass(frozen=True, kw_only=True)
class RunResult:
    """Either the guest exited or got to `until`, or `problem` says why it did not."""

    target: str
    caches: bool
    exit_code: int | None
    problem: str | None
    cycles: int
    instructions: int
    stdout: str
    warnings: list[str] = field(default_factory=list)
    busy_cycles: int = 0
    interrupts: dict[str, int | None] = field(default_factory=dict)
    frames: list[int] | None = None
    """On mGBA, the CRC-32 of each frame's picture."""
    lag_frames: int | None = None
    functions: list[FunctionProfile] | None = None


def profile_of(program: Program, run: Measurement, **others: int) -> list[FunctionProfile]:
    """The busiest first. `others` are cycles that belong to no function, by name."""
    calls: Counter[int] = Counter()
    for (_, callee), count in run.calls.items():
        calls[callee] += count
    rows = [
        FunctionProfile(
            name=each.name, address=each.address, cycles=cycles, calls=calls[each.address]
        )
        for each in program.functions
        if (cycles := run.function_cycles.get(each.address))
    ]
    others["unnamed code"] = run.cycles - sum(row.cycles for row in rows) - sum(others.values())
    rows += [
        FunctionProfile(f"({name})", None, cycles, None)
        for name, cycles in others.items()
        if cycles
    ]
    return sorted(rows, key=lambda row: -row.cycles)
