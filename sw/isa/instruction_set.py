"""All that code outside `sw/isa` may know of an instruction set, beside its IR."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from systemorph.sw.isa.ir import Instruction
from systemorph.sw.isa.location import Location

Read = Callable[[int, int], bytes | None]
"""The bytes at (address, size), or None unless all of them are plain memory."""

FIRST_SPILL = 32
"""In a `Stub`, the numbers from here on are words of the spill area, and not of the array."""
SPILL_BYTES = 128


class Take(IntEnum):
    """What a stub's `Op.FROM_COPROCESSOR` reads, by its first opcode."""

    REGISTER = 0  # and keeps it only if the run changed it
    RESUME = 1  # and returns there
    STATUS = 2  # which says what the run changed


class State(NamedTuple):
    """One way in which a processor decodes."""

    name: str
    sizes: tuple[int, ...]  # of its instructions, in bytes, rising; the first is their alignment


class Stub(NamedTuple):
    """What the code behind a patch does: send registers, run a context, take registers back.

    Registers have the array's numbers. `renamed` gives the guest's, where those differ.
    """

    sent: list[int]
    context: int
    taken: list[int]
    renamed: Mapping[int, int] = {}

    def guest_register(self, register: int) -> int:
        return self.renamed.get(register, register)


@dataclass(frozen=True, kw_only=True)
class InstructionSet:
    states: tuple[State, ...]
    registers: tuple[str, ...]  # by `Reg.number`; the PC is not one, as the IR never names it
    stack_pointer: int
    link_register: int
    flags: tuple[str, ...]  # by bit; none if branches compare registers
    decode: Callable[[Location, bytes], Instruction | None]  # None if it needs more bytes
    assemble_stub: Callable[[Stub], list[Instruction]]

    @property
    def flags_register(self) -> int:
        """The number under which the flags travel with the registers."""
        return len(self.registers)

    def state(self, location: Location) -> State:
        return self.states[location.state]

    def fetch(self, location: Location, read: Read) -> Instruction | None:
        """None at a misaligned location, or outside plain memory."""
        sizes = self.state(location).sizes
        for size in sizes if location.address % sizes[0] == 0 else ():
            code = read(location.address, size)
            if code and (instruction := self.decode(location, code)):
                return instruction
        return None
