"""What only an ELF file's sections, raw symbols and headers hold."""

import struct
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection


@dataclass(frozen=True, slots=True)
class FunctionSymbol:
    name: str
    thumb: bool
    section: str
    offset: int


def is_arm_object(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF" and ELFFile(file)["e_machine"] == "EM_ARM"


def function_symbols(object_file: Path) -> list[FunctionSymbol]:
    """The functions that an object file defines."""
    with object_file.open("rb") as file:
        sections = list(ELFFile(file).iter_sections())
        return [
            FunctionSymbol(
                symbol.name,
                bool(symbol["st_value"] & 1),
                sections[symbol["st_shndx"]].name,
                symbol["st_value"],
            )
            for table in sections
            if isinstance(table, SymbolTableSection)
            for symbol in table.iter_symbols()
            if symbol["st_info"]["type"] == "STT_FUNC" and isinstance(symbol["st_shndx"], int)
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
    with elf.open("rb") as file:
        sections = list(ELFFile(file).iter_sections())
        found = []
        for table in sections:
            if isinstance(table, SymbolTableSection):
                for symbol in table.get_symbol_by_name(name) or []:
                    index = symbol["st_shndx"]
                    if symbol["st_info"]["type"] == "STT_OBJECT" and isinstance(index, int):
                        section = sections[index]
                        offset = symbol["st_value"] - section["sh_addr"] + section["sh_offset"]
                        stored = section["sh_type"] != "SHT_NOBITS"
                        found.append(Variable(offset if stored else None, symbol["st_size"]))
        return found
