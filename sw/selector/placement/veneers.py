"""What a direct call costs when ld has to route it through a veneer (bfd/elf32-arm.c, ARMv4T)."""

from typing import NamedTuple

from systemorph.sw.toolchain.board import Board
from systemorph.sw.toolchain.gcc import Mode

_REACH = {Mode.ARM: 32 << 20, Mode.THUMB: 4 << 20}


class Place(NamedTuple):
    mode: Mode
    region: str


class Veneer(NamedTuple):
    """It lies beside its caller, in the caller's region."""

    bytes: int
    cycles: int

    @property
    def padded_bytes(self) -> int:
        """What it adds to its section, since ld reserves a multiple of 8."""
        return -(-self.bytes // 8) * 8


def refill_cycles(board: Board, place: Place) -> int:
    """The two fetches that follow a branch to the place."""
    region, size = board.region(place.region), place.mode.instruction_bytes
    return region.access_cycles(size, False) + region.access_cycles(size, True)


def veneer_between(board: Board, caller: Place, callee: Place) -> Veneer:
    home = board.region(caller.region)
    near = abs(board.region(callee.region).start - home.start) < _REACH[caller.mode]
    if near and caller.mode == callee.mode:
        return Veneer(0, 0)

    def fetch(size: int, sequential: bool = True) -> int:
        return home.access_cycles(size, sequential)

    load = 2 * fetch(4, sequential=False) + 1
    if callee.mode is Mode.THUMB:
        size, cycles = 12, load + fetch(4)  # ldr ip, =callee; bx ip
    elif near:
        size, cycles = 4, fetch(4)  # b callee
    else:
        size, cycles = 8, load  # ldr pc, =callee
    cycles += refill_cycles(board, Place(Mode.ARM, caller.region))
    if caller.mode is Mode.THUMB:  # bx pc; nop
        size, cycles = size + 4, cycles + refill_cycles(board, caller) + fetch(2)
    return Veneer(size, cycles)
