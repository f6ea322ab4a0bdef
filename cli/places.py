"""The function, file and line of addresses in an ELF file, whatever its processor."""

import os
import struct
from bisect import bisect_left
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path, PurePosixPath
from typing import Any

from elftools.common.exceptions import DWARFError, ELFError
from elftools.elf.elffile import ELFFile

from systemorph.sw.errors import InputError
from systemorph.sw.isa.location import Location

_DAMAGE = (ELFError, DWARFError, struct.error, ValueError, LookupError, TypeError, AssertionError)


@dataclass(frozen=True)
class SourcePlace:
    function: str | None = None
    file: str | None = None  # this and the line need a build with -g
    line: int | None = None


def is_arm(path: Path) -> bool:
    with _opened(path) as elf:
        return bool(elf["e_machine"] == "EM_ARM")


def find_places(path: Path, addresses: Collection[int]) -> dict[int, SourcePlace]:
    wanted = sorted(set(addresses))
    with _opened(path) as elf:
        functions = dict(_functions(elf, wanted))
        lines = {address: line for address, line, _ in _lines(elf, wanted)}
    return {
        each: SourcePlace(functions.get(each), *lines.get(each, (None, None))) for each in wanted
    }


def find_sources(path: Path, addresses: Collection[int]) -> dict[int, tuple[Path, int]]:
    """Lines, with each file where the compiler found it."""
    with _opened(path) as elf:
        lines = _lines(elf, sorted(addresses))
        return {address: (Path(folder, file), line) for address, (file, line), folder in lines}


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with path.open("rb") as file:
            yield ELFFile(file)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except _DAMAGE:
        raise InputError(f"{path} is not an ELF file, or is damaged") from None


def _between(wanted: list[int], start: int, end: int) -> list[int]:
    return wanted[bisect_left(wanted, start) : bisect_left(wanted, end)]


def _functions(elf: Any, wanted: list[int]) -> Iterator[tuple[int, str]]:
    for table in elf.iter_sections("SHT_SYMTAB"):
        for symbol in table.iter_symbols():
            if symbol["st_info"]["type"] == "STT_FUNC":
                value = symbol["st_value"]
                start = Location(value).address if elf["e_machine"] == "EM_ARM" else value
                for address in _between(wanted, start, start + symbol["st_size"]):
                    yield address, symbol.name


def _lines(elf: Any, wanted: list[int]) -> Iterator[tuple[int, tuple[str, int], str]]:
    if not elf.get_section_by_name(".debug_info"):
        return
    dwarf = elf.get_dwarf_info(relocate_dwarf_sections=False, follow_links=False)
    # Decoding the lines of a whole C library takes seconds, so skip units that cannot matter.
    index = dwarf.get_aranges()
    spans = index.entries if index else []
    unwanted = {span.info_offset for span in spans} - {
        span.info_offset
        for span in spans
        if _between(wanted, span.begin_addr, span.begin_addr + span.length)
    }
    for unit in dwarf.iter_CUs():
        program = None if unit.cu_offset in unwanted else dwarf.line_program_for_CU(unit)
        states = [entry.state for entry in program.get_entries() if entry.state] if program else []
        for state, following in pairwise(states):
            if not state.end_sequence:
                for address in _between(wanted, state.address, following.address):
                    yield address, (_file_name(program, state.file), state.line), _folder(unit)


def _folder(unit: Any) -> str:
    folder = unit.get_top_DIE().attributes.get("DW_AT_comp_dir")
    return os.fsdecode(folder.value) if folder else ""


def _file_name(program: Any, number: int) -> str:
    # Before DWARF 5 both lists count from 1. Folder 0 is always the compiler's own.
    first = int(program["version"] < 5)
    file = program["file_entry"][number - first]
    folder = program["include_directory"][file.dir_index - first] if file.dir_index else b""
    return str(PurePosixPath(folder.decode(errors="replace"), file.name.decode(errors="replace")))
