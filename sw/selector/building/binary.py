"""A linked build: whose each function is, how large it is, and what it calls directly."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import networkx as nx
import numpy as np

from systemorph.sw.isa.location import Location
from systemorph.sw.selector.building.sources import FunctionId as FunctionId
from systemorph.sw.toolchain.elf import Function, Program, read_elf
from systemorph.sw.toolchain.gcc import Mode
from systemorph.sw.toolchain.link_map import LinkMap
from systemorph.sw.toolchain.objects import code_ranges
from systemorph.sw.toolchain.symbols import source_name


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


def read_binary(
    elf: Path, link_map: LinkMap, known: Mapping[tuple[str, str], FunctionId]
) -> Binary:
    """`known` has the user's functions by origin and symbol. Any other is named by its symbol."""
    program = read_elf(elf)
    ids: dict[int, FunctionId] = {}
    modes: dict[FunctionId, Mode] = {}
    addresses: dict[FunctionId, int] = {}
    sizes: Counter[FunctionId] = Counter()
    following = [function.address for function in program.functions[1:]] + [1 << 32]
    for function, next_address in zip(program.functions, following, strict=False):
        piece = link_map.piece_at(function.address)
        if piece is None or function.is_veneer:
            continue
        keys = [(piece.origin, source_name(name)) for name in (function.name, *function.aliases)]
        identity = next((known[key] for key in keys if key in known), FunctionId(*keys[0]))
        ids[function.address] = identity
        # A C++ thunk counts as its function, but is ARM code in either mode.
        if identity not in modes or not function.name.startswith(("_ZTh", "_ZTv")):
            modes[identity], addresses[identity] = Mode.of(function.thumb), function.address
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
