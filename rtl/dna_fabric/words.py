"""Configuration words, defined once for the hardware and for synthesis.

A context is the list of 128-bit words that fills one bank. It lies in private memory at word
`context * CONTEXT_WORDS`. A unit's words follow each other, one for each slot, in order of phase.
A unit that no word names stays idle.
"""

from typing import Any

from amaranth import signed
from amaranth.lib import data, enum

CONTEXT_WORDS = 1024
FRAME_REGISTER = 13  # the base of the stack frame in HEADER
FLAGS_REGISTER = 15  # holds NZCV in its low four bits
TARGET_PORT = 16  # the write-back port that takes the value of a computed jump
ALL_FLAGS = 0xF
MAX_INTERVAL = 127
REGISTER_FILE = 16  # entries, which is the depth of an FPGA's smallest RAM
SERIAL_BITS = 12  # stores are numbered in program order, and the numbers wrap

# What an element outputs: a value, its NZCV flags, and the state of the element's own predicate.
STATUS = data.StructLayout({"v": 1, "c": 1, "z": 1, "n": 1, "enabled": 1})
TOKEN = data.StructLayout({"value": 32, "status": STATUS})

# A unit acts for iteration i at clock (i + stage) * interval + phase.
TIME = data.StructLayout({"phase": 7, "stage": 5})


class Mode(enum.Enum, shape=2):
    WIRE = 0  # the output that `source` picks; source 0 is the constant zero
    CARRIED = 1  # the register in the first iteration, the wire after that
    REGISTER = 2
    CONSTANT = 3


class Condition(enum.Enum, shape=3):
    """ARM's even condition codes, halved. A predicate's table gives the odd ones."""

    EQ = 0
    CS = 1
    MI = 2
    VS = 3
    HI = 4
    GE = 5
    GT = 6


OPERAND = data.StructLayout({"mode": Mode, "source": 8, "register": 4})

# Bit (2 * enabled + condition) of the table, so one compare serves both arms of a nested branch.
TEST = data.StructLayout({"condition": Condition, "table": 4})

# A predicate reads a status. Its register is always the flags.
PREDICATE = data.StructLayout({"mode": Mode, "source": 8, "test": TEST})


class Opcode(enum.Enum, shape=4):
    """Operations on a and the shifted b. The carry in is the predicate."""

    ADD = 0
    SUB = 1
    RSB = 2
    ADC = 3
    SBC = 4
    AND = 5
    OR = 6
    XOR = 7
    BIC = 8
    MOVE = 9  # b
    PASS = 10  # b, with the flags in `detail.flags` from b's status and the others from a's
    TEST = 11  # Z = `detail.test` of a's status; the value means nothing
    MUL = 12  # a * b, and + c if it accumulates; on an AMAM only
    COPY = 13  # as PASS, but the predicate's state comes with the operand too


class Shift(enum.Enum, shape=2):
    LSL = 0
    LSR = 1
    ASR = 2
    ROR = 3


# Partial products, one a clock, from bit 0: low x low, high x low, low x high, high x high.
PRODUCT = data.StructLayout(
    {"partials": 4, "a_low_signed": 1, "b_low_signed": 1, "highs_signed": 1, "upper_word": 1}
)

# What an input of a shared unit does with its register file in one slot. With `capture` it keeps
# the wire's value in entry `write`. With `buffered` it takes entry `read` in place of the wire.
# The file rotates: the number of the newest iteration is added to both.
ROUTE = data.StructLayout({"capture": 1, "write": 4, "buffered": 1, "read": 4})


def _routed(fields: dict[str, Any], *inputs: str) -> data.StructLayout:
    """Only a shared array stores the fields from `idle` on. An idle slot only captures."""
    routes = data.StructLayout(dict.fromkeys(inputs, ROUTE))
    return data.StructLayout({"time": TIME, **fields, "idle": 1, "routes": routes})


ALU = _routed(
    {
        "a": OPERAND,
        "b": OPERAND,
        "c": OPERAND,
        "test": TEST,  # of c's status: the element's predicate
        "constant": 32,
        "opcode": Opcode,
        "shift": Shift,
        "amount": 5,
        "shift_by_a": 1,  # only for a MOVE that is not conditional
        "conditional": 1,  # with a false predicate, pass a on
        "detail": data.UnionLayout({"flags": 4, "test": TEST, "product": PRODUCT}),
    },
    *("a", "b", "c"),
)

# The output is the input of `depth` iterations ago.
DELAY = _routed({"a": OPERAND, "depth": 4}, "a")

# The output is word `base + (a >> amount & mask)` of the RAM.
LOOKUP = _routed({"a": OPERAND, "amount": 5, "mask": 12, "base": 12}, "a")

_ACCESS = {
    "base": OPERAND,
    "index": OPERAND,
    "scale": 3,
    "offset": 32,  # the address is base + (index << scale) + offset
    "size": 2,  # log2 of the bytes
    "predicate": PREDICATE,
}
# The stores before an access, counted from the first of the newest iteration.
_ORDER = {"order": signed(SERIAL_BITS)}

# A load that is not `ahead` waits for all older stores that it may overlap, so needs no check.
# `stream` is +1 or -1 if it walks up or down through memory, so the next line is fetched early.
LOAD = _routed(
    {**_ACCESS, "signed": 1, "ahead": 1, "stream": signed(2), **_ORDER},
    *("base", "index", "predicate"),
)
STORE = _routed(
    {**_ACCESS, "value": OPERAND, "outside_frame": 1, **_ORDER},
    *("base", "index", "predicate", "value"),
)

WRITE_BACK = data.StructLayout(
    {
        "time": TIME,
        "register": 4,
        "value": OPERAND,
        "constant": 32,
        "conditional": 1,  # whether it has a WRITE_ENABLE
        "after": 5,  # an exit by one of the first `after` probes comes before this write
        "flags": 4,  # which flags the flags register takes
    }
)
WRITE_ENABLE = data.StructLayout({"time": TIME, "register": 4, "predicate": PREDICATE})


class Action(enum.Enum, shape=2):
    COUNT = 0  # a branch inside the region
    FAIL = 1  # the iteration vanishes
    EXIT = 2  # the iteration commits up to here


PROBE = data.StructLayout(
    {
        "time": TIME,
        "predicate": PREDICATE,
        "action": Action,
        "instructions": signed(12),  # how this outcome changes the iteration's length
        "cycles": signed(12),
        "stores": 6,  # stores before an exit
        "chain": 1,  # go on in `context` instead of on the DAP
        "context": 8,
        "target": 32,  # where the guest goes on; the array only hands it back
    }
)

HEADER = data.StructLayout(
    {
        "time": TIME,  # of the commit
        "interval": 7,
        "stores": 6,
        "instructions": 11,  # of an iteration in which no probe fires
        "cycles": 11,
        "head": 32,
        # Stack bytes that synthesis holds in elements, as offsets from FRAME_REGISTER at entry.
        "frame_start": signed(16),
        "frame_end": signed(16),
    }
)

TABLE_ENTRY = data.StructLayout({"address": 12, "value": 32})


def _extended(layout: data.StructLayout, **fields: int) -> data.StructLayout:
    return data.StructLayout({**layout.members, **fields})


# In a resident array, refusing an access does not spoil an exit by the first `after` probes.
RESIDENT_LOAD = _extended(LOAD, after=5)
RESIDENT_STORE = _extended(STORE, after=5)
# With `until`, the value is the register's only at the probes from `after` up to that one.
RESIDENT_WRITE_BACK = _extended(WRITE_BACK, until=5)
# With `leaves`, the probe decides in that phase rather than at the header's time. A `computed` exit
# goes where the target port says, and with `chain` on in the dispatch table's context for that.
RESIDENT_PROBE = _extended(PROBE, context=9, leaves=7, computed=1)
# The target port's `flags`: what becomes of a value's low two bits. One that `exchanges` keeps
# bit 1 only with bit 0.
JUMP = data.StructLayout({"kept": 2, "odd": 1, "exchanges": 1})
DISPATCH = data.StructLayout({"location": 32, "context": 9, "valid": 1})
CONTEXT = data.StructLayout({"number": 9})


class Unit(enum.Enum, shape=4):
    HEADER = 0
    ELEMENT = 1
    LOAD = 2
    STORE = 3
    WRITE_BACK = 4  # index = the port
    WRITE_ENABLE = 5
    PROBE = 6
    TABLE = 7  # index = the RAM element
    EXTENSION = 8  # the next word's bits above its own payload, which are otherwise zero
    DISPATCH = 9  # index = the way
    CONTEXT = 10  # in a resident array, the words that follow are this context's


PAYLOAD_BITS = 114
EXTENSION_BITS = max(layout.size for layout in (ALU, LOAD, STORE)) - PAYLOAD_BITS
# `last` ends a unit's slots, and `final` the context.
WORD = data.StructLayout({"unit": Unit, "index": 8, "last": 1, "final": 1, "payload": PAYLOAD_BITS})
WORD_BYTES = WORD.size // 8
