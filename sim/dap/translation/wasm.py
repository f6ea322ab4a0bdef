"""WebAssembly's binary format, as far as translation needs it (the core specification, chapter 5).

Code is bytes in stack order, joined with `+`. An operator without a suffix works on 32 bits.
"""

from collections.abc import Iterable, Sequence
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

PAGE = 1 << 16
I32, I64, FUNCTION_REFERENCE = b"\x7f", b"\x7e", b"\x70"

BLOCK, LOOP, IF, IF_VALUE, ELSE, END = (
    b"\x02\x40",
    b"\x03\x40",
    b"\x04\x40",
    b"\x04\x7f",
    b"\x05",
    b"\x0b",
)
SELECT = b"\x1b"
CALL_INDIRECT = b"\x11\x00\x00"  # through the only table, to a function of the only type
EQZ, EQ, NE, LT_S, LT_U, GT_S, GT_U, LE_S, LE_U, GE_S, GE_U = (
    bytes([n]) for n in range(0x45, 0x50)
)
CLZ, ADD, SUB, MUL = b"\x67", b"\x6a", b"\x6b", b"\x6c"
DIV_U, REM_S, REM_U = b"\x6e", b"\x6f", b"\x70"
AND, OR, XOR, SHL, SHR_S, SHR_U, ROTL, ROTR = (bytes([n]) for n in range(0x71, 0x79))
EQZ_64, ADD_64, SUB_64, MUL_64, DIV_S_64 = b"\x50", b"\x7c", b"\x7d", b"\x7e", b"\x7f"
SHL_64, SHR_S_64, SHR_U_64 = b"\x86", b"\x87", b"\x88"
WRAP, EXTEND_S, EXTEND_U = b"\xa7", b"\xac", b"\xad"

LOAD, LOAD_64, LOAD8_S, LOAD8_U, LOAD16_S, LOAD16_U = 0x28, 0x29, 0x2C, 0x2D, 0x2E, 0x2F
STORE, STORE_64, STORE8, STORE16 = 0x36, 0x37, 0x3A, 0x3B


class Section(IntEnum):
    TYPE = 1
    IMPORT = 2
    FUNCTION = 3
    TABLE = 4
    MEMORY = 5
    EXPORT = 7
    ELEMENT = 9
    CODE = 10


def unsigned(value: int) -> bytes:
    groups = []
    while value > 0x7F:
        groups.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*groups, value])


def _signed(value: int) -> bytes:
    groups = []
    while not -0x40 <= value < 0x40:
        groups.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*groups, value & 0x7F])


@lru_cache(1 << 12)
def const(value: int) -> bytes:
    """Of the low 32 bits."""
    return b"\x41" + _signed((value + (1 << 31) & 0xFFFF_FFFF) - (1 << 31))


def const_64(value: int) -> bytes:
    return b"\x42" + _signed(value - (value >> 63 << 64))


@lru_cache(1 << 12)
def branch(depth: int) -> bytes:
    """To the end of a block, or the start of a loop. The innermost has depth 0."""
    return b"\x0c" + unsigned(depth)


def branch_if(depth: int) -> bytes:
    return b"\x0d" + unsigned(depth)


def branch_table(count: int) -> bytes:
    """To the depth that the operand gives, which is below `count`."""
    return b"\x0e" + unsigned(count - 1) + b"".join(map(unsigned, range(count)))


@lru_cache(1 << 12)
def access(opcode: int, memory: int, offset: int = 0) -> bytes:
    """A load or a store. It promises no alignment."""
    return bytes([opcode, 0x40, memory]) + unsigned(offset)


class Local(NamedTuple):
    get: bytes
    set: bytes
    tee: bytes

    @classmethod
    def numbered(cls, number: int) -> "Local":
        return cls(*(opcode + unsigned(number) for opcode in (b"\x20", b"\x21", b"\x22")))


def vector(items: Sequence[bytes]) -> bytes:
    return unsigned(len(items)) + b"".join(items)


def sized(content: bytes) -> bytes:
    return unsigned(len(content)) + content


def module(sections: Iterable[tuple[Section, Sequence[bytes]]]) -> bytes:
    ordered = (bytes([kind]) + sized(vector(items)) for kind, items in sorted(sections))
    return b"\0asm\1\0\0\0" + b"".join(ordered)
