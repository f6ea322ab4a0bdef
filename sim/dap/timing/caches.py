"""The DAP's 8 KB instruction and data caches. They cost time, and hold no data of their own."""

from array import array
from collections.abc import Sequence

from systemorph.sim.dap.buffers import Arena
from systemorph.sim.dap.memory import Memory
from systemorph.sim.dap.target import Target
from systemorph.sim.dap.timing.fixed import Meter, Price, Timing
from systemorph.sw.isa.ir import MASK, Instruction


class Cache:
    """Direct-mapped. Entry `(address >> line_bits) % lines` of `tags` holds `address >> line_bits`.

    Loads and stores both allocate, and writing a line back is free.
    """

    line_bits = 5
    lines = 256
    miss_cycles = 10  # eight of latency, and two 128-bit transfers

    def __init__(self, arena: Arena) -> None:
        self.offset = arena.allocate(4 * self.lines)
        self.tags = arena.words[self.offset // 4 :][: self.lines]
        self.tags[:] = array("I", [MASK] * self.lines)

    def touch(self, address: int) -> int:
        """Returns the cycles lost."""
        line = address >> self.line_bits
        if self.tags[line % self.lines] == line:
            return 0
        self.tags[line % self.lines] = line
        return self.miss_cycles


class CacheTiming(Timing):
    def __init__(self, target: Target, memory: Memory) -> None:
        super().__init__(target)
        self.instructions = Cache(memory.arena)
        self.data = Cache(memory.arena)
        self._memory = memory

    def price(self, instruction: Instruction) -> Price:
        price = super().price(instruction)
        words = instruction.accesses
        data_lines = min(words, (4 * words >> Cache.line_bits) + 2)
        most = price.most + (1 + data_lines) * Cache.miss_cycles
        return Price(price.executed, price.skipped, most, price.multiplier)

    def meter(self, instruction: Instruction) -> Meter:
        def misses(executed: bool, addresses: Sequence[int], m: int, target: int | None) -> int:
            cycles = m + self.instructions.touch(instruction.address)
            for address in map(self._memory.resolve, addresses):
                if self._memory.is_ram(address):
                    cycles += self.data.touch(address)
            return cycles

        return misses
