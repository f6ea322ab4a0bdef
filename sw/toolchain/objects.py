"""What only an ELF file's sections, raw symbols and headers hold."""

import struct
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path

from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile

from systemorph.sw.toolchain.symbols import FUNCTION_TYPE, OBJECT_TYPE, Symbol, read_symbols


def is_arm_object(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF" and ELFFile(file)["e_machine"] == "EM_ARM"


def symbols_in(path: Path) -> list[Symbol]:
    with path.open("rb") as file:
        return list(read_symbols(ELFFile(file)))


def function_symbols(object_file: Path) -> list[Symbol]:
    return [each for each in symbols_in(object_file) if each.type == FUNCTION_TYPE and each.section]


def find_variables(elf: Path, name: str) -> list[Symbol]:
    return [s for s in symbols_in(elf) if s.name == name and s.type == OBJECT_TYPE and s.section]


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
