"""The programmer's model: registers, and ARM's modes and exceptions (ARM DDI 0029, chapter 3).

A RISC-V stays in the state of ARM's reset, and has `csrs` instead.
"""

from collections.abc import Iterable
from enum import Enum, IntEnum

from systemorph.sw.isa.armv5te import ARMV5TE
from systemorph.sw.isa.instruction_set import InstructionSet
from systemorph.sw.isa.ir import LR
from systemorph.sw.isa.location import Location

NEVER = 1 << 62
"""A cycle that no run reaches."""
IRQ_DISABLE = 0x80
FIQ_DISABLE = 0x40

_THUMB_BIT = 0x20
_MODE_BITS = 0x1F
_Q_BIT = 27
_FLAG_BITS = {4: 0xF000_0000, 5: 0xF800_0000}


class Mode(IntEnum):
    USR = 0x10
    FIQ = 0x11
    IRQ = 0x12
    SVC = 0x13
    ABT = 0x17
    UND = 0x1B
    SYS = 0x1F


class Vector(Enum):
    """An exception's address, and the mode it enters."""

    UNDEFINED = (0x04, Mode.UND)
    SOFTWARE_INTERRUPT = (0x08, Mode.SVC)
    IRQ = (0x18, Mode.IRQ)
    FIQ = (0x1C, Mode.FIQ)

    @property
    def address(self) -> int:
        return self.value[0]


class GuestFault(Exception):
    """The guest cannot go on. The machine adds where it happened."""


def _bank_name(mode: Mode, number: int) -> str:
    first_private = {Mode.USR: 15, Mode.SYS: 15, Mode.FIQ: 8}.get(mode, 13)
    return f"r{number}_{mode.name.lower()}" if number >= first_private else f"r{number}"


_BANKS = {mode: [_bank_name(mode, number) for number in range(15)] for mode in Mode}


class Processor:
    """Starts as after reset: supervisor mode, with interrupts disabled."""

    # Every instruction uses these, and a machine has too many attributes for a quick look-up.
    __slots__ = (
        "__dict__",
        "__weakref__",
        "cycles",
        "flags",
        "instructions",
        "pc",
        "slice_over",
        "thumb",
    )

    def __init__(self, isa: InstructionSet) -> None:
        self.isa = isa
        self.version = 5 if isa == ARMV5TE else 4
        """Of ARM's architecture."""
        self.csrs: dict[str, int] = {}
        self.pc = 0
        self.thumb = False
        self.flags = 0
        self.saturated = 0
        """ARMv5TE's flag Q."""
        self.cycles = 0
        self.instructions = 0
        self.lowest_sp = 0
        """If it is set above zero, it follows the stack pointer down, as far as `stack_floor`."""
        self.stack_floor = 0
        self.last_jump = (0, 0)
        """Source and target locations. It is up to date whenever fetch can fail."""
        self.last_undefined: int | None = None
        """The address of the last undefined instruction that entered its vector."""
        self.requests = 0
        """The interrupts that are asked for, as the bits of the CPSR that mask them."""
        self.slice_over = False
        """Set during an instruction, it ends the slice after it, so that devices get a turn."""
        self.asleep = False
        self.has_unmasked = False
        self.mode = Mode.SVC
        self._disabled = IRQ_DISABLE | FIQ_DISABLE
        self._registers = [0] * len(isa.registers)
        self._banked = {name: 0 for names in _BANKS.values() for name in names}
        self._saved_status: dict[Mode, int] = {
            mode: 0 for mode in Mode if mode not in (Mode.USR, Mode.SYS)
        }

    @property
    def registers(self) -> list[int]:
        """r0 to r14 of the current mode, or x0 to x31. Always the same list."""
        return self._registers

    @registers.setter
    def registers(self, values: Iterable[int]) -> None:
        self._registers[:] = values

    @property
    def location(self) -> Location:
        return Location.at(self.pc, self.thumb)

    @location.setter
    def location(self, location: Location) -> None:
        self.pc, self.thumb = location.address, bool(location.state)

    @property
    def cpsr(self) -> int:
        flags = self.flags << 28 | self.saturated << _Q_BIT
        return flags | self._disabled | self.thumb * _THUMB_BIT | self.mode

    @cpsr.setter
    def cpsr(self, value: int) -> None:
        if value & _MODE_BITS not in _BANKS:
            raise GuestFault(f"switch to the invalid processor mode {value & _MODE_BITS:#04x}")
        self._switch_mode(Mode(value & _MODE_BITS))
        self.flags = value >> 28
        self.saturated = (value & _FLAG_BITS[self.version]) >> _Q_BIT & 1
        self.thumb = bool(value & _THUMB_BIT)
        self._disabled = value & (IRQ_DISABLE | FIQ_DISABLE)
        self.has_unmasked |= not value & IRQ_DISABLE
        self.slice_over |= bool(self.requests & ~value)

    @property
    def spsr(self) -> int:
        """User and system mode have none, and see the CPSR."""
        return self._saved_status.get(self.mode, self.cpsr)

    def write_status(self, saved: bool, value: int, mask: int) -> None:
        mask &= _FLAG_BITS[self.version] | 0xFF
        if not saved:
            mask &= ~0xFF if self.mode is Mode.USR else ~_THUMB_BIT
            self.cpsr = self.cpsr & ~mask | value & mask
        elif self.mode in self._saved_status:
            self._saved_status[self.mode] = self.spsr & ~mask | value & mask

    def read_user(self, number: int) -> int:
        name = _BANKS[Mode.USR][number]
        return self._registers[number] if _BANKS[self.mode][number] == name else self._banked[name]

    def write_user(self, number: int, value: int) -> None:
        name = _BANKS[Mode.USR][number]
        if _BANKS[self.mode][number] == name:
            self._registers[number] = value
        else:
            self._banked[name] = value

    def enter_exception(self, vector: Vector, link: int) -> None:
        address, mode = vector.value
        if vector is Vector.UNDEFINED:
            self.last_undefined = self.pc
        self._saved_status[mode] = self.cpsr
        self._switch_mode(mode)
        self._registers[LR] = link
        self._disabled |= IRQ_DISABLE | FIQ_DISABLE * (vector is Vector.FIQ)
        self.thumb = False
        self.pc = address

    def wait_for_interrupt(self) -> None:
        """After this instruction, halt until one is requested, whether or not it is masked."""
        self.asleep = self.slice_over = True

    def all_registers(self) -> dict[str, int]:
        """Every register of every mode, by name."""
        if self.csrs:
            named = zip(self.isa.registers, self._registers, strict=True)
            return {"pc": self.pc, **dict(named), **self.csrs}
        return {
            "pc": self.pc,
            **self._banked,
            **dict(zip(_BANKS[self.mode], self._registers, strict=True)),
            "cpsr": self.cpsr,
            **{f"spsr_{mode.name.lower()}": value for mode, value in self._saved_status.items()},
        }

    def _switch_mode(self, mode: Mode) -> None:
        if mode is self.mode:
            return
        self._banked.update(zip(_BANKS[self.mode], self._registers, strict=True))
        self._registers[:] = [self._banked[name] for name in _BANKS[mode]]
        self.mode = mode
