"""What the selector needs to know about one run of a linked program."""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Protocol, Self

from systemorph.sw.ranges import Range
from systemorph.sw.toolchain.board import Board


class Fault(NamedTuple):
    description: str
    wild_access: bool
    """Whether it touched an unmapped address, far from null and from the stack."""

    def with_advice(self) -> str:
        advice = "; if that is a peripheral, list it under [devices] in a board file for --target"
        return self.description + advice * self.wild_access


@dataclass(frozen=True, kw_only=True)
class Measurement:
    """One run, from reset. Exactly one of `exit_code`, `fault` and `cut_short` says how it ended.

    A function is known by its `address`. The linker's veneers are functions like any other.
    """

    exit_code: int | None
    """The guest's exit status, or None if it did not exit. A run that we end on purpose has 0."""

    idles_in: str | None = None
    """The function in which the run ended at a branch to itself."""

    last_frame: int | None = None
    """The console's frame at which the run was ended."""

    output: bytes
    """All that the guest wrote to its standard output, and to the board's output devices."""

    frames: tuple[int, ...] = ()
    """On a console, a checksum of each frame's picture."""

    fault: Fault | None

    cut_short: bool
    """Whether the cycle limit ended the run."""

    cycles: int
    """Cycles of the whole run, but for those in which it waited for an interrupt or a frame."""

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

    function_energy: Mapping[int | None, int] | None = None
    """Picojoules by function, and under None outside any. Only if energy is the objective."""

    called_late: Set[int] = frozenset()
    """The functions that were called in the second half of the cycles allowed."""

    files: bytes = b""
    """A digest of what it did to the files under the host folder."""

    warnings: tuple[str, ...] = ()
    """What may make this run unlike the real one."""

    @property
    def energy_pj(self) -> int | None:
        return None if self.function_energy is None else sum(self.function_energy.values())

    def with_files(self, changes: Mapping[str, bytes | None]) -> Self:
        digest = hashlib.sha256()
        for name, content in sorted(changes.items()):
            digest.update(repr((name, content is None or len(content))).encode() + (content or b""))
        return replace(self, files=digest.digest())

    def with_warnings(self, warnings: Iterable[str]) -> Self:
        return replace(self, warnings=(*self.warnings, *warnings))


class Invocation(NamedTuple):
    """What one run is given. With no `stdin`, its input is empty."""

    arguments: tuple[str, ...] = ()
    stdin: bytes | None = None


class StopPoint(NamedTuple):
    """The moment at which a run gets to a symbol for the `calls`-th time."""

    symbol: str
    calls: int


Measure = Callable[[Path], Measurement]
"""Runs an ELF. The same file must give the same measurement wherever it lies."""


class RamUse(NamedTuple):
    untouched: Sequence[Range]
    """The RAM outside the program's segments that it did not write, but for a fill at start-up."""
    stack: Range
    """From the lowest stack pointer to the one that `main` began with."""


class Runner(Protocol):
    """The processor model, which `sw` may not import."""

    def measure(
        self, elf: Path, board: Board | None, stop_point: StopPoint | None, invocation: Invocation
    ) -> Measurement:
        """With no board, on the target that the user named. A stop point ends the run."""

    def ram_use(self, elf: Path, board: Board, invocation: Invocation) -> RamUse:
        """Raises `GuestError` if the program faults."""
