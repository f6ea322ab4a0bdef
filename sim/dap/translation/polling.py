"""Reading a device's register without leaving translated code.

A load that keeps stopping at a device is translated again, to look in a table of forecasts. Those
are asked for as they are missed, and last only until translated code returns.
"""

import struct
from array import array
from collections.abc import Callable, Sequence

from systemorph.sim.dap.memory import Device, Memory
from systemorph.sim.dap.translation import accesses, wasm
from systemorph.sim.dap.translation.frame import ADDRESS, ARENA, RESULT, SCRATCH
from systemorph.sim.dap.translation.wasm import LOAD, access, const
from systemorph.sw.isa.ir import Access

_SLOTS = 64  # for each size of access, chosen by the address's low bits
_SLOT = struct.Struct("<5I12x")
_KEY, _NEXT, _FIRST, _END, _ONLY_VALUE = range(0, 20, 4)


class Polls:
    def __init__(self, memory: Memory) -> None:
        self.sites: set[int] = set()
        """The loads that look here. Each begins a block."""
        self._memory, self._arena = memory, memory.arena
        self._tables = {size: self._arena.allocate(_SLOTS * _SLOT.size) for size in (1, 2, 4)}
        self._values: dict[Sequence[int], int] = {}
        self._in_use: dict[int, tuple[int, Callable[[int], None] | None]] = {}
        self._counting: list[Device] = []
        for table in self._tables.values():
            self._arena.words[table >> 2] = 1  # a key of 0 fits no slot but the first

    def read(self, kind: Access, stop_depth: int) -> bytes:
        """Code for the value at `ADDRESS`."""
        table, slot = self._tables[kind.size], SCRATCH.get
        key, upcoming, first, end = (
            slot + access(LOAD, ARENA, table + field) for field in (_KEY, _NEXT, _FIRST, _END)
        )
        following = RESULT.get + const(4) + wasm.ADD
        return b"".join(
            (
                *(
                    ADDRESS.get,
                    const(_SLOTS - 1),
                    wasm.AND,
                    const(_SLOT.size),
                    wasm.MUL,
                    SCRATCH.set,
                ),
                *(key, ADDRESS.get, wasm.NE, wasm.branch_if(stop_depth), upcoming, RESULT.set),
                *(slot, following, first, following, end, wasm.NE, wasm.SELECT),
                access(wasm.STORE, ARENA, table + _NEXT),
                *(RESULT.get, accesses.load(kind, ARENA)),
            )
        )

    def foresee(self, address: int, size: int) -> bool:
        """Whether a load that missed will now find its value."""
        slot = self._tables[size] + address % _SLOTS * _SLOT.size
        device = self._memory.device_at(address)
        if slot in self._in_use or address % size or not (device and device.foresee):
            return False
        # Reading one of a device's registers may move on the values of another.
        if device in self._counting or not (forecast := device.foresee(address, size)):
            return False
        values, position, move_to = forecast
        first = slot + _ONLY_VALUE
        if len(values) > 1:
            self._counting.append(device)
            if values not in self._values:
                self._values[values] = self._arena.table(array("I", values).tobytes())
            first = self._values[values]
        fields = address, first + 4 * position, first, first + 4 * len(values), values[0]
        _SLOT.pack_into(self._arena.buffer, slot, *fields)
        self._in_use[slot] = first, move_to
        return True

    def settle(self) -> None:
        """Tell the devices how far they have been read, and forget their forecasts."""
        words = self._arena.words
        for slot, (first, move_to) in self._in_use.items():
            words[slot + _KEY >> 2] ^= 1  # which belongs in another slot
            if move_to:
                move_to(words[slot + _NEXT >> 2] - first >> 2)
        self._in_use.clear()
        self._counting.clear()
