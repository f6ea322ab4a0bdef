"""How much of each region is left for code, once data, the heap and the stack have had theirs."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from systemorph.sw.ranges import Range, merge_ranges
from systemorph.sw.selector.measuring.measurement import RamUse
from systemorph.sw.toolchain.board import Board, ByteWrites, Region
from systemorph.sw.toolchain.board_link import is_movable_data
from systemorph.sw.toolchain.elf import Program
from systemorph.sw.toolchain.link_map import LinkMap

# A margin guards against deeper stacks than were measured, and takes fast RAM from code.
STACK_MARGIN_BYTES = 256
STACK_MARGIN_SHARE = 0.25
_ALIGNMENT = 8
_SMALLEST_GAP = 256  # bytes; a smaller one is padding, or lies inside a heap or a stack


@dataclass(frozen=True)
class Room:
    free_bytes: int
    """Less the margin for the stack."""
    stack_bytes: int


def find_room(board: Board, program: Program, runs: Iterable[RamUse]) -> dict[str, Room]:
    """For each RAM, the least that any run left."""
    rooms: dict[str, Room] = {}
    for run in runs:
        for region in board.regions:
            if not region.read_only:
                room = _room_in(region, _occupied(program, region.start, region.end), run)
                least = rooms.get(region.name, room)
                rooms[region.name] = min(room, least, key=lambda each: each.free_bytes)
    return rooms


def room_at_home(home: Region, limit: int, program: Program) -> int:
    """What the code may grow by before its image meets the next thing; below 0 if it overflows.

    An image that is too large for `home` reaches as far as `limit`.
    """
    taken = _occupied(program, home.start, limit)
    entry = [end for start, end in taken if start <= program.entry < end]
    end = max(entry, default=taken[0][1] if taken else home.start)
    for start, following_end in taken:
        if start - end > _SMALLEST_GAP:
            return min(start, home.end) - end
        end = max(end, following_end)
    return home.end - end


def _occupied(program: Program, low: int, high: int) -> list[Range]:
    """By the program's segments, where they run and where they are loaded."""
    ranges = [(each.address, each.end) for each in program.segments]
    ranges += [(each.load_address, each.load_address + len(each.data)) for each in program.segments]
    return merge_ranges((start, end) for start, end in ranges if low <= start < min(end, high))


def _room_in(region: Region, segments: Sequence[Range], run: RamUse) -> Room:
    """More code pushes up the sections after it, and any heap, into the space that follows."""
    lowest, top = run.stack
    has_stack = region.start < top <= region.end
    reserved = [(start, end) for start, end in segments if start < top <= end]
    # Threads have their stacks among the variables, and only its paint shows the main one's depth.
    has_threads = any(lowest < end < top for _, end in segments) and not reserved
    floors = [end for start, end in segments]
    if not set(segments) - set(reserved):
        floors.append(region.start)

    rooms = []
    for floor in floors:
        ceiling = min([region.end, *(start for start, _ in segments if start >= floor)])
        below_stack = has_stack and not reserved and floor < top <= ceiling
        if below_stack:
            ceiling = top if has_threads else lowest
        start, end = _gap_between(floor, ceiling, run.untouched)
        depth = (top - end if has_threads and below_stack else top - lowest) * has_stack
        margin = (STACK_MARGIN_BYTES + int(STACK_MARGIN_SHARE * depth)) * below_stack
        rooms.append(Room(max(end - start - margin, 0), depth))
    return max(rooms, key=lambda each: each.free_bytes)


def _gap_between(floor: int, ceiling: int, untouched: Sequence[Range]) -> Range:
    """The first, unless a heap starts at the floor: then only the last lies above the heap."""
    gaps = [(max(start, floor), min(end, ceiling)) for start, end in untouched]
    gaps = [gap for gap in gaps if gap[1] - gap[0] >= min(_SMALLEST_GAP, ceiling - floor - 3) > 0]
    if not gaps:
        return ceiling, ceiling
    return gaps[0] if gaps[0][0] - floor < 4 else gaps[-1]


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
