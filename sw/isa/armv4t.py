"""The description of ARMv4T, and its stub (Yoshida, section 5, the last six steps).

The DNA is coprocessor 7. The stub runs with private link and status registers.

    MCR p7, 0, Rd, cN, c0    send Rd to the fabric's register N; r15 stands for the flags
    CDP p7, 0, c0, cH, cL    run context 16 * H + L, and wait until the fabric is done
    MRC p7, 2, r15, c0, c0   read its status, into the stub's own status register
    MRC p7, 0, Rd, cN, c0    take register N back if the run changed it; r15 stands for the flags
    MRC p7, 1, r15, c0, c0   return to where the run ended
"""

from systemorph.sw.isa.decode import decode
from systemorph.sw.isa.instruction_set import InstructionSet, State, Stub, Take
from systemorph.sw.isa.ir import LR, SP, Instruction
from systemorph.sw.isa.location import Location

THUMB_STATE = State("Thumb", (2,))
_CDP, _MCR, _MRC = 0xEE00_0700, 0xEE00_0710, 0xEE10_0710
_STATUS, _RETURN = (_MRC | what << 21 | 15 << 12 for what in (Take.STATUS, Take.RESUME))


def _decode(location: Location, code: bytes) -> Instruction:
    return decode(location.address, int.from_bytes(code, "little"), bool(location.state))


def _assemble_stub(stub: Stub) -> list[Instruction]:
    words = [
        *(_MCR | register << 16 | register << 12 for register in stub.sent),
        _CDP | stub.context >> 4 << 16 | stub.context & 0xF,
        _STATUS,
        *(_MRC | register << 16 | register << 12 for register in stub.taken),
        _RETURN,
    ]
    return [decode(4 * number, word, thumb=False) for number, word in enumerate(words)]


ARMV4T = InstructionSet(
    states=(State("ARM", (4,)), THUMB_STATE),
    registers=tuple(f"r{number}" for number in range(15)),
    stack_pointer=SP,
    link_register=LR,
    flags=("V", "C", "Z", "N"),
    decode=_decode,
    assemble_stub=_assemble_stub,
)
