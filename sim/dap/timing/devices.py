"""Stand-ins for a board's peripherals: enough for firmware to get past them and be timed.

What a register reads depends on how often it has been read, never on the time, so that every
build of a program does the same work.
"""

from itertools import cycle

from systemorph.sim.dap.memory import Device, Memory
from systemorph.sim.dap.semihosting import Sink
from systemorph.sim.dap.views import sparse_buffer
from systemorph.sw.toolchain.board import Board, Peripheral


def attach_peripherals(board: Board, memory: Memory, on_output: Sink | None) -> None:
    """The first device attached takes an access, so a register goes before its block."""
    for peripheral in sorted(board.devices, key=lambda each: each.size):
        memory.attach(_stand_in(peripheral, on_output if peripheral.output else None))


def _stand_in(peripheral: Peripheral, on_output: Sink | None) -> Device:
    start = peripheral.start
    stored = sparse_buffer(peripheral.size + 4)
    counts = peripheral.counts_to
    answers = cycle(range(counts + 1) if counts else peripheral.reads)

    def read(address: int, size: int) -> int:
        offset = address - start
        if counts or peripheral.reads:
            return next(answers) >> 8 * (offset & 3)
        return int.from_bytes(stored[offset : offset + size], "little")

    def write(address: int, size: int, value: int) -> None:
        stored[address - start : address - start + size] = value.to_bytes(size, "little")
        if on_output:
            on_output(bytes([value & 0xFF]))

    return Device(start, peripheral.end, read, write)
