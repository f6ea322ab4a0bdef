"""Stand-ins for a board's peripherals: enough for firmware to get past them and be timed.

What a register reads depends on how often it has been read, never on the time, so that every
build of a program does the same work.
"""

from itertools import cycle

from systemorph.sim.dap.memory import Device
from systemorph.sim.dap.semihosting import Sink
from systemorph.sim.dap.views import sparse_buffer
from systemorph.sw.toolchain.peripherals import Peripheral


def stand_in(peripheral: Peripheral, output: Sink, first_uses: dict[str, int]) -> Device:
    """One that only reads back what was written notes its first address used, under its name."""
    start = peripheral.start
    stored = sparse_buffer(peripheral.size + 4)
    counts = peripheral.counts_to
    answers = cycle(range(counts + 1) if counts else peripheral.reads)

    def read(address: int, size: int) -> int:
        offset = address - start
        if counts or peripheral.reads:
            return next(answers) >> 8 * (offset & 3)
        if not peripheral.output:
            first_uses.setdefault(peripheral.name, address)
        return int.from_bytes(stored[offset : offset + size], "little")

    def write(address: int, size: int, value: int) -> None:
        stored[address - start : address - start + size] = value.to_bytes(size, "little")
        if peripheral.output:
            output(bytes([value & 0xFF]))
        elif not (counts or peripheral.reads):
            first_uses.setdefault(peripheral.name, address)

    return Device(start, peripheral.end, read, write)
