"""The description of ARMv4T."""

from systemorph.sw.isa.decode import decode
from systemorph.sw.isa.instruction_set import InstructionSet, State
from systemorph.sw.isa.ir import LR, SP, Instruction
from systemorph.sw.isa.location import Location

THUMB_STATE = State("Thumb", (2,))


def _decode(location: Location, code: bytes) -> Instruction:
    return decode(location.address, int.from_bytes(code, "little"), bool(location.state))


ARMV4T = InstructionSet(
    states=(State("ARM", (4,)), THUMB_STATE),
    registers=tuple(f"r{number}" for number in range(15)),
    stack_pointer=SP,
    link_register=LR,
    flags=("V", "C", "Z", "N"),
    decode=_decode,
)
