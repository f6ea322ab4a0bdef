"""The fabric's coprocessor registers. Addresses 0 to 15 are the guest's r0 to r14 and flags."""

from enum import IntEnum

from amaranth.lib import data

WINDOWS = 3  # ranges of plain memory: any other address fails the iteration
FENCES = 4  # ranges in which a store fails the iteration
CAUSES = 32


class Register(IntEnum):
    RUN = 0x10  # write a context's number to run it
    FILL = 0x11  # write the private word address of a list of table entries to load them
    FORGET = 0x12  # write to empty every bank
    WINDOW = 0x20  # pairs of start and end
    FENCE = 0x30  # pairs of start and end
    TOTALS = 0x4000  # + 4 * context + Total
    LEAVES = 0x8000  # + CAUSES * context + cause: how often the context was left for that cause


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


CONFLICT = data.StructLayout({"lane": 2, "slot": 4, "store": 6, "distance": 6})

# The state of the last run, valid while the fabric is not busy.
OUTCOME = data.StructLayout(
    {
        "resume": 32,
        "instructions": 32,
        "replaced": 32,
        "loading": 32,  # clocks spent on configuration
        "written": 15,  # which registers the run changed
        "flags_written": 4,
        "replay": 1,  # the instruction at `resume` must run on the DAP even if it is patched
    }
)
