"""Where an LFE5U-85F has logic, block RAMs and multipliers, and nextpnr's names for them."""

import re
from enum import IntEnum
from typing import NamedTuple


class Kind(IntEnum):
    LOGIC = 0
    BLOCK_RAM = 1
    MULTIPLIER = 2


class Place(NamedTuple):
    x: int
    y: int
    slot: int  # see problem.h


KINDS = {
    **dict.fromkeys(("TRELLIS_COMB", "TRELLIS_FF", "TRELLIS_RAMW"), Kind.LOGIC),
    "DP16KD": Kind.BLOCK_RAM,
    "MULT18X18D": Kind.MULTIPLIER,
}
_LOGIC_BELS = [
    *(f"SLICE{name}.{bel}{half}" for bel in ("K", "FF") for name in "ABCD" for half in (0, 1)),
    "SLICEC.RAMW",
]
_RAM_ROWS, _MULTIPLIER_ROWS = (22, 46, 70, 82), (10, 34, 58)
_GROUPS = (*range(4, 59, 9), *range(69, 115, 9))  # the first columns of each four in such a row
_BLOCKS = {
    **{
        (x + 2 * n, y): (Kind.BLOCK_RAM, f"EBR{n}")
        for y in _RAM_ROWS
        for x in _GROUPS
        for n in range(4)
    },
    **{
        (x + n, y): (Kind.MULTIPLIER, f"MULT18_{n}")
        for y in _MULTIPLIER_ROWS
        for x in _GROUPS
        for n in (0, 1, 4, 5)
    },
}


def sites() -> list[tuple[int, int, Kind]]:
    rows = [y for y in range(2, 94) if y not in (*_RAM_ROWS, *_MULTIPLIER_ROWS)]
    logic = [(x, y, Kind.LOGIC) for y in rows for x in range(2, 125)]
    return logic + [(x, y, kind) for (x, y), (kind, _) in _BLOCKS.items()]


def place_of(bel: str) -> Place:
    x, y, name = re.findall(r"X(\d+)/Y(\d+)/(.*)", bel)[0]
    return Place(int(x), int(y), _LOGIC_BELS.index(name) if name in _LOGIC_BELS else 0)


def bel_at(place: Place) -> str:
    x, y, slot = place
    return f"X{x}/Y{y}/{_BLOCKS[x, y][1] if (x, y) in _BLOCKS else _LOGIC_BELS[slot]}"


def wire_of(cell_type: str, place: Place, port: str) -> str:
    """The wire of a port that general routing reaches."""
    lut = place.slot % 8
    match cell_type, port:
        case "DP16KD", _:
            return f"J{port}_EBR"
        case "MULT18X18D", _:
            return f"J{port}_MULT18"
        case "TRELLIS_RAMW", _:  # it has the inputs of LUTs 4 and 5
            return f"{port[0]}{4 + int(port[-1])}_SLICE"
        case _, "CE" | "LSR" | "WRE":
            return f"{port}{lut // 2}_SLICE"
        case _, "OFX":
            return f"F{'5X'[lut % 2]}{'ABCD'[lut // 2]}_SLICE"
    return f"{port}{lut}_SLICE"
