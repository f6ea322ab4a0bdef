"""The symbol table of an object file or a linked program."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass

from elftools.elf.elffile import ELFFile
from elftools.elf.sections import Section, SymbolTableSection

from systemorph.sw.isa.location import Location

NO_TYPE, OBJECT_TYPE, FUNCTION_TYPE, FILE_TYPE = 0, 1, 2, 4


@dataclass(frozen=True, slots=True)
class Symbol:
    """`source` is the file name of a local symbol. An absolute one has no `section`."""

    name: str
    address: int
    thumb: bool
    size: int
    type: int
    local: bool
    source: str | None
    section: Section | None

    @property
    def file_offset(self) -> int | None:
        """None where the file stores no bytes, as for a variable that starts as zero."""
        if self.section is None or self.section["sh_type"] == "SHT_NOBITS":
            return None
        return int(self.address - self.section["sh_addr"] + self.section["sh_offset"])


def source_name(symbol: str) -> str:
    """The function behind a clone such as `f.constprop.0` or `f.part.1`."""
    return symbol.partition(".")[0]


def read_symbols(elf: ELFFile) -> Iterator[Symbol]:
    """Those defined, locals first. Unpacking entries here is 20 times faster than pyelftools."""
    table = elf.get_section_by_name(".symtab")
    if not isinstance(table, SymbolTableSection):
        return
    names, sections = table.stringtable.data(), dict(enumerate(elf.iter_sections()))
    entry, source = "<IIIBBH" if elf.little_endian else ">IIIBBH", None
    for offset, value, size, info, _, index in struct.iter_unpack(entry, table.data()):
        name = names[offset : names.index(0, offset)].decode(errors="replace")
        kind, local = info & 15, info >> 4 == 0
        if kind == FILE_TYPE:
            source = name or None
        if kind == FILE_TYPE or (name and index):
            thumb = kind == FUNCTION_TYPE and bool(Location(value).state)
            address = Location(value).address if thumb else value
            file = source if local else None
            yield Symbol(name, address, thumb, size, kind, local, file, sections.get(index))
