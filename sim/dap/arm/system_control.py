"""Coprocessor 15 of an ARM9, as far as start-up code needs it to get past (ARM DDI 0201).

Its registers read back what was written, and change nothing: there are no caches to set up, no
protection or translation of addresses, and no high vectors.
"""

from systemorph.sim.dap.processor import Processor

COPROCESSOR = 15

Register = tuple[int, int, int]
"""CRn, CRm and the second opcode."""

_ARM946E_S = 0x4105_9461
_AT_RESET: dict[Register, int] = {(1, 0, 0): 0x78}
_WAITS = (7, 0, 4), (7, 8, 2)
_IDENTITY, _CACHE_OPERATIONS = 0, 7
_CLEAN = 1 << 30  # the flag Z, which ends a loop that tests and cleans the cache


class SystemControl:
    def __init__(self, processor: Processor) -> None:
        self._processor = processor
        self._values = dict(_AT_RESET)

    def read(self, register: Register, rd: int) -> None:
        """Into r15 means into the flags."""
        value = self._values.get(register, 0)
        if register == (_IDENTITY, 0, 0):
            value = _ARM946E_S
        elif register[0] == _CACHE_OPERATIONS:
            value = _CLEAN
        if rd < len(self._processor.registers):
            self._processor.registers[rd] = value
        else:
            self._processor.flags = value >> 28

    def write(self, register: Register, rd: int) -> None:
        if register in _WAITS:
            self._processor.wait_for_interrupt()
        elif register[0] != _IDENTITY and rd < len(self._processor.registers):
            self._values[register] = self._processor.registers[rd]
