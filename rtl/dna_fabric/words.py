"""Configuration words, defined once for the hardware and for synthesis.

A context is the list of 128-bit words that fills one bank. It lies in private memory at word
`context * CONTEXT_WORDS`. A unit that no word names stays idle.
"""

from amaranth import signed
from amaranth.lib import data, enum

CONTEXT_WORDS = 512
FRAME_REGISTER = 13  # the base of the stack frame in HEADER
FLAGS_REGISTER = 15  # holds NZCV in its low four bits
ALL_FLAGS = 0xF
MAX_INTERVAL = 127
MAX_LANE_SLOTS = 16
LINE_BYTES = 16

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
    TEST = 11  # Z = `detail.test` of a's status
    MUL = 12  # a * b + c, on an AMAM only


class Shift(enum.Enum, shape=2):
    LSL = 0
    LSR = 1
    ASR = 2
    ROR = 3


# Partial products, one a clock, from bit 0: low x low, high x low, low x high, high x high.
PRODUCT = data.StructLayout(
    {"partials": 4, "a_low_signed": 1, "b_low_signed": 1, "highs_signed": 1, "upper_word": 1}
)

ALU = data.StructLayout(
    {
        "time": TIME,
        "a": OPERAND,
        "b": OPERAND,
        "c": OPERAND,
        "test": TEST,  # of c's status: the element's predicate
        "constant": 32,
        "opcode": Opcode,
        "shift": Shift,
        "amount": 5,
        "shift_by_a": 1,
        "conditional": 1,  # with a false predicate, pass a on
        "detail": data.UnionLayout({"flags": 4, "test": TEST, "product": PRODUCT}),
    }
)

# The output is the input of `depth` iterations ago.
DELAY = data.StructLayout({"time": TIME, "a": OPERAND, "depth": 4})

# The output is word `base + (a >> amount & mask)` of the RAM.
LOOKUP = data.StructLayout({"time": TIME, "a": OPERAND, "amount": 5, "mask": 12, "base": 12})

_ACCESS = {
    "time": TIME,
    "last": 1,  # a lane's slots are sorted by phase
    "base": OPERAND,
    "index": OPERAND,
    "scale": 3,
    "offset": 32,  # the address is base + (index << scale) + offset
    "size": 2,  # log2 of the bytes
    "predicate": PREDICATE,
    "position": 6,  # stores before this access in its iteration
}

# A load that is not `ahead` waits for all older stores that it may overlap, so needs no check.
# `stream` is +1 or -1 if it walks up or down through memory, so the next line is fetched early.
LOAD = data.StructLayout({**_ACCESS, "signed": 1, "ahead": 1, "stream": signed(2)})
STORE = data.StructLayout({**_ACCESS, "value": OPERAND, "outside_frame": 1})

WRITE_BACK = data.StructLayout(
    {
        "time": TIME,
        "value": OPERAND,
        "constant": 32,
        "predicate_time": TIME,
        "predicate": PREDICATE,
        "after": 5,  # an exit by one of the first `after` probes comes before this write
        "flags": 4,  # which flags the flags register takes
    }
)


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
        "target": 32,  # where the guest goes on; the array only hands it back
        "chain": 1,  # go on in `context` instead of on the DAP
        "context": 8,
    }
)

HEADER = data.StructLayout(
    {
        "interval": 7,
        "commit": TIME,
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


class Unit(enum.Enum, shape=3):
    HEADER = 0
    ELEMENT = 1
    LOAD = 2  # index = MAX_LANE_SLOTS * lane + slot
    STORE = 3
    WRITE_BACK = 4
    PROBE = 5
    TABLE = 6  # index = the RAM element


WORD = data.StructLayout({"unit": Unit, "index": 8, "final": 1, "payload": 116})
