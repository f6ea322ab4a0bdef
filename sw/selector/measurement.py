"""What the selector needs to know about one run of a linked program."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class Measurement:
    """One run, from reset. Exactly one of `exit_code`, `fault` and `cut_short` says how it ended.

    A function is known by its address in the ELF with bit 0 clear: the `address` of what
    `Program.function_at` returns. The linker's veneers are functions like any other.
    """

    exit_code: int | None
    """The guest's exit status, or None if it did not exit."""

    output: bytes
    """All that the guest wrote to its standard output."""

    fault: str | None
    """The message for the fault that ended the run, if one did."""

    cut_short: bool
    """Whether the cycle limit ended the run."""

    cycles: int
    """Cycles of the whole run."""

    function_cycles: Mapping[int, int]
    """Cycles spent in each function's own instructions, not in its callees'.

    Functions that never ran may be left out, and so may code that lies in no function.
    """

    calls: Mapping[tuple[int, int], int]
    """For (caller, callee), how often a branch in the caller landed on the callee's entry.

    Every kind of branch counts: `BL`, a tail call, a call through a pointer, and both the step
    into a veneer and the step out of it. Returns land on no entry, so they are not here.
    Pairs whose caller is the callee may be left out.
    """


Measure = Callable[[Path], Measurement]
"""Runs an ELF. The same file must give the same measurement wherever it lies."""
