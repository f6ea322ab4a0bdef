"""Reading a linked ARM or RISC-V ELF file: what to load, and which function is where."""

import io
import re
import stat
import struct
from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from itertools import groupby, islice
from operator import itemgetter
from pathlib import Path
from typing import Any

from elftools.common.exceptions import ELFError
from elftools.elf.constants import P_FLAGS, SH_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import AttributesSection

from systemorph.sw.errors import InputError
from systemorph.sw.isa.armv4t import ARMV4T
from systemorph.sw.isa.armv5te import ARMV5TE
from systemorph.sw.isa.instruction_set import InstructionSet
from systemorph.sw.isa.location import Location
from systemorph.sw.isa.riscv.rv32 import RV32
from systemorph.sw.toolchain.symbols import FILE_TYPE, FUNCTION_TYPE, NO_TYPE, Symbol, read_symbols

MAX_LOAD_BYTES = 256 << 20
VENEER_SUFFIXES = "_from_arm", "_from_thumb", "_veneer"
BUILD_ADVICE = "build it with arm-none-eabi-gcc -mcpu=arm7tdmi --specs=rdimon.specs"
RISCV_SEMIHOSTING = "--oslib=semihost --crt0=semihost"
RISCV_BUILD_ADVICE = (
    "build it with riscv64-unknown-elf-gcc -march=rv32im -mabi=ilp32 --specs=picolibc.specs "
    + RISCV_SEMIHOSTING
)


class Content(StrEnum):
    ARM = "arm"
    THUMB = "thumb"
    RISCV = "riscv"
    DATA = "data"


_MAPPING_SYMBOLS = {"$a": Content.ARM, "$t": Content.THUMB, "$x": Content.RISCV, "$d": Content.DATA}

# Values of Tag_CPU_arch that an ARMv5TE core cannot run.
_LATER_ARCHITECTURES = {
    6: "ARMv6",
    7: "ARMv6KZ",
    8: "ARMv6T2",
    9: "ARMv6K",
    10: "ARMv7",
    11: "ARMv6-M",
    12: "ARMv6S-M",
    13: "ARMv7E-M",
    14: "ARMv8-A",
    15: "ARMv8-R",
    16: "ARMv8-M Baseline",
    17: "ARMv8-M Mainline",
    21: "ARMv8.1-M",
}
_LAST_ARMV4, _LAST_SUPPORTED_ARCHITECTURE = 2, 5
_RISCV_FLOAT_ABI = 0x6  # of `e_flags`
# With the parts and the hints that later assemblers name by themselves.
_RISCV_EXTENSIONS = {*"iemac", "zicsr", "zifencei", "zicntr", "zmmul", "zaamo", "zalrsc", "zca"}
_RISCV_EXTENSIONS |= {"zihintpause", "zihintntl"}
_MACHINE_NAMES = {"EM_X86_64": "x86-64", "EM_386": "x86"}


@dataclass(frozen=True, slots=True)
class Segment:
    """`size` bytes at `address`: `data`, then zeros. Start-up code copies from `load_address`."""

    address: int
    data: bytes
    size: int
    load_address: int
    writable: bool
    executable: bool

    @property
    def end(self) -> int:
        return self.address + self.size


@dataclass(frozen=True, slots=True)
class Function:
    """A range of code that overlaps no other. `source` is the file name of a local symbol."""

    name: str
    address: int
    size: int
    thumb: bool
    source: str | None = None
    aliases: tuple[str, ...] = ()

    @property
    def end(self) -> int:
        return self.address + self.size

    @property
    def is_veneer(self) -> bool:
        """Whether the linker made it, to change state or to reach far."""
        return self.name.startswith("__") and self.name.endswith(VENEER_SUFFIXES)


@dataclass(frozen=True)
class Program:
    """A linked program. Bit 0 of `entry` is set if it starts in Thumb state."""

    path: Path
    entry: int
    segments: tuple[Segment, ...]
    functions: tuple[Function, ...]
    symbols: Mapping[str, int]
    contents: tuple[tuple[int, Content], ...]
    isa: InstructionSet = ARMV4T
    architecture: int = 0
    """Tag_CPU_arch: 2 is ARMv4T, and 4 is ARMv5TE."""
    extensions: frozenset[str] = frozenset()
    """Those of RISC-V that it was built for, in lower case."""

    def read(self, address: int, size: int) -> bytes | None:
        for segment in self.segments:
            if 0 <= (offset := address - segment.address) <= len(segment.data) - size:
                return segment.data[offset : offset + size]
        return None

    def is_constant(self, start: int, end: int) -> bool:
        return any(not s.writable and s.address <= start and end <= s.end for s in self.segments)

    def locate(self, address: int, state: int = 0) -> Location:
        """`state` holds where the file does not say."""
        content = self.content_at(address)
        return Location.at(address, content is Content.THUMB if content else state)

    def function_at(self, address: int) -> Function | None:
        index = bisect_right(self.functions, address, key=lambda function: function.address)
        if index and address < self.functions[index - 1].end:
            return self.functions[index - 1]
        return None

    def symbol(self, name: str) -> int | None:
        """The address of a symbol, without the Thumb bit. A global hides a local."""
        return self.symbols.get(name)

    def content_at(self, address: int) -> Content | None:
        """What the assembler put at an address, if the file still has its mapping symbols."""
        for segment in self.segments:
            if 0 <= address - segment.address < segment.size:
                return _content_at(self.contents, address)
        return None


def read_elf(path: Path) -> Program:
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise InputError(f"{path} is not a file")
        with path.open("rb") as file:
            magic = file.read(4)
            if not magic:
                raise InputError(f"{path} is empty")
            if magic != b"\x7fELF":
                raise InputError(f"{path} is not an ELF file; {BUILD_ADVICE}")
            length = file.seek(0, io.SEEK_END)
            return _read_program(path, ELFFile(file), length)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except (ELFError, struct.error, ValueError, KeyError, OverflowError, TypeError, AssertionError):
        raise _damaged(path) from None


def _damaged(path: Path) -> InputError:
    return InputError(f"{path} is a truncated or damaged ELF file")


def _read_program(path: Path, elf: ELFFile, length: int) -> Program:
    _check_header(path, elf)
    if elf["e_shoff"] + elf["e_shnum"] * elf["e_shentsize"] > length:
        raise _damaged(path)
    if any(
        section["sh_type"] != "SHT_NOBITS" and section["sh_offset"] + section["sh_size"] > length
        for section in elf.iter_sections()
    ):
        raise _damaged(path)
    if elf["e_machine"] == "EM_RISCV":
        _check_linking(path, elf, RISCV_BUILD_ADVICE)
        isa, architecture, extensions = RV32, 0, _check_extensions(path, elf)
    else:
        _check_linking(path, elf, BUILD_ADVICE)
        architecture, extensions = _check_architecture(path, elf), frozenset()
        isa = ARMV5TE if architecture > _LAST_ARMV4 else ARMV4T
    segments = _read_segments(path, elf)
    if not any(0 <= elf["e_entry"] - segment.address < len(segment.data) for segment in segments):
        raise InputError(f"{path} has no code at its entry point, {elf['e_entry']:#x}")

    symbols = [symbol for symbol in read_symbols(elf) if symbol.type != FILE_TYPE]
    contents = tuple(
        sorted(
            (symbol.address, _MAPPING_SYMBOLS[symbol.name[:2]])
            for symbol in symbols
            if symbol.name[:2] in _MAPPING_SYMBOLS and _section_end(symbol, SH_FLAGS.SHF_ALLOC)
        )
    )
    named = [symbol for symbol in symbols if not symbol.name.startswith("$")]
    return Program(
        path=path,
        entry=elf["e_entry"],
        segments=segments,
        functions=_resolve_functions(named, contents),
        symbols={symbol.name: symbol.address for symbol in named},
        contents=contents,
        isa=isa,
        extensions=extensions,
        architecture=architecture,
    )


def _check_header(path: Path, elf: ELFFile) -> None:
    if elf["e_machine"] == "EM_RISCV" and elf.elfclass != 32:
        raise InputError(f"{path} is for 64-bit RISC-V, not RV32; {RISCV_BUILD_ADVICE}")
    if elf["e_machine"] not in ("EM_ARM", "EM_RISCV") or elf.elfclass != 32:
        machine = _MACHINE_NAMES.get(elf["e_machine"], elf.get_machine_arch())
        raise InputError(f"{path} is for {machine}, not 32-bit ARM or RISC-V; {BUILD_ADVICE}")
    if not elf.little_endian:
        raise InputError(f"{path} is big-endian; build it with -mlittle-endian")


def _check_linking(path: Path, elf: ELFFile, advice: str) -> None:
    if elf["e_type"] == "ET_REL":
        raise InputError(f"{path} is an object file, not a linked program; {advice}")
    if elf.get_section_by_name(".note.ABI-tag") is not None:
        raise InputError(f"{path} needs an operating system such as Linux; {advice}")
    if elf["e_type"] != "ET_EXEC" or list(elf.iter_segments("PT_INTERP")):
        raise InputError(f"{path} is not a statically linked program; {advice}")


def _attribute(elf: ELFFile, vendor: str, tag: str) -> Any:
    """Reads no further than the tag, since pyelftools fails on one that is newer than itself."""
    # It also yields a damaged entry of length 0 for ever.
    values = (
        attribute.value
        for section in elf.iter_sections()
        if isinstance(section, AttributesSection)
        for subsection in islice(section.iter_subsections(), 4)
        if subsection["vendor_name"] == vendor
        for scope in islice(subsection.iter_subsubsections(), 4)
        for attribute in scope.iter_attributes()
        if attribute.tag == tag
    )
    return next(values, None)


def _check_extensions(path: Path, elf: ELFFile) -> frozenset[str]:
    named = (_attribute(elf, "riscv", "TAG_ARCH") or "").removeprefix("rv32")
    extensions = [re.sub(r"\d+p\d+$", "", each) for each in named.split("_") if each]
    others = [each.capitalize() for each in extensions if each not in _RISCV_EXTENSIONS]
    if others or elf["e_flags"] & _RISCV_FLOAT_ABI:
        raise InputError(
            f"{path} needs {', '.join(others) or 'floating point'}, but the processor is RV32IMAC; "
            "build it, and every library in it, with -march=rv32imac -mabi=ilp32"
        )
    return frozenset(extensions)


def _check_architecture(path: Path, elf: ELFFile) -> int:
    architecture: int = _attribute(elf, "aeabi", "TAG_CPU_ARCH") or 0
    if architecture > _LAST_SUPPORTED_ARCHITECTURE:
        name = _LATER_ARCHITECTURES.get(architecture, "a later ARM architecture")
        if _attribute(elf, "aeabi", "TAG_CPU_ARCH_PROFILE") == ord("M"):
            name += " (Cortex-M)"
        raise InputError(
            f"{path} holds code for {name}, but the processor is ARMv4T or ARMv5TE; "
            "build it, and every library in it, with -mcpu=arm7tdmi or -mcpu=arm946e-s"
        )
    return architecture


def _read_segments(path: Path, elf: ELFFile) -> tuple[Segment, ...]:
    headers = [header for header in elf.iter_segments("PT_LOAD") if header["p_memsz"]]
    total = sum(header["p_memsz"] for header in headers)
    if total > MAX_LOAD_BYTES:
        raise InputError(
            f"{path} asks for {total >> 20} MB of memory; the limit is {MAX_LOAD_BYTES >> 20} MB"
        )
    sections = [each for each in elf.iter_sections() if each["sh_flags"] & SH_FLAGS.SHF_ALLOC]
    segments = []
    for header in headers:
        size = header["p_memsz"]
        if header["p_filesz"] > size or max(header["p_vaddr"], header["p_paddr"]) + size > 1 << 32:
            raise _damaged(path)
        data = header.data()
        if len(data) != header["p_filesz"]:
            raise _damaged(path)
        # ld fills the first page with the file's own headers, which a flashed image leaves out.
        offsets = [each["sh_addr"] - header["p_vaddr"] for each in sections if each["sh_size"]]
        is_filled = sections and header["p_offset"] == 0 and data
        skipped = min([size, *(each for each in offsets if each >= 0)]) if is_filled else 0
        if skipped == size:
            continue
        segments.append(
            Segment(
                address=header["p_vaddr"] + skipped,
                data=data[skipped:],
                size=size - skipped,
                load_address=header["p_paddr"] + skipped,
                writable=bool(header["p_flags"] & P_FLAGS.PF_W),
                executable=bool(header["p_flags"] & P_FLAGS.PF_X),
            )
        )
    return tuple(sorted(segments, key=lambda segment: segment.address))


def _section_end(symbol: Symbol, flag: int) -> int:
    """0 unless the symbol's section has the flag."""
    section = symbol.section
    return section["sh_addr"] + section["sh_size"] if section and section["sh_flags"] & flag else 0


def _content_at(contents: tuple[tuple[int, Content], ...], address: int) -> Content | None:
    index = bisect_right(contents, address, key=itemgetter(0))
    return contents[index - 1][1] if index else None


def _resolve_functions(
    symbols: list[Symbol], contents: tuple[tuple[int, Content], ...]
) -> tuple[Function, ...]:
    """libgcc's routines share tails, have several names or no size; count each byte once."""
    candidates = sorted(
        (
            symbol
            for symbol in symbols
            if symbol.address < _section_end(symbol, SH_FLAGS.SHF_EXECINSTR)
            and (symbol.type == FUNCTION_TYPE or _is_code_label(symbol, contents))
        ),
        key=lambda symbol: (symbol.address, *_name_preference(symbol)),
    )
    entries: list[tuple[list[Symbol], int]] = []
    covered = 0
    for address, group in groupby(candidates, key=lambda symbol: symbol.address):
        names = list(group)
        if names[0].type == NO_TYPE and address < covered:
            continue
        size = max(symbol.size for symbol in names)
        covered = max(covered, address + size)
        entries.append((names, covered if size else _section_end(names[0], SH_FLAGS.SHF_EXECINSTR)))

    functions = []
    for index, ((first, *others), end) in enumerate(entries):
        if index + 1 < len(entries):
            end = min(end, entries[index + 1][0][0].address)
        thumb = first.thumb or (
            first.type == NO_TYPE and _content_at(contents, first.address) is Content.THUMB
        )
        aliases = tuple(symbol.name for symbol in others)
        functions.append(
            Function(first.name, first.address, end - first.address, thumb, first.source, aliases)
        )
    return tuple(functions)


def _is_code_label(symbol: Symbol, contents: tuple[tuple[int, Content], ...]) -> bool:
    """An assembly entry point that lacks `.type name, %function`."""
    is_code = _content_at(contents, symbol.address) not in (None, Content.DATA)
    return symbol.type == NO_TYPE and not symbol.local and is_code


def _name_preference(symbol: Symbol) -> tuple[bool, bool, bool, str]:
    """Among aliases, prefer the name that compiled code calls."""
    is_helper = symbol.name.startswith("__aeabi_")
    return symbol.type != FUNCTION_TYPE, not is_helper, symbol.size == 0, symbol.name
