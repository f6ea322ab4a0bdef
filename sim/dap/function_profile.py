"""Cycles by function and calls by edge, counted as the guest runs.

The cycles up to each branch go to the function that holds the branch. That needs no call stack, so
tail calls, veneers and switch helpers cannot mislead it. Thumb calls a pointer through a `bx` in no
function, which belongs to the branch before it.
"""

import struct
from collections import Counter

import numpy as np

from systemorph.sim.dap.buffers import Log
from systemorph.sim.dap.memory import Memory
from systemorph.sim.dap.trace import Kind
from systemorph.sw.toolchain.elf import Program


class FunctionProfile:
    """Translated code counts in the same cells of the arena, so they are known by their offsets.

    A function's counter stands for the function. `log` has the jumps that may be calls.
    """

    def __init__(self, program: Program, memory: Memory, start: int) -> None:
        self._program, self._resolve = program, memory.resolve
        self._arena = arena = memory.arena
        self.no_function = arena.allocate(8)
        self._counters = {function.address: arena.allocate(8) for function in program.functions}
        self._entries = {counter: entry for entry, counter in self._counters.items()}
        self._owners: dict[int, int] = {}
        self.last_branch, self.last_owner = arena.allocate(8), arena.allocate(8)
        self.first_spin, self.last_spin = arena.allocate(8), arena.allocate(8)
        """The cycles of branches to themselves, or 0."""
        arena.longs[self.last_branch >> 3] = start
        arena.longs[self.last_owner >> 3] = self.no_function
        self.log = Log(arena, struct.Struct("<II"), self._count_calls)
        self._calls: Counter[tuple[int, int]] = Counter()

    def counter(self, source: int) -> int:
        if source not in self._owners:
            function = self._program.function_at(self._resolve(source & ~1))
            self._owners[source] = (
                self._counters[function.address] if function else self.no_function
            )
        return self._owners[source]

    def may_call(self, source: int, target: int | None, kind: int) -> bool:
        """A return or an interrupt is no call, even where it lands on an entry."""
        if kind >= Kind.RETURN:
            return False
        if target is None:
            return True
        return self._counters.get(self._resolve(target & ~1)) not in (None, self.counter(source))

    def add_branch(self, cycle: int, source: int, target: int, kind: int) -> None:
        cells, counter = self._arena.longs, self.counter(source)
        owner = cells[self.last_owner >> 3] if counter == self.no_function else counter
        cells[owner >> 3] += cycle - cells[self.last_branch >> 3]
        cells[self.last_branch >> 3], cells[self.last_owner >> 3] = cycle, counter
        if self.may_call(source, target, kind):
            self.log.append(owner, target)
        if source == target and kind == Kind.BRANCH:
            cells[self.first_spin >> 3] = cells[self.first_spin >> 3] or cycle
            cells[self.last_spin >> 3] = cycle

    @property
    def counted_cycles(self) -> int:
        return self._arena.longs[self.last_branch >> 3]

    def cycles(self) -> Counter[int]:
        """By entry, up to `counted_cycles`."""
        cells = self._arena.longs
        return +Counter({entry: cells[counter >> 3] for entry, counter in self._counters.items()})

    def calls(self) -> Counter[tuple[int, int]]:
        self.log.empty()
        return self._calls.copy()

    def take_spin(self) -> int | None:
        """If the last branch was to itself, the cycle of the first such since the last call."""
        cells = self._arena.longs
        first, cells[self.first_spin >> 3] = cells[self.first_spin >> 3], 0
        return first if first and cells[self.last_spin >> 3] == self.counted_cycles else None

    def _count_calls(self, records: memoryview) -> None:
        edges, counts = np.unique(np.frombuffer(records, "<u8"), return_counts=True)
        for edge, count in zip(edges.tolist(), counts.tolist(), strict=True):
            caller, callee = self._entries.get(edge & 0xFFFF_FFFF), self._resolve(edge >> 32 & ~1)
            if caller is not None and caller != callee and callee in self._counters:
                self._calls[caller, callee] += count
