"""A board: an ARM7TDMI's memory regions, and its peripherals."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path
from typing import Self

from systemorph.sw.errors import InputError
from systemorph.sw.toolchain.peripherals import InterruptController, Peripheral, Timer, Uart

MAX_REGION_BYTES = 256 << 20
GRANULE = 0x100
"""Regions start and end on multiples of this."""

GBA_HOST_PORT = 0x04FF_F6FC
"""A console ignores it, and to mGBA it is the end of a debug message that is never sent."""

BUILT_IN = {path.stem: path for path in Path(__file__).parent.glob("*.toml")}


class ByteWrites(StrEnum):
    """What memory without byte lanes makes of a store of one byte."""

    STORED = "stored"
    DOUBLED = "doubled"  # into both bytes of its halfword
    IGNORED = "ignored"
    FAULT = "fault"


@dataclass(frozen=True, kw_only=True)
class Region:
    """Each transfer on its bus takes a cycle and the waits: N for the first, S for those after.

    With `prefetch`, a buffer of eight halfwords reads code ahead while the bus is idle.
    """

    name: str
    start: int
    size: int
    bus_width: int
    n_waits: int = 0
    s_waits: int = 0
    read_only: bool = False
    prefetch: bool = False
    byte_writes: ByteWrites = ByteWrites.STORED
    access_pj: float | None = None  # the energy of a transfer

    @property
    def end(self) -> int:
        return self.start + self.size

    def access_cycles(self, size: int, sequential: bool) -> int:
        """For an access of `size` bytes, without help from the prefetch buffer."""
        transfers = max(1, 8 * size // self.bus_width)
        first = self.s_waits if sequential else self.n_waits
        return transfers + first + (transfers - 1) * self.s_waits


@dataclass(frozen=True, kw_only=True)
class Mirror:
    """Other addresses for the `period` bytes at `original`, which repeat through it."""

    name: str
    start: int
    size: int
    original: int
    period: int

    @property
    def end(self) -> int:
        return self.start + self.size


def resolve(mirrors: Iterable[Mirror], address: int) -> int:
    for mirror in mirrors:
        if mirror.start <= address < mirror.end:
            return mirror.original + (address - mirror.start) % mirror.period
    return address


@dataclass(frozen=True, kw_only=True)
class Waitcnt:
    """The GBA's 16-bit register for a region's waits and prefetch. It is zero at reset.

    Start-up code should store `startup_value` at `address`, as a halfword.
    """

    address: int
    region: str
    startup_value: int


@dataclass(frozen=True, kw_only=True)
class Board:
    """`code`, `data` and `stack` name the regions that hold each by default.

    The heap follows the data. The regions are sorted by address, and timed as at reset.
    """

    name: str
    regions: tuple[Region, ...]
    code: str
    data: str
    stack: str
    stack_top: int | None = None
    waitcnt: Waitcnt | None = None
    devices: tuple[Peripheral, ...] = ()
    mirrors: tuple[Mirror, ...] = ()
    timers: tuple[Timer, ...] = ()
    uarts: tuple[Uart, ...] = ()
    interrupt_controller: InterruptController | None = None
    sleep: int | None = None
    """A write to this address halts the processor until an interrupt is requested."""
    console: str | None = None
    """The games console that it is, whose emulator runs what our model cannot."""

    @property
    def host_port(self) -> int | None:
        """Where SVC belongs to a BIOS, a store to this address makes a semihosting call."""
        return GBA_HOST_PORT if self.console else None

    @property
    def initial_sp(self) -> int:
        return self.stack_top or self.region(self.stack).end

    def region(self, name: str) -> Region:
        """Raises `InputError` for a name that the board lacks."""
        for region in self.regions:
            if region.name == name.lower():
                return region
        names = ", ".join(region.name for region in self.regions)
        raise InputError(f"the board {self.name} has no region {name!r}; it has {names}")

    def region_at(self, address: int) -> Region | None:
        return next((each for each in self.regions if each.start <= address < each.end), None)

    def with_waitcnt(self, value: int) -> Self:
        """The board as it is timed once the guest has stored `value` in WAITCNT."""
        assert self.waitcnt
        timed = replace(
            self.region(self.waitcnt.region),
            n_waits=(4, 3, 2, 8)[value >> 2 & 3],
            s_waits=(2, 1)[value >> 4 & 1],
            prefetch=bool(value & 0x4000),
        )
        regions = tuple(timed if each.name == timed.name else each for each in self.regions)
        return replace(self, regions=regions)


def is_board(name: str) -> bool:
    """Whether `load_board` is the one to take a `--target`: a built-in board, or a file's path."""
    return name.lower() in BUILT_IN or Path(name).suffix.lower() == ".toml" or Path(name).is_file()
