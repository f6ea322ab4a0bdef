"""The fabric's registers, by word address. The first 16 are the guest's registers and flags."""

from enum import IntEnum

from amaranth.lib import data

ADDRESS_BITS = 16
WINDOWS = 3  # ranges of plain memory: any other address fails the iteration
FENCES = 4  # ranges in which a store fails the iteration
CAUSES = 32
SPENT = 0x2000  # with a monitor: the address of the first context's counters
SPENT_COUNTERS = 16


class Register(IntEnum):
    RUN = 0x10
    FILL = 0x11
    FORGET = 0x12
    STOP = 0x13
    PRIVATE = 0x14
    STATUS = 0x18
    RESUME = 0x19
    INSTRUCTIONS = 0x1A
    REPLACED = 0x1B
    LOADING = 0x1C
    CLOCKS = 0x1D
    WINDOW = 0x20
    FENCE = 0x30
    TOTALS = 0x4000
    LEAVES = 0x8000


WRITABLE = {
    Register.RUN: "Runs the context of this number.",
    Register.FILL: "Loads the list of table entries at this word of private memory.",
    Register.FORGET: "Empties every bank.",
    Register.STOP: "Ends the run at its next commit. No other write is taken while busy.",
    Register.PRIVATE: "The byte address of private memory, a multiple of 16.",
    Register.WINDOW: f"{WINDOWS} pairs of start and end: the memory that the array may touch.",
    Register.FENCE: f"{FENCES} pairs of start and end: where it may not store.",
}
READABLE = {
    Register.STATUS: "Whether it is busy. Once it is not, how the last run ended.",
    Register.RESUME: "Where the guest goes on after the last run.",
    Register.INSTRUCTIONS: "The guest's instructions that the last run retired.",
    Register.REPLACED: "The cycles that the processor would have needed for them.",
    Register.LOADING: "The last run's or fill's clocks that went on configuration.",
    Register.CLOCKS: "All its clocks.",
    Register.TOTALS: "Four counters for each context.",
    Register.LEAVES: f"{CAUSES} counters for each context: how often it was left for each cause.",
}

STATUS_WORD = data.StructLayout(
    {
        "busy": 1,
        "replay": 1,  # the instruction at RESUME must run on the processor even if it is patched
        "flags_written": 4,
        "written": 15,  # which registers the run changed
    }
)


class Total(IntEnum):
    CLOCKS = 0  # loading the context included
    COMMITS = 1
    REPLACED = 2  # cycles that the DAP would have needed for the committed iterations
    CONFLICT = 3  # the last CONFLICT that ended a visit


class Cause(IntEnum):
    """Why a context was left. Smaller numbers are probes."""

    ADDRESS = 28  # an access outside the windows, unaligned, or inside a fence
    ORDER = 29  # a load ran ahead of an overlapping store of its own iteration
    RESTART = 30  # a load ran ahead of an overlapping store of an earlier iteration
    INTERRUPT = 31


class Spent(IntEnum):
    """What the monitor finds that a clock went on. From 8 on, it knows only as a visit ends."""

    USEFUL = 0
    CONTEXT_SWITCH = 1
    CONFIGURATION = 2
    MEMORY_STALL_LOAD = 3
    MEMORY_STALL_STORE = 4
    FILL_AND_DRAIN = 8
    REPLAY_GUARD = 9
    REPLAY_ADDRESS = 10
    REPLAY_ORDER = 11
    REPLAY_RESTART = 12


CONFLICT = data.StructLayout(
    {"load_lane": 2, "load_slot": 6, "store_lane": 2, "store_slot": 6, "distance": 6}
)
