"""Proving that only an interrupt or a device can take a guest out of its loop.

A guest that comes back to the same registers and memory, without asking the host or a device that
may answer differently, goes round for ever. The look ahead runs on copies.
"""

from collections.abc import Callable
from typing import NamedTuple

from systemorph.sim.dap.arm.interpreter import ArmInterpreter
from systemorph.sim.dap.fetch import Fetcher
from systemorph.sim.dap.memory import Memory
from systemorph.sim.dap.processor import FIQ_DISABLE, IRQ_DISABLE, GuestFault, Processor
from systemorph.sim.dap.riscv.interpreter import RiscvInterpreter
from systemorph.sim.dap.target import Target
from systemorph.sim.dap.timing.fixed import Timing
from systemorph.sw.isa.riscv.rv32 import RV32

SteadyRead = Callable[[int, int], int | None]
"""What a register holds until its device's next event, or None if it is not of that kind."""


class EndlessLoop(NamedTuple):
    locations: list[int]
    unmasks: int
    """The CPSR's interrupt masks that are clear somewhere in it."""
    polls: bool
    """Whether it reads a device."""


class _Overlay:
    """RAM whose changes are kept aside. `Memory.read` refuses a device."""

    def __init__(self, memory: Memory, read_device: SteadyRead) -> None:
        self.changes: dict[int, int] = {}
        self.polled = False
        self._memory, self._read_device = memory, read_device

    def load(self, address: int, size: int) -> int:
        if (value := self._read_device(address, size)) is not None:
            self.polled = True
            return value
        address = self._memory.resolve(address)
        before = enumerate(self._memory.read(address, size), address)
        return int.from_bytes([self.changes.get(at, byte) for at, byte in before], "little")

    def store(self, address: int, size: int, value: int) -> None:
        address = self._memory.resolve(address)
        for at, byte in enumerate(self._memory.read(address, size), address):
            self.changes[at] = value & 0xFF
            if self.changes[at] == byte:
                del self.changes[at]
            value >>= 8


def _refuse_host(operation: int, parameter: int) -> int:
    raise GuestFault("the host may answer differently")


class LookAhead:
    def __init__(
        self, processor: Processor, memory: Memory, target: Target, read_device: SteadyRead
    ) -> None:
        self._processor, self._ahead = processor, Processor(processor.isa)
        self._overlay = _Overlay(memory, read_device)
        self._fetch = Fetcher(memory, Timing(target), processor).fetch
        if processor.isa == RV32:
            self._execute = RiscvInterpreter(self._ahead, self._overlay, None).execute
        else:
            self._execute = ArmInterpreter(self._ahead, self._overlay, _refuse_host).execute

    def endless_loop(self, longest: int) -> EndlessLoop | None:
        """The one that the guest is in, if it comes round within so many instructions."""
        processor, ahead, overlay = self._processor, self._ahead, self._overlay
        ahead.pc, ahead.cpsr, ahead.registers = processor.pc, processor.cpsr, processor.registers
        overlay.changes.clear()
        overlay.polled = False
        start = processor.pc, processor.cpsr, processor.registers
        locations: list[int] = []
        unmasks = 0
        try:
            for _ in range(longest):
                if ahead.mode is not processor.mode:
                    break  # only this mode's registers were copied
                if overlay.changes.keys() & range(ahead.pc, ahead.pc + 4):
                    break
                locations.append(ahead.location)
                unmasks |= ~ahead.cpsr & (IRQ_DISABLE | FIQ_DISABLE)
                self._execute(self._fetch(locations[-1]))
                if (ahead.pc, ahead.cpsr, ahead.registers) == start and not overlay.changes:
                    return EndlessLoop(locations, unmasks, overlay.polled)
        except GuestFault:
            pass
        return None
