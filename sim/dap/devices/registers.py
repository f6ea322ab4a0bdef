"""The registers of the modelled peripherals, at the addresses that a board's file gives them.

Several may share an address: reads are ORed, and each sees a write. A register is a word wide,
or reaches to the next one in its word.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from systemorph.sw.isa.ir import MASK

Reader = Callable[[], int]
Writer = Callable[[int, int], None]
"""Takes the value, and a mask of the bits that the store covers."""


@dataclass
class Latch:
    """A register that holds what was written."""

    value: int = 0

    def read(self) -> int:
        return self.value

    def write(self, value: int, mask: int) -> None:
        self.value = self.value & ~mask | value


@dataclass
class _Register:
    readers: list[Reader] = field(default_factory=list)
    writers: list[Writer] = field(default_factory=list)
    steady: bool = True


class RegisterMap:
    def __init__(self) -> None:
        self._registers: defaultdict[int, _Register] = defaultdict(_Register)

    def add(
        self,
        address: int | None,
        read: Reader | None = None,
        write: Writer | None = None,
        *,
        steady: bool = True,
    ) -> None:
        """Reading a `steady` register changes nothing, and only an event changes what it reads."""
        if address is not None:
            register = self._registers[address]
            register.readers += [read] if read else []
            register.writers += [write] if write else []
            register.steady &= steady

    def latch(self, address: int | None, value: int = 0) -> Latch:
        latch = Latch(value)
        self.add(address, latch.read, latch.write)
        return latch

    def words(self) -> list[int]:
        return sorted({address & ~3 for address in self._registers})

    def is_steady(self, address: int, size: int) -> bool:
        touched = [register for register, _, _ in self._touched(address, size)]
        return bool(touched) and all(register.steady for register in touched)

    def read(self, address: int, size: int) -> int:
        word = 0
        for register, shift, mask in self._touched(address, size):
            for read in register.readers:
                word |= read() << shift & mask
        return word >> 8 * (address & 3)

    def write(self, address: int, size: int, value: int) -> None:
        word = value << 8 * (address & 3)
        for register, shift, mask in self._touched(address, size):
            for write in register.writers:
                write((word & mask) >> shift, mask >> shift)

    def _touched(self, address: int, size: int) -> Iterator[tuple[_Register, int, int]]:
        """Each with its shift in the word, and the word's bits that it shares with the access."""
        left = (1 << 8 * size) - 1 << 8 * (address & 3)
        for offset in 3, 2, 1, 0:
            if register := self._registers.get(address & ~3 | offset):
                if mask := left & MASK << 8 * offset:
                    yield register, 8 * offset, mask
                left &= ~mask
