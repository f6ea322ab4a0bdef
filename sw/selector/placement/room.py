"""How much of each RAM is left for code, once data, the heap and the stack have had theirs."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from systemorph.sw.selector.measuring.measurement import RamUse
from systemorph.sw.toolchain.board import Board, ByteWrites
from systemorph.sw.toolchain.board_link import is_movable_data
from systemorph.sw.toolchain.link_map import LinkMap

PAINT = 0xA5
# A margin guards against deeper stacks than were measured, and takes fast RAM from code.
STACK_MARGIN_BYTES = 256
STACK_MARGIN_SHARE = 0.25
_ALIGNMENT = 8


@dataclass(frozen=True)
class Room:
    free_bytes: int
    """Less the margin for the stack."""
    stack_bytes: int


def find_room(board: Board, runs: Iterable[RamUse]) -> dict[str, Room]:
    """What is free is the longest stretch below the stack that kept its `PAINT` in every run."""
    rooms: dict[str, Room] = {}
    for run in runs:
        for name, content in run.contents.items():
            stack = margin = 0
            if name == board.stack:
                stack = run.stack_bytes
                top = board.initial_sp - board.region(name).start
                if not run.stack_is_reserved:
                    margin = STACK_MARGIN_BYTES + int(STACK_MARGIN_SHARE * stack)
                    top -= stack
                content = content[: max(top, 0)]
            touched = np.flatnonzero(np.frombuffer(content, np.uint8) != PAINT)
            widest = int(np.diff(touched, prepend=-1, append=len(content)).max()) - 1
            room = Room(max(widest - margin, 0), stack)
            rooms[name] = min(room, rooms.get(name, room), key=lambda each: each.free_bytes)
    return rooms


def move_variables(board: Board, link_map: LinkMap, spare: Mapping[str, int]) -> dict[str, str]:
    """Fills the spare bytes of each RAM that is faster than the data's, smallest variable first."""
    sizes: Counter[str] = Counter()
    for piece in link_map.pieces:
        if is_movable_data(piece.section):
            sizes[piece.section] += -(-piece.size // _ALIGNMENT) * _ALIGNMENT

    def slowness(name: str) -> int:
        return board.region(name).access_cycles(4, sequential=False)

    moved: dict[str, str] = {}
    for name in sorted(spare, key=slowness):
        stores_bytes = board.region(name).byte_writes is ByteWrites.STORED
        left = spare[name] if stores_bytes and slowness(name) < slowness(board.data) else 0
        for section in sorted(sizes.keys() - moved.keys(), key=lambda each: (sizes[each], each)):
            if sizes[section] <= left:
                moved[section] = name
                left -= sizes[section]
    return dict(sorted(moved.items()))
