"""The description of RV32IMAC, and its stub.

The stub's instructions are of type I, with the opcode custom-0. By funct3:

    0   send rs1 to the fabric's register `imm`
    1   run context `imm`, and wait until the fabric is done
    2   take register `imm` back into rd, if the run changed it
    3   return to where the run ended

From `FIRST_SPILL` on, sending and taking are a store and a load in the spill area.
"""

from systemorph.sw.isa.instruction_set import InstructionSet, State, Stub
from systemorph.sw.isa.ir import Instruction
from systemorph.sw.isa.location import Location
from systemorph.sw.isa.riscv.builder import RA, SP, Builder, size_of
from systemorph.sw.isa.riscv.compressed import COMPRESSED
from systemorph.sw.isa.riscv.standard import STANDARD

# slli zero, zero, 31; ebreak; srai zero, zero, 7
SEMIHOSTING_CALL = [0x01F01013, 0x00100073, 0x40705013]
_SEND, _RUN, _TAKE, _RETURN = (function << 12 | 0b0001011 for function in range(4))


def decode(address: int, encoding: int) -> Instruction:
    """Every encoding decodes. One outside RV32IMAC becomes `Op.UNDEFINED`."""
    builder = Builder(address, encoding)
    if not (STANDARD if size_of(encoding) == 4 else COMPRESSED).build(builder, encoding):
        builder.undefined()
    return builder.finish()


def _decode(location: Location, code: bytes) -> Instruction | None:
    if len(code) < (size := size_of(code[0])):
        return None
    return decode(location.address, int.from_bytes(code[:size], "little"))


def _assemble_stub(stub: Stub) -> list[Instruction]:
    words = [
        *(_SEND | each << 20 | stub.guest_register(each) << 15 for each in stub.sent),
        _RUN | stub.context << 20,
        *(_TAKE | each << 20 | stub.guest_register(each) << 7 for each in stub.taken),
        _RETURN,
    ]
    return [decode(4 * number, word) for number, word in enumerate(words)]


RV32 = InstructionSet(
    states=(State("RISC-V", (2, 4)),),
    registers=(
        *("zero", "ra", "sp", "gp", "tp", "t0", "t1", "t2", "s0", "s1"),
        *(f"a{number}" for number in range(8)),
        *(f"s{number}" for number in range(2, 12)),
        *(f"t{number}" for number in range(3, 7)),
    ),
    stack_pointer=SP,
    link_register=RA,
    flags=(),
    decode=_decode,
    assemble_stub=_assemble_stub,
)
