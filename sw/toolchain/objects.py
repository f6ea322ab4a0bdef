"""What only an ELF file's sections, raw symbols and headers hold."""

import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import Section, Symbol, SymbolTableSection

from systemorph.sw.isa.location import Location
from systemorph.sw.toolchain.gcc import Mode


@dataclass(frozen=True, slots=True)
class FunctionSymbol:
    name: str
    section: str
    offset: Location

    @property
    def mode(self) -> Mode:
        return Mode.of(thumb=bool(self.offset.state))


def is_arm_object(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF" and ELFFile(file)["e_machine"] == "EM_ARM"


def read_symbols(path: Path) -> Iterator[tuple[Symbol, Section | None]]:
    """In the table's order, each with the section that defines it."""
    with path.open("rb") as file:
        sections = list(ELFFile(file).iter_sections())
        for table in sections:
            for symbol in table.iter_symbols() if isinstance(table, SymbolTableSection) else ():
                index = symbol["st_shndx"]
                yield symbol, sections[index] if isinstance(index, int) else None


def function_symbols(object_file: Path) -> list[FunctionSymbol]:
    """The functions that an object file defines."""
    return [
        FunctionSymbol(symbol.name, section.name, Location(symbol["st_value"]))
        for symbol, section in read_symbols(object_file)
        if section and symbol["st_info"]["type"] == "STT_FUNC"
    ]


def code_ranges(elf: Path) -> list[range]:
    """The executable sections: functions, literal pools, veneers and libraries."""
    with elf.open("rb") as file:
        return [
            range(section["sh_addr"], section["sh_addr"] + section["sh_size"])
            for section in ELFFile(file).iter_sections()
            if section["sh_flags"] & SH_FLAGS.SHF_EXECINSTR and section["sh_size"]
        ]


def cut_segments(elf: Path, addresses: Iterable[int]) -> bytes:
    """The same program, but with no segment that is loaded across one of the addresses."""
    cuts = sorted(addresses)
    with elf.open("rb") as file:
        segments = [segment.header for segment in ELFFile(file).iter_segments("PT_LOAD")]
    table = []
    for segment in segments:
        inside = (cut - segment.p_paddr for cut in cuts)
        offsets = [0, *(each for each in inside if 0 < each < segment.p_filesz), segment.p_memsz]
        for start, end in pairwise(offsets):
            place = (each + start for each in (segment.p_offset, segment.p_vaddr, segment.p_paddr))
            sizes = min(end, segment.p_filesz) - start, end - start
            table.append(struct.pack("<8I", 1, *place, *sizes, segment.p_flags, 1))
    image = bytearray(elf.read_bytes())
    struct.pack_into("<I", image, 28, len(image))  # e_phoff
    struct.pack_into("<H", image, 44, len(table))  # e_phnum
    return bytes(image) + b"".join(table)


@dataclass(frozen=True, slots=True)
class Variable:
    """Where a variable's initial value lies in the file. `offset` is None if it starts as zero."""

    offset: int | None
    size: int


def find_variables(elf: Path, name: str) -> list[Variable]:
    found = []
    for symbol, section in read_symbols(elf):
        if section and symbol.name == name and symbol["st_info"]["type"] == "STT_OBJECT":
            offset = symbol["st_value"] - section["sh_addr"] + section["sh_offset"]
            stored = section["sh_type"] != "SHT_NOBITS"
            found.append(Variable(offset if stored else None, symbol["st_size"]))
    return found
