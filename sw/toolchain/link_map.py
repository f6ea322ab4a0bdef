"""Which input file each piece of a linked program came from."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass
from pathlib import Path, PurePath

from systemorph.sw.toolchain.objects import code_ranges, symbols_in
from systemorph.sw.toolchain.symbols import FILE_TYPE, FUNCTION_TYPE, source_name

LTO_ORIGIN = "(link-time code)"
"""Of the code that GCC makes during a link with -flto."""

# A long section name pushes the rest of its entry onto the next line.
_INPUT_SECTION = re.compile(r"^ ([^\s*]\S*)\s+0x([0-9a-f]+) +0x([0-9a-f]+) (\S.*)$", re.MULTILINE)
_OUTPUT_SECTION = re.compile(r"^(?=\S)", re.MULTILINE)
_LTO_OBJECT = re.compile(r"\.(ltrans\d+(\.ltrans)?|lto)\.o$")
_UNLOADED_SECTION = (".debug", ".comment", ".ARM.attributes", ".stab")


@dataclass(frozen=True, slots=True, order=True)
class Piece:
    """`origin` is one of the user's files, or else a name such as `libc.a(lib_a-qsort.o)`."""

    address: int
    size: int
    origin: str
    section: str = ""
    output: str = ""
    """The output section."""


class LinkMap:
    def __init__(self, pieces: Iterable[Piece]) -> None:
        self.pieces = sorted(pieces)

    def piece_at(self, address: int) -> Piece | None:
        index = bisect_right(self.pieces, address, key=lambda piece: piece.address)
        piece = self.pieces[index - 1] if index else None
        return piece if piece and address < piece.address + piece.size else None


def read_map_file(path: Path, files: Mapping[str, str]) -> LinkMap:
    """From GNU ld's `-Map`. `files` names the source of each object."""
    text = path.read_text(errors="surrogateescape")
    _, _, layout = text.partition("\nLinker script and memory map\n")
    return LinkMap(
        Piece(
            int(address, 16),
            int(size, 16),
            files.get(origin) or _origin(origin),
            section,
            output.split(maxsplit=1)[0],
        )
        for output in _OUTPUT_SECTION.split(layout)
        for section, address, size, origin in _INPUT_SECTION.findall(output)
        if int(size, 16) and not section.startswith(_UNLOADED_SECTION)
    )


def _origin(path: str) -> str:
    return LTO_ORIGIN if _LTO_OBJECT.search(path) else PurePath(path).name


def linked_file_names(elf: Path) -> set[str]:
    """The sources of the program's objects, without their folders."""
    return {PurePath(each.name).name for each in symbols_in(elf) if each.type == FILE_TYPE}


def map_from_symbols(elf: Path, functions: Mapping[str, Set[str]]) -> LinkMap:
    """For a link that we don't run. `functions` has the symbols of each source.

    ld keeps each object's local symbols together, after a file symbol, and among them the
    mapping symbols (ARM IHI 0044, 5.5.5) mark the start of every piece of its code.
    """
    code = code_ranges(elf)
    basenames = [""]
    owners: dict[int, int] = {}
    names: defaultdict[int, set[str]] = defaultdict(set)
    for symbol in symbols_in(elf):
        address = symbol.address
        if symbol.type == FILE_TYPE:
            basenames.append(PurePath(symbol.name).name)
        elif symbol.type == FUNCTION_TYPE:
            names[address].add(source_name(symbol.name))
        elif symbol.name[:2] in ("$a", "$t") and any(address in each for each in code):
            owners[address] = len(basenames) - 1

    starts = sorted(owners)
    held: defaultdict[int, set[str]] = defaultdict(set)
    for address, aliases in names.items():
        if index := bisect_right(starts, address):
            held[owners[starts[index - 1]]] |= aliases
    namesakes = defaultdict(list)
    for source in functions:
        namesakes[PurePath(source).name].append(source)

    def origin(owner: int) -> str:
        """Among sources of one name, the one whose functions these are."""
        shares = {path: len(held[owner] & functions[path]) for path in namesakes[basenames[owner]]}
        best = max(shares, key=lambda path: shares[path], default=None)
        if owner and basenames[owner] in ("", "<artificial>"):
            return LTO_ORIGIN
        return best if best and shares[best] else f"({basenames[owner]})"

    pieces: list[tuple[int, int]] = []
    for start, following in zip(starts, [*starts[1:], 1 << 32], strict=False):
        end = min(following, next(each.stop for each in code if start in each))
        if pieces and owners[start] == owners[pieces[-1][0]] and pieces[-1][1] == start:
            start, _ = pieces.pop()
        pieces.append((start, end))
    return LinkMap(Piece(start, end - start, origin(owners[start])) for start, end in pieces)
