"""All that the optimiser sees of its system: the profiler, the array and the guest."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple, Protocol

from systemorph.sw.hotpath.path import Route
from systemorph.sw.hotpath.tables import Edge
from systemorph.sw.isa.instruction_set import Stub
from systemorph.sw.isa.ir import Instruction
from systemorph.sw.isa.location import Location
from systemorph.sw.ranges import Range
from systemorph.sw.toolchain.elf import Program

BUS_BYTES = 4  # that cross in one transfer, which takes the guest a cycle

# What the processor has for the optimiser. A patch can name only a context below `PATCHES`.
BREAKPOINTS = 8
WATCHES = 16
PATCHES = 256


def transfers(length: int) -> int:
    return -(-length // BUS_BYTES)


class ProfilerPort(Protocol):
    transfers: int  # on its bus, so far

    async def hot_heads(self) -> list[int]:
        """The loops and functions raised since the last call."""

    async def set_threshold(self, count: int) -> None: ...

    async def events(self) -> int:
        """The branches so far, which wrap at 32 bits."""

    async def head_counts(self, heads: Collection[int]) -> dict[int, int]: ...

    async def walk(self, head: int) -> Route: ...

    async def edges_from(self, blocks: Collection[int]) -> list[Edge]: ...


class ArrayPort(Protocol):
    def store_context(self, context: int, words: Sequence[int]) -> None: ...

    async def empty_banks(self) -> None: ...

    async def fill_tables(self, words: Sequence[int]) -> int:
        """Returns the array's clocks."""

    async def set_ranges(self, windows: list[Range], fences: list[Range]) -> int:
        """Returns the guest's cycles."""

    async def read_counters(self, context: int, causes: Sequence[int]) -> tuple[int, list[int]]:
        """Its last conflict; and its clocks, commits and these leaves, which wrap at 32 bits."""

    async def read_spent(self, context: int) -> list[int]:
        """Its clocks for each `Spent`, which wrap too. Only reports use them."""

    async def read_savings(self, contexts: Iterable[int]) -> int:
        """The cycles that they have replaced less their clocks, modulo 2**32."""


class StubRun(NamedTuple):
    """One entry into the array."""

    stub_cycles: int  # with the trap's
    clocks: int  # of the array
    loading: int  # those spent on configuration
    instructions: int
    replaced: int  # the cycles that they would have taken the processor
    replay: bool  # whether it ended in a failed iteration
    late_clocks: int = 0  # those of `clocks` in which only memory was still busy


class GuestPort(Protocol):
    program: Program
    ram: list[Range]  # that the array may use
    spill_area: int | None  # `SPILL_BYTES` of it, which are not the guest's
    triggered_watches: list[int]

    @property
    def cycles(self) -> int: ...

    def stall(self, cycles: int) -> None: ...

    def nominal_cycles(self, instruction: Instruction, /) -> int: ...

    def read_registers(self) -> dict[int, int]: ...

    def read(self, address: int, size: int) -> bytes | None:
        """Without any patch. None outside the guest's RAM."""

    def watch(self, start: int, end: int, /) -> int:
        """The handle appears in `triggered_watches` after a write into the range."""

    def unwatch(self, handle: int, /) -> None: ...

    def set_breakpoint(self, location: Location, armed: bool) -> None: ...

    def set_patch(self, location: Location, stub: Stub | None) -> None: ...

    async def run_stub(self, deadline: int) -> StubRun:
        """That of the patch at which the guest stands. It is interrupted at cycle `deadline`."""
