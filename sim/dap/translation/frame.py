"""Where translated code keeps its state: three memories, and a unit's local variables."""

from itertools import count

from systemorph.sim.dap.translation import wasm
from systemorph.sim.dap.translation.wasm import Local
from systemorph.sw.isa.ir import MAX_TEMPS

GUEST, PERMITS, ARENA = range(3)
"""The memories: `buffer`, `permits` and `arena` of the machine's `Memory`."""

MAX_REGISTERS = 32
GOES_ON = -1

_locals = map(Local.numbered, count())

DEADLINE = next(_locals)
"""The cycle at which `LEFT` reaches zero. It is the only local of 64 bits."""
AT = next(_locals)
"""The location at which a unit is entered, or left."""
SOURCE = next(_locals)
"""The branch that led to `AT`, if the unit was left by one, else -1."""
SITE = next(_locals)
"""The instruction before which a block stopped, by its number in the cache, or `GOES_ON`."""
LEFT = next(_locals)
"""Cycles to the limit."""
RETIRED = next(_locals)
ADDRESS = next(_locals)
"""Of the last access, or the lowest of a block transfer."""
LOWEST_SP, STACK_FLOOR, SATURATED = next(_locals), next(_locals), next(_locals)
NEGATIVE, NONZERO, CARRY, OVERFLOW = (next(_locals) for _ in range(4))
"""The flags: N and V are sign bits, Z is set if its word is zero, and C is 0 or 1."""

SHARED = (
    *(AT, SOURCE, SITE, LEFT, RETIRED, ADDRESS, LOWEST_SP, STACK_FLOOR, SATURATED),
    *(NEGATIVE, NONZERO, CARRY, OVERFLOW),
)
"""With `DEADLINE` before them and the registers after, these lie at the start of the arena."""

RESULT, SCRATCH = next(_locals), next(_locals)
TEMPS = tuple(next(_locals) for _ in range(MAX_TEMPS))
REGISTERS = tuple(next(_locals) for _ in range(MAX_REGISTERS))

_ORIGIN = wasm.const(0)


def declarations(registers: int) -> bytes:
    words = len(SHARED) + 2 + MAX_TEMPS + registers
    return wasm.vector([b"\x01" + wasm.I64, wasm.unsigned(words) + wasm.I32])


def shared_offset(number: int) -> int:
    return 8 + 4 * number


def read_cell(offset: int, opcode: int = wasm.LOAD) -> bytes:
    """A value at a fixed place in the arena."""
    return _ORIGIN + wasm.access(opcode, ARENA, offset)


def write_cell(offset: int, value: bytes, opcode: int = wasm.STORE) -> bytes:
    return _ORIGIN + value + wasm.access(opcode, ARENA, offset)


def spend(cycles: bytes) -> bytes:
    return LEFT.get + cycles + wasm.SUB + LEFT.set
