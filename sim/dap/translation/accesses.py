"""Loads and stores. One that `Memory.permits` does not allow stops its block, with nothing changed.

The permits have a byte for each word. An address rotated right by two is its word's index if it is
aligned, and lies beyond every permit if not, so one look-up checks both.
"""

from functools import cache

from systemorph.sim.dap.memory import MAY_READ, MAY_WRITE, MAY_WRITE_BYTE
from systemorph.sim.dap.translation import wasm
from systemorph.sim.dap.translation.frame import ADDRESS, GUEST, PERMITS
from systemorph.sim.dap.translation.operations import read, variable
from systemorph.sim.dap.translation.wasm import AND, access, const
from systemorph.sw.isa.ir import Access, Const, Instruction, Op, Temp, Uop, signed

_LOADS = {
    Access.BYTE: wasm.LOAD8_U,
    Access.SIGNED_BYTE: wasm.LOAD8_S,
    Access.HALF: wasm.LOAD16_U,
    Access.SIGNED_HALF: wasm.LOAD16_S,
    Access.WORD: wasm.LOAD,
    Access.BLOCK_WORD: wasm.LOAD,
}
_STORES = {1: wasm.STORE8, 2: wasm.STORE16, 4: wasm.STORE}
_TO_INDEX = {
    1: const(2) + wasm.SHR_U,
    2: const(~2) + AND + const(2) + wasm.ROTR,
    4: const(2) + wasm.ROTR,
}


def _needed(op: Op, size: int) -> int:
    return MAY_READ if op is Op.LOAD else MAY_WRITE_BYTE if size == 1 else MAY_WRITE


@cache
def is_permitted(op: Op, size: int) -> bytes:
    """Takes an address, keeps it in `ADDRESS`, and gives zero unless the access is plain."""
    permit = access(wasm.LOAD8_U, PERMITS)
    return ADDRESS.tee + _TO_INDEX[size] + permit + const(_needed(op, size)) + AND


@cache
def burst_is_refused(op: Op, words: int) -> bytes:
    """For the words from `ADDRESS` up, four permits at a time."""
    code = b""
    for first in range(0, words, 4):
        mask = const(int.from_bytes([_needed(op, 4)] * min(4, words - first), "little"))
        code += ADDRESS.get + const(2) + wasm.SHR_U + access(wasm.LOAD, PERMITS, first)
        code += mask + AND + mask + wasm.XOR + (wasm.OR if first else b"")
    return code


def load(kind: Access, memory: int = GUEST, offset: int = 0) -> bytes:
    return access(_LOADS[kind], memory, offset)


def transfer(uop: Uop, offset: int = 0) -> bytes:
    """The access itself, so many bytes above `ADDRESS`."""
    assert uop.access
    if uop.target:
        return ADDRESS.get + load(uop.access, GUEST, offset) + variable(uop.target).set
    return ADDRESS.get + read(uop.sources[1]) + access(_STORES[uop.access.size], GUEST, offset)


def burst_offsets(instruction: Instruction) -> list[int]:
    """For each access of a block transfer, in order, how far above the lowest it lies."""
    displacements: dict[int, int] = {}
    offsets = []
    for uop in instruction.uops:
        base, step = uop.sources[0], uop.sources[-1]
        displacement = displacements.get(base.number, 0) if type(base) is Temp else 0
        if uop.access:
            offsets.append(displacement)
        elif uop.op is Op.ADD and type(uop.target) is Temp and type(step) is Const:
            displacements[uop.target.number] = displacement + signed(step.value)
    lowest = min(offsets)
    return [offset - lowest for offset in offsets]
