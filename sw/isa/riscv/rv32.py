"""The description of RV32IMAC, and its stub.

The stub's instructions are of type I, with the opcode custom-0. By funct3:

    0   send rs1 to the fabric's register `imm`
    1   run context `imm`, and wait until the fabric is done
    2   take register `imm` back into rd, if the run changed it
    3   return to where the run ended
    4   read the fabric's status, which says what the run changed

From `FIRST_SPILL` on, sending and taking are a store and a load in the spill area. Anywhere but in
a stub, these instructions are illegal.
"""

from systemorph.sw.isa.instruction_set import InstructionSet, State, Stub, Take
from systemorph.sw.isa.ir import Const, Instruction, Op
from systemorph.sw.isa.location import Location
from systemorph.sw.isa.patterns import Table
from systemorph.sw.isa.riscv.builder import RA, SP, Builder, size_of
from systemorph.sw.isa.riscv.compressed import COMPRESSED
from systemorph.sw.isa.riscv.standard import STANDARD

# slli zero, zero, 31; ebreak; srai zero, zero, 7
SEMIHOSTING_CALL = [0x01F01013, 0x00100073, 0x40705013]
_SEND, _RUN, _TAKE, _RETURN, _STATUS = (function << 12 | 0b0001011 for function in range(5))
_CUSTOM = Table(index_mask=0x7000)
_COPROCESSOR = 7  # as on ARM, so that the IR of both stubs is the same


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


@_CUSTOM.add("iiiiiiiiiiii sssss 000 00000 0001011")
def _send(b: Builder, number: int, rs1: int) -> None:
    b.emit(Op.TO_COPROCESSOR, *map(Const, (_COPROCESSOR, 0, number, 0, rs1)))


@_CUSTOM.add("hhhhhhhh llll 00000 001 00000 0001011")
def _run(b: Builder, high: int, low: int) -> None:
    b.emit(Op.COPROCESSOR_OPERATION, *map(Const, (_COPROCESSOR, 0, high, low, 0)))


@_CUSTOM.add("iiiiiiiiiiii 00000 [01f] ddddd 0001011", "iiiiiiiiiiii 00000 [100] ddddd 0001011")
def _take(b: Builder, number: int, function: int, rd: int) -> None:
    what = {2: Take.REGISTER, 3: Take.RESUME, 4: Take.STATUS}[function]
    b.emit(Op.FROM_COPROCESSOR, *map(Const, (_COPROCESSOR, what, number, 0, rd)))


def _decode_custom(address: int, encoding: int) -> Instruction:
    builder = Builder(address, encoding)
    if not _CUSTOM.build(builder, encoding):
        builder.undefined()
    return builder.finish()


def _assemble_stub(stub: Stub) -> list[Instruction]:
    words = [
        *(_SEND | each << 20 | stub.guest_register(each) << 15 for each in stub.sent),
        _RUN | stub.context << 20,
        _STATUS,
        *(_TAKE | each << 20 | stub.guest_register(each) << 7 for each in stub.taken),
        _RETURN,
    ]
    return [_decode_custom(4 * number, word) for number, word in enumerate(words)]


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
