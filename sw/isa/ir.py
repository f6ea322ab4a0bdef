"""The micro-op IR: the one meaning of an instruction, shared by the DAP model and synthesis.

Flags and shifts follow the ARM7TDMI's manual (ARM DDI 0029), and RISC-V uses no flags. Values
are unsigned 32-bit.

An instruction's micro-ops run in order, and only if its condition holds on entry. The PC is
never an operand: the decoder knows the address, so reads become constants and writes become jumps.

Nothing changes an operand, a micro-op or an instruction once it is made. They are not frozen only
because that triples the cost of making them, and decoding is most of a short run.
"""

from dataclasses import dataclass
from enum import Enum, Flag, IntEnum, auto
from typing import TypeVar, final

from systemorph.sw.isa.location import Location

MASK = 0xFFFF_FFFF
SP = 13
LR = 14
MAX_TEMPS = 48


_Enum = TypeVar("_Enum", bound=type[Enum])


def quick_members(enum: _Enum) -> _Enum:
    """Python 3.11 puts each member behind a descriptor, which makes a look-up four times slower."""
    for name, member in enum.__members__.items():
        type.__setattr__(enum, name, member)
    return enum


def signed(value: int) -> int:
    return value - (value >> 31 << 32)


@final
@dataclass(slots=True, unsafe_hash=True)
class Reg:
    """One of `InstructionSet.registers`, in the current mode."""

    number: int


@final
@dataclass(slots=True, unsafe_hash=True)
class Temp:
    """A value that lives within one instruction."""

    number: int


@final
@dataclass(slots=True, unsafe_hash=True)
class Const:
    value: int


Operand = Reg | Temp | Const


@quick_members
class Flags(Flag):
    NONE = 0
    V = 1
    C = 2
    Z = 4
    N = 8
    NZ = N | Z
    NZC = N | Z | C
    NZCV = N | Z | C | V


@quick_members
class Cond(IntEnum):
    """Condition codes, as encoded. An odd code is the opposite of the even code before it."""

    EQ = 0
    NE = 1
    CS = 2
    CC = 3
    MI = 4
    PL = 5
    VS = 6
    VC = 7
    HI = 8
    LS = 9
    GE = 10
    LT = 11
    GT = 12
    LE = 13
    AL = 14
    NV = 15


@quick_members
class Op(Enum):
    """What a micro-op does with its sources a and b.

    For an operation with a result, `Uop.flags` may ask for N and Z of that result. Adds and
    subtracts can also set C and V, and shifts can set C.
    """

    __hash__ = object.__hash__  # `Enum`'s own is slow, and ops are looked up very often

    MOV = auto()  # a
    ADD = auto()  # a + b
    SUB = auto()  # a - b
    ADC = auto()  # a + b + C
    SBC = auto()  # a - b - (1 - C)
    AND = auto()  # a & b
    OR = auto()  # a | b
    XOR = auto()  # a ^ b
    BIC = auto()  # a & ~b
    # Shifts move a by the low byte of b, which may be 32 or more. By zero, C stays as it is.
    LSL = auto()
    LSR = auto()
    ASR = auto()
    ROR = auto()
    RRX = auto()  # C << 31 | a >> 1
    MUL = auto()  # low word of a * b; b is the multiplier that decides early termination
    UMULH = auto()  # high word of the unsigned product
    SMULH = auto()  # high word of the signed product
    CARRY = auto()  # 1 if a + b overflows 32 bits, else 0
    SET_CARRY = auto()  # C = a, a constant 0 or 1
    TEST64 = auto()  # N and Z of the 64-bit value with low word a and high word b
    LESS = auto()  # 1 if a < b as signed numbers, else 0
    LESS_UNSIGNED = auto()

    LOAD = auto()  # the value at address a, as `Uop.access` says
    STORE = auto()  # write b at address a

    # A jump is the last micro-op of its instruction.
    JUMP = auto()  # continue at a, aligned down, in the same state
    EXCHANGE = auto()  # continue at a, in Thumb state if bit 0 of a is set

    # Only the DAP runs the rest. The first reach beyond registers, flags and memory.
    SOFTWARE_INTERRUPT = auto()  # a is the comment field
    UNDEFINED = auto()
    READ_STATUS = auto()  # on ARM the SPSR if a is 1, else the CPSR; on RISC-V, CSR number a
    WRITE_STATUS = auto()  # the bits of value b under mask c go to that register
    READ_USER = auto()  # user mode's register number a
    WRITE_USER = auto()  # user mode's register number a = b
    RETURN_FROM_EXCEPTION = auto()  # CPSR = SPSR, then continue at a; with no a, MRET
    # Sources: coprocessor, first opcode, CRn, CRm, and the number of Rd or CRd.
    TO_COPROCESSOR = auto()
    FROM_COPROCESSOR = auto()
    COPROCESSOR_OPERATION = auto()
    # These three trap unless address a is a word's.
    BEGIN_ATOMIC = auto()
    RESERVE = auto()
    STORE_CONDITIONAL = auto()  # write b at a and give 0 if that is reserved, else give 1

    CLZ = auto()  # the zeros above the highest one of a, up to 32
    ADD_SATURATED = auto()  # a + b as signed numbers, held within their range
    SUB_SATURATED = auto()
    NOTE_SATURATION = auto()  # set the sticky flag Q if a and b differ
    DIVIDE = auto()  # signed, towards zero; by zero, all ones
    DIVIDE_UNSIGNED = auto()
    REMAINDER = auto()  # with the sign of a; by zero, a
    REMAINDER_UNSIGNED = auto()


DAP_OPS = frozenset(op for op in Op if op.value >= Op.SOFTWARE_INTERRUPT.value)


@quick_members
class Access(Enum):
    """Width and extension of a load or store, as (bytes, signed, part of a block transfer)."""

    BYTE = (1, False, False)
    SIGNED_BYTE = (1, True, False)
    HALF = (2, False, False)
    SIGNED_HALF = (2, True, False)
    WORD = (4, False, False)  # on ARM, an unaligned load rotates
    # The low address bits are ignored. An instruction's words are neighbours, in any order, and
    # their addresses differ only by constants that it adds.
    BLOCK_WORD = (4, False, True)

    __hash__ = object.__hash__

    def __init__(self, size: int, signed: bool, in_block: bool) -> None:
        self.size = size
        self.signed = signed
        self.in_block = in_block


@dataclass(slots=True, unsafe_hash=True)
class Uop:
    op: Op
    target: Reg | Temp | None
    sources: tuple[Operand, ...]
    flags: Flags = Flags.NONE
    access: Access | None = None


@quick_members
class Flow(Enum):
    """How an instruction can change the PC, as far as its encoding tells."""

    __hash__ = object.__hash__

    NEXT = auto()
    BRANCH = auto()
    CALL = auto()
    RETURN = auto()


@dataclass(slots=True, unsafe_hash=True)
class Instruction:
    """One decoded instruction. Each half of a Thumb BL is an instruction of its own."""

    address: int
    encoding: int
    thumb: bool
    cond: Cond
    uops: tuple[Uop, ...]
    flow: Flow = Flow.NEXT
    internal_cycles: int = 0  # the ARM7TDMI's I cycles, apart from those of the multiplier array
    accesses: int = 0  # how many of the micro-ops load or store
    compares: tuple[Operand, Operand] | None = None  # `cond` then tests their difference's flags

    def at(self, address: int) -> "Instruction":
        """The same elsewhere, for one whose meaning does not depend on its address."""
        return type(self)(
            address,
            self.encoding,
            self.thumb,
            self.cond,
            self.uops,
            self.flow,
            self.internal_cycles,
            self.accesses,
            self.compares,
        )

    @property
    def size(self) -> int:
        return 2 if self.thumb else 4

    @property
    def location(self) -> Location:
        return Location(self.address | self.thumb)

    @property
    def following(self) -> Location:
        return self.location.plus(self.size)

    @property
    def jump_bits(self) -> tuple[int, int]:
        """(mask, bits): its `JUMP` to the value v leads to the location `v & mask | bits`."""
        return MASK & -self.size, int(self.thumb)
