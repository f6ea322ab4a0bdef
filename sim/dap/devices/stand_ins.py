"""Stand-ins for a board's peripherals: enough for firmware to get past them and be timed.

What a register reads depends on how often it has been read, never on the time, so that every
build of a program does the same work.
"""

from collections.abc import Sequence
from functools import cache

from systemorph.sim.dap.buffers import sparse_buffer
from systemorph.sim.dap.memory import LONGEST_FORECAST, Device, Forecast, RefusedWrite
from systemorph.sim.dap.semihosting import Sink
from systemorph.sw.isa.ir import MASK
from systemorph.sw.toolchain.peripherals import Peripheral


def stand_in(peripheral: Peripheral, output: Sink, first_uses: dict[str, int]) -> Device:
    """One that only reads back what was written notes its first address used, under its name."""
    start = peripheral.start
    stored = sparse_buffer(peripheral.size + 4)
    counts = peripheral.counts_to
    answers = range(counts + 1) if counts else peripheral.reads
    position = 0

    def move_to(reached: int) -> None:
        nonlocal position
        position = reached % len(answers)

    @cache
    def answers_at(byte: int) -> Sequence[int]:
        return tuple(answer >> 8 * byte & MASK for answer in answers)

    def foresee(address: int, size: int) -> Forecast | None:
        if not answers:
            return Forecast((read(address, size),))
        if len(answers) > LONGEST_FORECAST:
            return None
        return Forecast(answers_at(address - start & 3), position, move_to)

    def read(address: int, size: int) -> int:
        offset = address - start
        if answers:
            answer = answers[position]
            move_to(position + 1)
            return answer >> 8 * (offset & 3)
        if not peripheral.output:
            first_uses.setdefault(peripheral.name, address)
        return int.from_bytes(stored[offset : offset + size], "little")

    def write(address: int, size: int, value: int) -> None:
        if peripheral.read_only:
            raise RefusedWrite(f"write to {address:#010x}, which is read-only")
        stored[address - start : address - start + size] = value.to_bytes(size, "little")
        if peripheral.output:
            output(bytes([value & 0xFF]))
        elif not answers:
            first_uses.setdefault(peripheral.name, address)

    return Device(start, peripheral.end, read, write, foresee)
