"""Machine-mode CSRs and trap entry (The RISC-V Instruction Set Manual, volume II, chapter 3)."""

from enum import IntEnum
from typing import NamedTuple

from systemorph.sim.dap.processor import Processor
from systemorph.sw.isa.ir import MASK


class Cause(IntEnum):
    ILLEGAL_INSTRUCTION = 2
    BREAKPOINT = 3
    MISALIGNED_LOAD = 4
    LOAD_FAULT = 5
    MISALIGNED_STORE = 6
    STORE_FAULT = 7
    ENVIRONMENT_CALL = 11


class _Csr(NamedTuple):
    name: str
    writable: int
    reset: int = 0


_MIE, _MPIE, _MPP = 1 << 3, 1 << 7, 3 << 11
_RV32IMAC = 1 << 30 | sum(1 << ord(letter) - ord("A") for letter in "IMAC")
_STORED = {
    0x300: _Csr("mstatus", _MIE | _MPIE, _MPP),
    0x301: _Csr("misa", 0, _RV32IMAC),
    0x304: _Csr("mie", 0x888),
    0x305: _Csr("mtvec", MASK & ~2),
    0x340: _Csr("mscratch", MASK),
    0x341: _Csr("mepc", MASK & ~1),
    0x342: _Csr("mcause", MASK),
    0x343: _Csr("mtval", MASK),
}
# Each counter's lower word. The upper one is `_HIGH` above it.
_COUNTERS = {0xB00: "mcycle", 0xB02: "minstret", 0xC00: "mcycle", 0xC01: "time", 0xC02: "minstret"}
_HIGH = 0x80
_ALWAYS_ZERO = {
    *(0x310, 0x320, 0x344),  # mstatush, mcountinhibit, mip
    *range(0x323, 0x340),  # the events of further counters, and then those counters
    *(*range(0xB03, 0xB20), *range(0xB83, 0xBA0)),
    *range(0x3A0, 0x3F0),  # memory protection, with no entries
    *range(0xF11, 0xF16),  # the identities of the vendor, the design and the hart
}
_FIRST_READ_ONLY = 0xC00


class Csrs:
    """They are kept in `processor.csrs`.

    Every counter follows the instructions, so that a run reads the same values with the array as
    without. What is kept of one is its distance from their count.
    """

    def __init__(self, processor: Processor) -> None:
        self._processor, self._values = processor, processor.csrs
        self._values |= {csr.name: csr.reset for csr in _STORED.values()}
        self._values |= dict.fromkeys(_COUNTERS.values(), 0)

    @property
    def handler(self) -> int:
        return self._values["mtvec"] & ~3

    def read(self, number: int) -> int | None:
        """None if there is no such register."""
        if number in _STORED:
            return self._values[_STORED[number].name]
        if counter := _COUNTERS.get(number & ~_HIGH):
            return self._count(counter) >> (32 if number & _HIGH else 0) & MASK
        return 0 if number in _ALWAYS_ZERO else None

    def write(self, number: int, value: int, mask: int) -> bool:
        """The bits under the mask, of a register that exists. False if it is read-only."""
        values = self._values
        if number >= _FIRST_READ_ONLY:
            return False
        if csr := _STORED.get(number):
            values[csr.name] ^= (values[csr.name] ^ value) & mask & csr.writable
            self._processor.has_unmasked |= bool(values["mstatus"] & _MIE and values["mie"])
        elif counter := _COUNTERS.get(number & ~_HIGH):
            shift, count = 32 if number & _HIGH else 0, self._count(counter)
            count ^= (count ^ value << shift) & mask << shift
            values[counter] = count - self._processor.instructions - 1  # the write is not counted
        return True

    def enter_trap(self, cause: Cause, value: int) -> int:
        """Returns the handler's address."""
        values = self._values
        status = _MPP | _MPIE * bool(values["mstatus"] & _MIE)
        values.update(mstatus=status, mepc=self._processor.pc, mcause=int(cause), mtval=value)
        return self.handler

    def leave_trap(self) -> int:
        """Returns the address to go on at."""
        values = self._values
        values["mstatus"] = _MPP | _MPIE | _MIE * bool(values["mstatus"] & _MPIE)
        return values["mepc"]

    def _count(self, counter: str) -> int:
        return self._processor.instructions + self._values[counter]
