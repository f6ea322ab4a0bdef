"""The guest's address space: RAM in one buffer, device registers, and guards on writes.

`load` and `store` do everything and are slow. Translated code goes straight to the buffer where
`permits` allows it, which has a byte for each word. They are granted a page at a time, on demand.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

from systemorph.sim.dap.buffers import Arena, sparse_buffer
from systemorph.sim.dap.processor import GuestFault
from systemorph.sw.ranges import Range, merge_ranges
from systemorph.sw.toolchain.board import ByteWrites, Mirror, resolve

MAY_READ, MAY_WRITE, MAY_WRITE_BYTE = 1, 2, 4
"""The bits of a permit: the accesses to its word that need no further care."""

LONGEST_FORECAST = 1 << 16

_PAGE = 1 << 16
_GUARD_BITS = 8  # guards are listed by so many bytes' worth of address bits
_FORMATS: tuple[tuple[int, Literal["B", "H", "I"]], ...] = (1, "B"), (2, "H"), (4, "I")
_WITHOUT_WRITES = bytes(permit & MAY_READ for permit in range(256))


class BusError(GuestFault):
    """An access to an address where there is nothing."""

    def __init__(self, action: str, address: int) -> None:
        super().__init__(f"{action} {address:#010x}")
        self.address = address


class RefusedWrite(GuestFault):
    """To memory that is there, but does not take it."""


class Bus(Protocol):
    """What an instruction needs of memory. Addresses are aligned."""

    def load(self, address: int, size: int) -> int: ...

    def store(self, address: int, size: int, value: int) -> None: ...


class Forecast(NamedTuple):
    """What reads of a register will give: `values` in turn, round and round, from `position`."""

    values: Sequence[int]
    """Hashable, of 32 bits each, and at most `LONGEST_FORECAST`."""
    position: int = 0
    move_to: Callable[[int], None] | None = None
    """Is told the position that the reads have reached."""


@dataclass(frozen=True, slots=True)
class Device:
    """`read(address, size)` and `write(address, size, value)` serve accesses in a range.

    `foresee(address, size)` spares a polling guest the calls of `read`. Its answer must hold until
    the slice ends, or any device's `read` or `write` is called.
    """

    start: int
    end: int
    read: Callable[[int, int], int]
    write: Callable[[int, int, int], None]
    foresee: Callable[[int, int], Forecast | None] | None = None


@dataclass(slots=True, eq=False)
class Guard:
    start: int
    end: int
    on_write: Callable[[], None]


def _cells(start: int, end: int) -> range:
    return range(start >> _GUARD_BITS, (end - 1 >> _GUARD_BITS) + 1)


class Memory:
    """All that is not a device counts as RAM. The guest cannot write to its `read_only` parts.

    Mirrors are neither RAM nor devices, and `byte_writes` names the RAM that mistreats bytes.
    """

    def __init__(
        self,
        ram: Iterable[Range],
        read_only: Iterable[Range] = (),
        mirrors: Iterable[Mirror] = (),
        byte_writes: Iterable[tuple[Range, ByteWrites]] = (),
    ) -> None:
        self._ram = merge_ranges(ram)
        self._read_only = list(read_only)
        self.mirrors = tuple(mirrors)
        self.byte_writes = dict(byte_writes)
        self.buffer = sparse_buffer(min((self._ram[-1][1] // _PAGE + 2) * _PAGE, 1 << 32))
        self.permits = sparse_buffer(1 << 32)  # a quarter is used; see `translation/accesses.py`
        self.arena = Arena()
        """For whatever else translated code must reach."""
        self._unsigned = {size: memoryview(self.buffer).cast(code) for size, code in _FORMATS}
        self._open_pages: set[int] = set()
        self._guards: defaultdict[int, dict[Guard, None]] = defaultdict(dict)
        self._devices: list[Device] = []

    def ram_ranges(self) -> list[Range]:
        return list(self._ram)

    def is_ram(self, address: int, size: int = 1) -> bool:
        for start, end in self._ram:
            if address < end:
                return start <= address <= end - size
        return False

    def resolve(self, address: int) -> int:
        """The address in RAM for one in a mirror, and any other as it is."""
        if not self.mirrors or self.is_ram(address):
            return address
        return resolve(self.mirrors, address)

    def attach(self, device: Device) -> None:
        if any(start < device.end and device.start < end for start, end in self._ram):
            raise ValueError(f"the device at {device.start:#x} overlaps RAM")
        self._devices.append(device)

    def device_at(self, address: int) -> Device | None:
        """RAM and its mirrors come first."""
        if self.is_ram(self.resolve(address)):
            return None
        return next((each for each in self._devices if each.start <= address < each.end), None)

    def load(self, address: int, size: int) -> int:
        if self.permits[address >> 2]:
            return self._unsigned[size][address // size]
        if self.is_ram(address, size):
            self._open(address)
            return self._unsigned[size][address // size]
        if (original := self.resolve(address)) != address:
            return self.load(original, size)
        return self._require_device(address, "read from").read(address, size) & (1 << 8 * size) - 1

    def store(self, address: int, size: int, value: int) -> None:
        value &= (1 << 8 * size) - 1
        if self.permits[address >> 2] & (MAY_WRITE if size > 1 else MAY_WRITE_BYTE):
            self._unsigned[size][address // size] = value
        elif self.is_ram(address, size):
            self._open(address)
            if size == 1:
                self._store_byte(address, value)
            else:
                self.write(address, value.to_bytes(size, "little"))
        elif (original := self.resolve(address)) != address:
            self.store(original, size, value)
        else:
            self._require_device(address, "write to").write(address, size, value)

    def read(self, address: int, length: int) -> bytes:
        address = self.resolve(address)
        if length and not self.is_ram(address, length):
            raise BusError("read from", address)
        return self.buffer[address : address + length]

    def write(self, address: int, data: bytes) -> None:
        """Write RAM as the guest would. A write straight to `buffer` passes every guard."""
        if not data:
            return
        address = self.resolve(address)
        end = address + len(data)
        if not self.is_ram(address, len(data)):
            raise BusError("write to", address)
        if any(start < end and address < stop for start, stop in self._read_only):
            raise RefusedWrite(f"write to {address:#010x}, which is read-only")
        self.buffer[address:end] = data
        touched = {
            guard: None
            for cell in _cells(address, end)
            for guard in self._guards.get(cell, ())
            if guard.start < end and address < guard.end
        }
        for guard in touched:
            guard.on_write()

    def guard(self, start: int, end: int, on_write: Callable[[], None]) -> Guard:
        """Call `on_write` after each write that touches the range."""
        guard = Guard(start, end, on_write)
        for cell in _cells(start, end):
            self._guards[cell][guard] = None
        self._forbid_writes(start, end)
        return guard

    def release(self, guard: Guard) -> None:
        for cell in _cells(guard.start, guard.end):
            del self._guards[cell][guard]
        self._grant(guard.start & ~3, guard.end + 3 & ~3)

    def _store_byte(self, address: int, value: int) -> None:
        kinds = (kind for (start, end), kind in self.byte_writes.items() if start <= address < end)
        match next(kinds, ByteWrites.STORED):
            case ByteWrites.STORED:
                self.write(address, bytes([value]))
            case ByteWrites.DOUBLED:
                self.write(address & ~1, bytes([value, value]))
            case ByteWrites.FAULT:
                raise RefusedWrite(f"write of a byte to {address:#010x}, which takes no bytes")

    def _require_device(self, address: int, action: str) -> Device:
        for device in self._devices:
            if device.start <= address < device.end:
                return device
        raise BusError(action, address)

    def _open(self, address: int) -> None:
        if (start := address - address % _PAGE) not in self._open_pages:
            self._open_pages.add(start)
            self._grant(start, start + _PAGE)

    def _grant(self, start: int, end: int) -> None:
        """Work out the permits of these words afresh."""
        for spans, permit in (
            (self._ram, MAY_READ | MAY_WRITE | MAY_WRITE_BYTE),
            (self.byte_writes, MAY_READ | MAY_WRITE),
            (self._read_only, MAY_READ),
        ):
            for low, high in spans:
                first, last = max(low, start) >> 2, min(high, end) >> 2
                if first < last:
                    self.permits[first:last] = bytes([permit]) * (last - first)
        for guard in {each for cell in _cells(start, end) for each in self._guards.get(cell, ())}:
            self._forbid_writes(max(guard.start, start), min(guard.end, end))

    def _forbid_writes(self, start: int, end: int) -> None:
        words = slice(start >> 2, end + 3 >> 2)
        self.permits[words] = self.permits[words].translate(_WITHOUT_WRITES)
