"""Proving that a guest will never leave its loop.

Nothing interrupts the processor. So a guest that comes back to the same registers and memory,
without asking a device or the host, goes round for ever. The look ahead runs on copies.
"""

from systemorph.sim.dap.fetch import Fetcher
from systemorph.sim.dap.interpreter import Interpreter
from systemorph.sim.dap.memory import Memory
from systemorph.sim.dap.processor import GuestFault, Processor
from systemorph.sim.dap.target import Target
from systemorph.sim.dap.timing.fixed import Timing

_LONGEST_LOOP = 1000  # instructions; more proves longer loops endless, and looks ahead for longer


class _Overlay:
    """RAM whose changes are kept aside. `Memory.read` refuses a device."""

    def __init__(self, memory: Memory) -> None:
        self.changes: dict[int, int] = {}
        self._memory = memory

    def load(self, address: int, size: int) -> int:
        before = enumerate(self._memory.read(address, size), address)
        return int.from_bytes([self.changes.get(at, byte) for at, byte in before], "little")

    def store(self, address: int, size: int, value: int) -> None:
        for at, byte in enumerate(self._memory.read(address, size), address):
            self.changes[at] = value & 0xFF
            if self.changes[at] == byte:
                del self.changes[at]
            value >>= 8


def repeats_for_ever(processor: Processor, memory: Memory, target: Target) -> bool:
    ahead, overlay = Processor(), _Overlay(memory)
    ahead.pc, ahead.cpsr, ahead.registers = processor.pc, processor.cpsr, processor.registers
    fetch = Fetcher(memory, Timing(target)).fetch
    execute = Interpreter(ahead, overlay, lambda: None, has_vectors=False).execute
    start = processor.pc, processor.cpsr, processor.registers
    try:
        for _ in range(_LONGEST_LOOP):
            step = fetch(ahead.location)
            if step.is_system or overlay.changes.keys() & range(ahead.pc, ahead.pc + 4):
                break
            execute(step)
            if (ahead.pc, ahead.cpsr, ahead.registers) == start and not overlay.changes:
                return True
    except GuestFault:
        pass
    return False
