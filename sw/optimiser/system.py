"""All that the optimiser sees of its system: the profiler, the array and the guest."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from systemorph.sw.hotpath.tables import BranchTables
from systemorph.sw.isa.instruction_set import Stub
from systemorph.sw.isa.ir import Instruction
from systemorph.sw.isa.location import Location
from systemorph.sw.ranges import Range
from systemorph.sw.toolchain.elf import Program


class ProfilerPort(Protocol):
    async def hot_heads(self) -> list[int]:
        """The loop heads raised since the last call."""

    async def read_tables(self) -> BranchTables: ...


class ArrayPort(Protocol):
    def store_context(self, context: int, words: Sequence[int]) -> None: ...

    async def empty_banks(self) -> None: ...

    async def fill_tables(self, words: Sequence[int]) -> int:
        """Returns the array's clocks."""

    async def set_ranges(self, windows: list[Range], fences: list[Range]) -> int:
        """Returns the guest's cycles."""

    async def read_counters(self, context: int) -> tuple[int, list[int]]:
        """Its last conflict; and its clocks, commits and leaves by cause, which wrap at 32 bits."""


class StubRun(NamedTuple):
    """One entry into the array."""

    stub_cycles: int  # with the trap's
    clocks: int  # of the array
    loading: int  # those spent on configuration
    instructions: int
    replaced: int  # the cycles that they would have taken the processor
    replay: bool  # whether it ended in a failed iteration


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
