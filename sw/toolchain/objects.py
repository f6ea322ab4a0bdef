"""Facts that only an ELF file's sections and raw symbols hold."""

from dataclasses import dataclass
from pathlib import Path

from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection


@dataclass(frozen=True, slots=True)
class FunctionSymbol:
    name: str
    thumb: bool
    place: tuple[int, int]
    """Section and offset. Aliases share one."""


def function_symbols(object_file: Path) -> list[FunctionSymbol]:
    """The functions that an object file defines."""
    with object_file.open("rb") as file:
        return [
            FunctionSymbol(
                symbol.name, bool(symbol["st_value"] & 1), (symbol["st_shndx"], symbol["st_value"])
            )
            for table in ELFFile(file).iter_sections()
            if isinstance(table, SymbolTableSection)
            for symbol in table.iter_symbols()
            if symbol["st_info"]["type"] == "STT_FUNC" and symbol["st_shndx"] != "SHN_UNDEF"
        ]


def code_bytes(elf: Path) -> int:
    """The size of all executable sections: functions, literal pools, veneers and libraries."""
    with elf.open("rb") as file:
        return sum(
            section["sh_size"]
            for section in ELFFile(file).iter_sections()
            if section["sh_flags"] & SH_FLAGS.SHF_EXECINSTR
        )
