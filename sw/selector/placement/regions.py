"""A board as the selector sees it: a home for code, and RAM regions with a budget each."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from systemorph.sw.selector.building.binary import Binary, FunctionId
from systemorph.sw.selector.measuring.measurement import Measure, Measurement
from systemorph.sw.selector.result import RegionUse
from systemorph.sw.selector.search.problem import Integers
from systemorph.sw.toolchain.board import GRANULE, MAX_REGION_BYTES, Board
from systemorph.sw.toolchain.objects import cut_segments

_PROFILING_FLASH_BYTES = 4 << 20  # more fits a larger all-ARM build, past a Thumb call's reach


@dataclass(frozen=True, eq=False)
class Regions:
    """Sizes are vectors: all code, whose image is at home, then the code in each of `limits`."""

    board: Board
    """As it is timed after start-up."""
    limits: Mapping[str, int]
    stack_bytes: Mapping[str, int]
    moves_members: bool
    """Whether the linker script is ours, and so can move archive members."""
    measure_on: Callable[[Board], Measure]

    @property
    def home(self) -> str:
        return self.board.code

    def charge(self, region: str, size: int) -> Integers:
        return np.array([size, *(size * (region == name) for name in self.limits)])

    def sizes_of(self, binary: Binary) -> Integers:
        held = (code_bytes_in(self.board, binary, name) for name in self.limits)
        return np.array([binary.code_bytes, *held])

    def uses_of(self, binary: Binary) -> dict[str, RegionUse]:
        return {
            name: RegionUse(limit, code_bytes_in(self.board, binary, name), self.stack_bytes[name])
            for name, limit in self.limits.items()
        }

    def region_of(self, binary: Binary, function: FunctionId) -> str:
        region = self.board.region_at(binary.addresses[function])
        return region.name if region else self.home

    def measure_as(self, binary: Binary, name: str) -> Measurement:
        """A run in which the code stays where it is, but is as fast as in another region.

        A program seldom fits that region whole. Its read-only data keeps the timing of home.
        """
        board = self._retimed(binary, name)
        elf = binary.elf.with_suffix(".retimed")
        elf.write_bytes(cut_segments(binary.elf, (region.start for region in board.regions)))
        return self.measure_on(board)(elf)

    def _retimed(self, binary: Binary, name: str) -> Board:
        home = self.board.region(self.home)
        code = [each for each in binary.code if home.start <= each.start < home.end]
        start = min(each.start for each in code) // GRANULE * GRANULE
        end = -(-max(each.stop for each in code) // GRANULE) * GRANULE
        fast = replace(self.board.region(name), read_only=home.read_only)
        pieces = [
            replace(home, name=f"{home.name}-below", size=start - home.start),
            replace(fast, name=f"{home.name}-code", start=start, size=end - start),
            replace(home, start=end, size=max(home.end - end, GRANULE)),
        ]
        others = [region for region in self.board.regions if region is not home]
        regions = sorted([*others, *(p for p in pieces if p.size)], key=lambda each: each.start)
        return replace(self.board, regions=tuple(regions))


def code_bytes_in(board: Board, binary: Binary, name: str) -> int:
    region = board.region(name)
    return sum(len(each) for each in binary.code if region.start <= each.start < region.end)


def with_room_to_profile(board: Board) -> Board:
    """The all-ARM build has to run even where it is too big for the flash."""
    home = board.region(board.code)
    if not home.read_only:
        return board
    above = [region.start for region in board.regions if region.start > home.start]
    above += [board.waitcnt.address] if board.waitcnt and board.waitcnt.address > home.start else []
    room = min([MAX_REGION_BYTES, *(start - home.start for start in above)]) // GRANULE * GRANULE
    size = max(home.size, min(room, _PROFILING_FLASH_BYTES))
    regions = tuple(replace(r, size=size) if r is home else r for r in board.regions)
    return replace(board, regions=regions)
