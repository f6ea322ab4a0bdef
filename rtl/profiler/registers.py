"""The register map. The hardware, the driver, the C header and the manual derive from it."""

from dataclasses import dataclass
from enum import Enum, IntFlag


class Access(Enum):
    READ = "read"
    WRITE = "write"
    BOTH = "read, write"


class Control(IntFlag):
    FREEZE = 1
    INTERRUPT_ENABLE = 2
    COUNT_CALLS = 4


class Status(IntFlag):
    HOT = 1
    BUSY = 2
    WALKING = 4
    PATH_CLOSED = 8


@dataclass(frozen=True)
class Description:
    address: int  # in 32-bit words
    access: Access
    meaning: str
    reset: int = 0


_READ, _WRITE, _BOTH = Access


class Register(Enum):
    CONTROL = Description(
        0,
        _BOTH,
        "Bit 0: freeze the tap and flush. 1: enable the interrupt. 2: a call's target is a head.",
    )
    STATUS = Description(
        1, _READ, "Bit 0: a head is raised. 1: busy. 2: walking. 3: the path is closed."
    )
    CLEAR = Description(2, _WRITE, "Empties the tables and counters. Wait until not busy.")
    THRESHOLD = Description(3, _BOTH, "The count at which a head is raised.", reset=1024)
    AGEING_PERIOD = Description(
        4, _BOTH, "Events between two halvings of all counts; 0 for never.", reset=32768
    )
    FILTER_LOW = Description(5, _BOTH, "Branches below this address are ignored.")
    FILTER_HIGH = Description(
        6, _BOTH, "Branches above this address are ignored.", reset=0xFFFF_FFFF
    )
    HOT_HEAD = Description(7, _READ, "The oldest raised head. Reading removes it.")
    EVENTS = Description(8, _READ, "Branches that passed the selector.")
    EVICTED = Description(9, _READ, "Counts that were displaced, aged away or over the limit.")
    DROPPED = Description(10, _READ, "Events that found the queue full.")
    EDGE_INDEX = Description(11, _WRITE, "Fetches this entry of the extended branch table.")
    EDGE_START = Description(12, _READ, "Its BSA.")
    EDGE_SOURCE = Description(13, _READ, "Its BIA.")
    EDGE_TARGET = Description(14, _READ, "Its BTA.")
    EDGE_KIND = Description(15, _READ, "0 for a branch, 1 for a call, 2 for a return.")
    EDGE_COUNT = Description(16, _READ, "Its count; 0 if the entry is empty.")
    HEAD_INDEX = Description(17, _WRITE, "Fetches this entry of the backward-branch table.")
    HEAD_ADDRESS = Description(18, _READ, "Its BTA.")
    HEAD_COUNT = Description(19, _READ, "Its count; 0 if the entry is empty.")
    WALK = Description(20, _WRITE, "Walks the hot path from this head. Wait until not walking.")
    PATH_LENGTH = Description(21, _READ, "The number of blocks in the path.")
    PATH_INDEX = Description(22, _WRITE, "Selects a block of the path.")
    PATH_BLOCK = Description(23, _READ, "Its start address.")
    VERSION = Description(24, _READ, "The version of this register map.", reset=1)

    @property
    def address(self) -> int:
        return self.value.address


ADDRESS_BITS = max(register.address for register in Register).bit_length()
