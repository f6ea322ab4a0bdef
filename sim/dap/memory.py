"""The guest's address space: RAM in one buffer, device registers, and guards on writes.

`load` and `store` do everything and are slow. Translated code goes straight to the buffer where a
permit table allows it. A table has a byte for each address: the widest access that is aligned
there and needs no further care, or 0. The `_around` tables guarantee that for `REACH` bytes either
way, so that one look-up covers a whole stack frame. Tables are filled a page at a time, on demand.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Protocol

from systemorph.sim.dap.processor import GuestFault
from systemorph.sim.dap.views import byte_addressed_view, sparse_buffer
from systemorph.sw.ranges import Range, merge_ranges
from systemorph.sw.toolchain.board import ByteWrites, Mirror, resolve

REACH = 256
_PAGE = 1 << 16
_FORMATS = {(1, False): b"B", (1, True): b"b", (2, False): b"H", (2, True): b"h", (4, False): b"I"}
_ALIGNMENTS = bytes((4, 1, 2, 1))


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


@dataclass(frozen=True, slots=True)
class Device:
    """`read(address, size)` and `write(address, size, value)` serve accesses in a range."""

    start: int
    end: int
    read: Callable[[int, int], int]
    write: Callable[[int, int, int], None]


@dataclass(frozen=True, slots=True, eq=False)
class Guard:
    start: int
    end: int
    on_write: Callable[[], None]


def _pages_near(start: int, end: int) -> range:
    return range(max(0, start - REACH) // _PAGE, (end + REACH) // _PAGE + 1)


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
        # The unmapped tail stops a small negative index, which Python counts from the end.
        size = (self._ram[-1][1] // _PAGE + 2) * _PAGE
        self.buffer = sparse_buffer(size)
        self.readable = sparse_buffer(size)
        self.readable_around = sparse_buffer(size)
        self.writable = sparse_buffer(size)
        self.writable_around = sparse_buffer(size)
        self._views: dict[tuple[int, bool, int], memoryview] = {}
        self._unsigned = {width: self.view(width) for width in (1, 2, 4)}
        self.write_floors = [start + REACH for start, _ in self._ram]
        """For each range of RAM, an address from which no guard is within reach."""
        self.on_floor_raised: Callable[[], None] = lambda: None
        for start, end in [*self._read_only, *self.byte_writes]:
            self.raise_floors(start, end)
        self.pages_opened = 0
        self._size = size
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

    def view(self, size: int, signed: bool = False, offset: int = 0) -> memoryview:
        """RAM without any check. Item n is the number at address `n + offset`."""
        key = size, signed, offset
        if key not in self._views:
            self._views[key] = byte_addressed_view(self.buffer, _FORMATS[size, signed], offset)
        return self._views[key]

    def attach(self, device: Device) -> None:
        if any(start < device.end and device.start < end for start, end in self._ram):
            raise ValueError(f"the device at {device.start:#x} overlaps RAM")
        self._devices.append(device)

    def load(self, address: int, size: int) -> int:
        if address < self._size and self.readable[address] >= size:
            return self._unsigned[size][address]
        if self.is_ram(address, size):
            self._open_near(address)
            return int.from_bytes(self.buffer[address : address + size], "little")
        if (original := self.resolve(address)) != address:
            return self.load(original, size)
        return self._device_at(address, "read from").read(address, size) & (1 << 8 * size) - 1

    def store(self, address: int, size: int, value: int) -> None:
        value &= (1 << 8 * size) - 1
        if address < self._size and self.writable[address] >= size:
            self._unsigned[size][address] = value
        elif self.is_ram(address, size):
            self._open_near(address)
            if size == 1:
                self._store_byte(address, value)
            else:
                self.write(address, value.to_bytes(size, "little"))
        elif (original := self.resolve(address)) != address:
            self.store(original, size, value)
        else:
            self._device_at(address, "write to").write(address, size, value)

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
            for page in _pages_near(address, end)
            for guard in self._guards[page]
            if guard.start < end and address < guard.end
        }
        for guard in touched:
            guard.on_write()

    def guard(self, start: int, end: int, on_write: Callable[[], None]) -> Guard:
        """Call `on_write` after each write that touches the range."""
        guard = Guard(start, end, on_write)
        for page in _pages_near(start, end):
            self._guards[page][guard] = None
        self._forbid_writes(start, end)
        self.raise_floors(start, end)
        return guard

    def release(self, guard: Guard) -> None:
        for page in _pages_near(guard.start, guard.end):
            del self._guards[page][guard]
            self._open_pages.discard(page)

    def raise_floors(self, start: int, end: int) -> None:
        """Make room for guards in a range. Doing so early saves translating code twice."""
        for number, (first, last) in enumerate(self._ram):
            if first < end and start < last and self.write_floors[number] < end + REACH:
                self.write_floors[number] = end + REACH
                self.on_floor_raised()

    def _store_byte(self, address: int, value: int) -> None:
        kinds = (kind for (start, end), kind in self.byte_writes.items() if start <= address < end)
        match next(kinds, ByteWrites.STORED):
            case ByteWrites.STORED:
                self.write(address, bytes([value]))
            case ByteWrites.DOUBLED:
                self.write(address & ~1, bytes([value, value]))
            case ByteWrites.FAULT:
                raise RefusedWrite(f"write of a byte to {address:#010x}, which takes no bytes")

    def _device_at(self, address: int, action: str) -> Device:
        for device in self._devices:
            if device.start <= address < device.end:
                return device
        raise BusError(action, address)

    def _open_near(self, address: int) -> None:
        for page in (address - REACH) // _PAGE, (address + REACH) // _PAGE:
            if page not in self._open_pages:
                self._open(page)

    def _open(self, page: int) -> None:
        self._open_pages.add(page)
        self.pages_opened += 1
        for margin, tables in (
            (0, (self.readable, self.writable)),
            (REACH, (self.readable_around, self.writable_around)),
        ):
            for start, end in self._ram:
                first = max(start + margin, page * _PAGE)
                last = min(end - margin, (page + 1) * _PAGE)
                if first < last:
                    for table in tables:
                        table[first:last] = _ALIGNMENTS * ((last - first) // 4)
        for guard in self._guards[page]:
            self._forbid_writes(guard.start, guard.end)
        for start, end in [*self._read_only, *self.byte_writes]:
            self._forbid_writes(
                max(start, page * _PAGE - REACH), min(end, (page + 1) * _PAGE + REACH)
            )

    def _forbid_writes(self, start: int, end: int) -> None:
        for margin, table in (0, self.writable), (REACH, self.writable_around):
            first = max(0, (start & ~3) - margin)
            last = min(len(table), end + margin)
            if start < end and first < last:
                table[first:last] = bytes(last - first)
