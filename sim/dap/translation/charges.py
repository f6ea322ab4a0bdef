"""Code for the cycles that an instruction takes beyond its price. It mirrors each timing's meter.

Nothing is charged until the instruction is sure not to stop its block. A board's waits come from
tables, which the timing itself fills.
"""

import struct
from collections.abc import Iterable, Sequence

from systemorph.sim.dap.buffers import Arena
from systemorph.sim.dap.fetch import Step
from systemorph.sim.dap.memory import Memory
from systemorph.sim.dap.target import MAX_MULTIPLIER_CYCLES
from systemorph.sim.dap.timing.bus import BUFFER_HALFWORDS, BusTiming, Pause, shape_of
from systemorph.sim.dap.timing.caches import Cache, CacheTiming
from systemorph.sim.dap.timing.fixed import Timing
from systemorph.sim.dap.translation import wasm
from systemorph.sim.dap.translation.accesses import is_permitted
from systemorph.sim.dap.translation.frame import (
    ADDRESS,
    ARENA,
    AT,
    REGISTERS,
    RESULT,
    SCRATCH,
    read_cell,
    spend,
    write_cell,
)
from systemorph.sim.dap.translation.wasm import ADD, AND, END, IF, LOAD, SHL, SHR_U, access, const
from systemorph.sw.isa.ir import Op

_UNCHANGED = -1


class Charges:
    def multiply(self, step: Step) -> bytes:
        return spend(_multiplier_cycles(step))

    def access(self, step: Step, offsets: Sequence[int], may_be_device: bool) -> bytes:
        """The accesses were so many bytes above `ADDRESS`."""
        return b""

    def fetch(self, step: Step, previous: Step | None) -> bytes:
        return b""

    def jump(self, step: Step, target: int | None) -> bytes:
        """A target of None is in `AT`."""
        return b""


def charges_for(timing: Timing, memory: Memory) -> Charges:
    if isinstance(timing, BusTiming):
        return _BusCharges(timing, memory)
    return _CacheCharges(timing) if isinstance(timing, CacheTiming) else Charges()


def _multiplier_cycles(step: Step) -> bytes:
    multiplier = step.price.multiplier
    assert multiplier
    value = REGISTERS[multiplier.register].get
    if multiplier.signed:
        value += value + const(31) + wasm.SHR_S + wasm.XOR
    return const(39) + value + const(1) + wasm.OR + wasm.CLZ + wasm.SUB + const(3) + SHR_U


class _CacheCharges(Charges):
    def __init__(self, timing: CacheTiming) -> None:
        self._timing = timing

    def access(self, step: Step, offsets: Sequence[int], may_be_device: bool) -> bytes:
        code, last = b"", max(offsets)
        for offset in (*range(0, last, 1 << Cache.line_bits), last):
            code += ADDRESS.get + const(offset) + ADD + const(Cache.line_bits) + SHR_U + RESULT.tee
            code += const(Cache.lines - 1) + AND + const(2) + SHL + SCRATCH.set
            code += _touch(self._timing.data, SCRATCH.get, RESULT.get)
        return ADDRESS.get + is_permitted(Op.LOAD, 1) + IF + code + END if may_be_device else code

    def fetch(self, step: Step, previous: Step | None) -> bytes:
        line = step.location >> Cache.line_bits
        if previous and previous.location >> Cache.line_bits == line:
            return b""
        return _touch(self._timing.instructions, const(line % Cache.lines * 4), const(line))


def _touch(cache: Cache, entry: bytes, line: bytes) -> bytes:
    miss = entry + line + access(wasm.STORE, ARENA, cache.offset) + spend(const(cache.miss_cycles))
    return entry + access(LOAD, ARENA, cache.offset) + line + wasm.NE + IF + miss + END


class _BusCharges(Charges):
    """A table has a row for each of the timing's `regions`, or for each m.

    In code that is prefetched, a row has a pause for each count of halfwords held.
    """

    def __init__(self, timing: BusTiming, memory: Memory) -> None:
        self._timing, self._arena = timing, memory.arena
        self._region_of = _map_regions(timing, memory.arena)
        self._tables: dict[object, int] = {}

    def multiply(self, step: Step) -> bytes:
        timing, instruction = self._timing, step.instruction
        pauses = (
            timing.multiplier_pause(instruction, m, prefetched)
            for m in range(MAX_MULTIPLIER_CYCLES + 1)
            for prefetched in self._buffer_states(step)
        )
        return self._pause(step, pauses, _multiplier_cycles(step))

    def access(self, step: Step, offsets: Sequence[int], may_be_device: bool) -> bytes:
        timing, instruction = self._timing, step.instruction
        pauses = (
            timing.access_pause(instruction, data, prefetched)
            for data in timing.regions
            for prefetched in self._buffer_states(step)
        )
        address = ADDRESS.get + const(offsets[0]) + ADD if offsets[0] else ADDRESS.get
        return self._pause(step, pauses, address + self._region_of)

    def jump(self, step: Step, target: int | None) -> bytes:
        timing = self._timing
        if target is None:
            refills = [
                timing.refill_in(region, size) for region in timing.regions for size in (4, 2)
            ]
            table = self._arena.table(struct.pack(f"<{len(refills)}I", *refills))
            row = AT.get + self._region_of + const(1) + SHL + AT.get + const(1) + AND + ADD
            code = spend(row + const(2) + SHL + access(LOAD, ARENA, table))
        else:
            code = spend(const(timing.refill_cycles(target)))
        if timing.region_at(step.location).prefetch:
            code += write_cell(timing.prefetched_offset, const(0))
        return code

    def _buffer_states(self, step: Step) -> range:
        address, prefetches = (
            step.instruction.address,
            self._timing.region_at(step.location).prefetch,
        )
        return range(address, address + 2 * (BUFFER_HALFWORDS if prefetches else 1), 2)

    def _pause(self, step: Step, pauses: Iterable[Pause], row: bytes) -> bytes:
        instruction, code = step.instruction, self._timing.region_at(step.location)
        address, cell = instruction.address, self._timing.prefetched_offset
        key = self._timing.repricings, code.start, instruction.size, shape_of(instruction)
        if key not in self._tables:
            self._tables[key] = self._arena.table(
                b"".join(
                    struct.pack("<Ii", cycles, _UNCHANGED if ahead is None else ahead - address)
                    for cycles, ahead in pauses
                )
            )
        cycles, ahead = (access(LOAD, ARENA, self._tables[key] + field) for field in (0, 4))
        if not code.prefetch:
            return spend(row + const(3) + SHL + cycles)
        distance = read_cell(cell) + const(address) + wasm.SUB + RESULT.tee
        held = (
            distance + const(0) + RESULT.get + const(2 * BUFFER_HALFWORDS) + wasm.LT_U + wasm.SELECT
        )
        entry = row + const(2 * BUFFER_HALFWORDS) + wasm.MUL + held + ADD + const(2) + SHL
        moved = SCRATCH.get + ahead + RESULT.tee + const(address) + ADD
        chosen = moved + read_cell(cell) + RESULT.get + const(_UNCHANGED) + wasm.NE + wasm.SELECT
        return spend(entry + SCRATCH.tee + cycles) + write_cell(cell, chosen)


def _map_regions(timing: BusTiming, arena: Arena) -> bytes:
    """Code that turns an address into an index of `regions`."""
    spans = timing.region_map()
    bounds = 1 << 24
    for start, end, _ in spans:
        bounds |= start | end
    shift = (bounds & -bounds).bit_length() - 1
    table = arena.allocate(2 << 32 - shift)
    for start, end, index in spans:
        cells = index.to_bytes(2, "little") * (end - start >> shift)
        at = table + 2 * (start >> shift)
        arena.buffer[at : at + len(cells)] = cells
    return const(shift) + SHR_U + const(1) + SHL + access(wasm.LOAD16_U, ARENA, table)
