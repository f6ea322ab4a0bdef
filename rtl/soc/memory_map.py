"""The SoC's byte addresses. The core caches those below `IO`."""

from enum import IntEnum

from systemorph.rtl.dna_fabric.registers import Register

RAM_BYTES = 96 << 10  # from address 0; the array leaves an ECP5-85F no block RAM for more
IO = 0x8000_0000
NEAR_REGISTERS = 64  # of the array's, all but its counters
UNTRANSLATED = 1 << 31  # in an address of private memory: the rest is an address in RAM


class Device(IntEnum):
    ARRAY = IO
    PROFILER = 0x9000_0000
    DIRECTORY = 0xA000_0000  # a word for each context: where in RAM its configuration lies
    # These two are within reach of x0, so a stub needs no free register to address them.
    NEAR_ARRAY = 0xFFFF_FE00
    SYSTEM = 0xFFFF_FF00


class System(IntEnum):
    """Registers, by word. Their numbers are none of the array's that the system listens to."""

    RUNNING = 0  # 0 holds the core in reset
    CONSOLE = 1  # a byte to send; the write waits for room
    TOUCHED = 2  # a bit for each fence that the core has stored inside; any write clears them


def near(register: Register | int) -> int:
    return Device.NEAR_ARRAY + 4 * register


def system(register: System) -> int:
    return Device.SYSTEM + 4 * register
