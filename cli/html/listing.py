"""Disassembly beside its source lines."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from systemorph.cli.html.markup import Markup, clip, tag
from systemorph.cli.html.page import name, note
from systemorph.cli.places import find_sources
from systemorph.sw.errors import InputError
from systemorph.sw.isa.ir import Flow, Instruction
from systemorph.sw.isa.listing import disassemble
from systemorph.sw.isa.location import Location
from systemorph.sw.toolchain.elf import Program

Blocks = Sequence[Sequence[int]]
"""Runs of instructions. With a program to decode, each is a `Location`."""

_MOST_ROWS = 160
_LONGEST_LINE = 160
_LARGEST_SOURCE = 16 << 20
# An ELF can name any file, and a report gets passed on: quote only what is plainly source.
_SOURCE_SUFFIXES = (".c", ".h", ".s", ".cc", ".cpp", ".cxx", ".hh", ".hpp", ".inc", ".inl", ".rs")


def blocks_from(program: Program | None, starts: Iterable[int]) -> Blocks:
    """The code from each start to the next branch."""
    blocks = []
    for start in starts:
        block = [start]
        while len(block) <= _MOST_ROWS and (instruction := _fetch(program, block[-1])):
            if instruction.flow is not Flow.NEXT:
                break
            block.append(block[-1] + instruction.size)
        blocks.append(block)
    return blocks


class Listings:
    """It is told beforehand of all that it will show, since reading line tables is slow."""

    def __init__(self, elf: Path | None, program: Program | None, shown: Iterable[Blocks]) -> None:
        self._program = program
        self._lines: dict[int, tuple[Path, int]] = {}
        addresses = {self._address(at) for blocks in shown for at, _ in _rows(blocks)}
        if elf and addresses:
            with suppress(InputError):  # damaged debugging information spoils nothing else
                self._lines = find_sources(elf, addresses)
        self._texts = {path: _read(path) for path in {path for path, _ in self._lines.values()}}

    def advice(self) -> Markup | None:
        return None if self._lines else note("For source lines, build the program with -g.")

    def table(self, blocks: Blocks) -> Markup:
        rows, previous = [], None
        for location, starts_block in _rows(blocks):
            address, instruction = self._address(location), _fetch(self._program, location)
            line = self._lines.get(address)
            cells = [
                tag("td.muted", f"{address:x}"),
                tag("td", disassemble(instruction) if instruction else None),
                self._source(line if starts_block or line != previous else None),
            ]
            rows.append(tag("tr.block" if starts_block else "tr", cells))
            previous = line
        cut = note("The rest is left out.") if sum(map(len, blocks)) > len(rows) else None
        return tag("div.listing", tag("table", rows), cut)

    def _address(self, location: int) -> int:
        return Location(location).address if self._program else location

    def _source(self, line: tuple[Path, int] | None) -> list[Markup]:
        if line is None:
            return [tag("td"), tag("td.source")]
        path, number = line
        texts = self._texts[path]
        text = texts[number - 1].decode(errors="replace") if 0 < number <= len(texts) else ""
        return [
            tag("td.muted", f"{name(path.name)}:{number}"),
            tag("td.source", clip(text.strip(), _LONGEST_LINE)),
        ]


def _rows(blocks: Blocks) -> Iterator[tuple[int, bool]]:
    yield from [(at, n == 0) for block in blocks for n, at in enumerate(block)][:_MOST_ROWS]


def _fetch(program: Program | None, location: int) -> Instruction | None:
    return program.isa.fetch(Location(location), program.read) if program else None


def _read(path: Path) -> list[bytes]:
    with suppress(OSError):
        path = path.resolve(strict=True)
        is_source = path.suffix.lower() in _SOURCE_SUFFIXES and path.is_file()
        if is_source and path.stat().st_size <= _LARGEST_SOURCE:
            return path.read_bytes().splitlines()
    return []
