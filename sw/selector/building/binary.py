"""A linked build: whose each function is, how large it is, and what it calls directly."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import networkx as nx
import numpy as np

from systemorph.sw.isa.location import Location
from systemorph.sw.toolchain.elf import Function, Program, read_elf
from systemorph.sw.toolchain.gcc import Mode
from systemorph.sw.toolchain.link_map import LinkMap
from systemorph.sw.toolchain.objects import code_ranges
from systemorph.sw.toolchain.translation_unit import source_name


class FunctionId(NamedTuple):
    """The same in every build. `file` is a source's path, or a library member's name."""

    file: str
    name: str


@dataclass(frozen=True, eq=False)
class Binary:
    """A function's clones count as the function, and a call through a veneer as one call."""

    elf: Path
    link_map: LinkMap
    code: Sequence[range]
    """The executable sections."""
    entry: FunctionId | None
    ids: Mapping[int, FunctionId]
    """By address, for every function but the veneers."""
    veneers: Mapping[int, FunctionId]
    """By address, where each veneer leads."""
    addresses: Mapping[FunctionId, int]
    modes: Mapping[FunctionId, Mode]
    sizes: Mapping[FunctionId, int]
    """With literal pools and padding."""
    calls: "nx.DiGraph[FunctionId]"
    """Direct calls and tail calls: those that need a veneer to change mode."""

    @property
    def code_bytes(self) -> int:
        return sum(map(len, self.code))


def digest(elf: Path) -> bytes:
    return hashlib.sha256(elf.read_bytes()).digest()


def read_binary(elf: Path, link_map: LinkMap, chosen: set[FunctionId]) -> Binary:
    """Among aliases, one in `chosen` is preferred."""
    program = read_elf(elf)
    ids: dict[int, FunctionId] = {}
    modes: dict[FunctionId, Mode] = {}
    sizes: Counter[FunctionId] = Counter()
    following = [function.address for function in program.functions[1:]] + [1 << 32]
    for function, next_address in zip(program.functions, following, strict=False):
        piece = link_map.piece_at(function.address)
        if piece is None or function.is_veneer:
            continue
        symbols = (function.name, *function.aliases)
        names = [FunctionId(piece.origin, source_name(symbol)) for symbol in symbols]
        identity = ids[function.address] = next(filter(chosen.__contains__, names), names[0])
        modes[identity] = Mode.of(function.thumb)
        piece_end = (piece.address + piece.size + 3) & ~3
        sizes[identity] += min(next_address, piece_end) - function.address

    veneers = {
        function.address: ids[target]
        for function in program.functions
        if function.is_veneer
        for target in _veneer_targets(program, function)
        if target in ids
    }
    callees = ids | veneers
    calls: nx.DiGraph[FunctionId] = nx.DiGraph()
    calls.add_nodes_from(modes)
    calls.add_edges_from(
        (ids[function.address], callees[target])
        for function in program.functions
        if function.address in ids
        for target in _branch_targets(program, function.address, function.size, function.thumb)
        if target in callees and callees[target] != ids[function.address]
    )
    addresses = {function: address for address, function in ids.items()}
    entry = ids.get(Location(program.entry).address)
    return Binary(
        elf, link_map, code_ranges(elf), entry, ids, veneers, addresses, modes, sizes, calls
    )


def _branch_targets(program: Program, address: int, size: int, thumb: bool) -> list[int]:
    """Of Thumb's BL, or ARM's B and BL. Data may pass for one, but won't hit a function's entry."""
    code = program.read(address, size) or b""
    if thumb:
        halves = np.frombuffer(code, "<u2", len(code) // 2).astype(np.int64)
        found = np.flatnonzero((halves[:-1] >> 11 == 0b11110) & (halves[1:] >> 11 == 0b11111))
        offsets = (halves[found] << 53 >> 41) + ((halves[found + 1] & 0x7FF) << 1)
        return list((address + 2 * found + 4 + offsets).tolist())
    words = np.frombuffer(code, "<u4", len(code) // 4).astype(np.int64)
    found = np.flatnonzero(words >> 25 & 0b111 == 0b101)
    return list((address + 4 * found + 8 + (words[found] << 40 >> 38)).tolist())


def _veneer_targets(program: Program, veneer: Function) -> Iterator[int]:
    """A veneer ends in an ARM branch or in the address that it loads."""
    last_word = program.read(veneer.end - 4, 4) or b""
    yield from _branch_targets(program, veneer.end - 4, 4, thumb=False)
    yield Location(int.from_bytes(last_word, "little")).address
