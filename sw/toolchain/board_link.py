"""The linker script with which a program runs on a board."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile

from systemorph.sw.toolchain.board import GRANULE, Board
from systemorph.sw.toolchain.link_map import LinkMap

COPY_CYCLES_PER_BYTE = 2
"""About what start-up pays to copy code into RAM."""

LINK_FILES = ("link.ld", "startup.s")
SIGNATURE = "Made by systemorph select."
"""In the first line of both."""
LINK_FLAGS = (f"-Wl,-z,max-page-size={GRANULE}",)
"""Or ld would fill out the first page, below the board's memory, with the ELF file's headers."""
SURVEY_FLAGS = ("-Wl,--unresolved-symbols=ignore-all,--no-gc-sections",)

_CODE, _WRITABLE = SH_FLAGS.SHF_EXECINSTR, SH_FLAGS.SHF_WRITE
_KINDS = _CODE | _WRITABLE
_TAKEN_SECTIONS = ("text", "data", "bss", "rodata", "reset", "init", "fini")
_MEMBER = re.compile(r"([\w.+-]+\.a)\(([\w.+-]+)\)", re.ASCII)
_VARIABLES = re.compile(r"\.(data|bss)(\.[\w.]+)?", re.ASCII)
_KNOWN_CODE = re.compile(r"\.(text(\..*)?|init|fini|i?plt|glue_7t?|v4_bx|.*\.__stub)")

# Our start-up code sets up no thread pointer, and runs only today's lists of constructors.
_REFUSED_SECTIONS = (".tdata", ".tbss", ".ctors", ".dtors")
_OWN_SCRIPT = "needs start-up code and a linker script of your own; name that with -T"
_CONSTRUCTORS = (
    "__preinit_array_start = .; KEEP(*(.preinit_array)) __preinit_array_end = .;",
    "__init_array_start = .;",
    "KEEP(*(SORT_BY_INIT_PRIORITY(.init_array.*))) KEEP(*(.init_array))",
    "__init_array_end = .;",
    "__fini_array_start = .;",
    "KEEP(*(SORT_BY_INIT_PRIORITY(.fini_array.*))) KEEP(*(.fini_array))",
    "__fini_array_end = .;",
)


class LinkerList(NamedTuple):
    flags: int
    alignment: int


@dataclass(frozen=True)
class LinkLayout:
    """What lies away from the board's default regions, by name, and what needs symbols."""

    members: Mapping[str, str] = field(default_factory=dict)
    """Code from archives, such as `libgcc.a(_udivsi3.o)`."""
    variables: Mapping[str, str] = field(default_factory=dict)
    """Input sections, such as `.bss.samples`."""
    lists: Mapping[str, LinkerList] = field(default_factory=dict)
    """From `read_lists`."""


def is_movable_member(origin: str) -> bool:
    return bool(_MEMBER.fullmatch(origin))


def is_movable_data(section: str) -> bool:
    return bool(_VARIABLES.fullmatch(section))


def section_of(region: str) -> str:
    """The input section whose code runs from a region, as GBA toolchains name it."""
    return f".{region}_code" if region in _TAKEN_SECTIONS else f".{region}"


def linker_script(board: Board, layout: LinkLayout) -> str:
    """Each RAM holds code, then zeros, then data. The heap follows the board's `data` region's.

    ld gives a section to the first pattern that matches, so the general ones come last. Those that
    go by a section's flags leave ld none to place itself, which it would do on top of the heap.
    """
    home, data = board.code, board.data

    def lists(*kinds: int) -> list[str]:
        return [
            f". = ALIGN({each.alignment}); __start_{name} = .; KEEP(*({name})) __stop_{name} = .;"
            for name, each in layout.lists.items()
            if each.flags in kinds
        ]

    parts = [_Part("reset", home, ["KEEP(*(.reset))"])]
    parts += [
        _Part(f"code_{name}", name, _code_patterns(name, layout), is_copied=True)
        for name in ram_names(board)
        if name != home
    ]
    # Variables may be in a region's section too, and must not count as code.
    parts += [
        _Part(f"named_{name}", name, [_named_for(name)], is_copied=True)
        for name in ram_names(board)
        if name != home
    ]
    text = ["KEEP(*(SORT_NONE(.init)))", "*(.text .text.* .glue_7 .glue_7t .v4_bx .plt .iplt)"]
    text += ["KEEP(*(SORT_NONE(.fini)))", *lists(_CODE), _by_flags("SHF_EXECINSTR & !SHF_WRITE")]
    constants = ["*(.rodata .rodata.* .ARM.extab* .gcc_except_table*)", "KEEP(*(.eh_frame))"]
    constants += ["*(.eh_frame_hdr .note.gnu.build-id)"]  # ld's own sections show no flags
    constants += [*lists(0), _by_flags("!SHF_WRITE & !SHF_LINK_ORDER")]
    parts += [
        _Part("text", home, text),
        _Part("rodata", home, constants, address=f"ALIGN({GRANULE}) "),
        _Part("ARM.exidx", home, ["__exidx_start = .; *(.ARM.exidx*) __exidx_end = .;"]),
        _Part("constructors", home, _CONSTRUCTORS),
    ]
    for name in ram_names(board):
        if name != data:
            parts += _variables(name, *(_data_patterns(name, k, layout) for k in (".bss", ".data")))
    parts.append(_Part("noinit", data, ["*(.noinit .noinit.*)"], is_loaded=False))
    zeros = ["*(.bss .bss.* .sbss .sbss.* COMMON)"]
    values = ["*(.data .data.* .tm_clone_table .got.plt .igot.plt .got)"]
    values += [*lists(_WRITABLE, _KINDS), _by_flags("SHF_WRITE")]
    parts += _variables(data, zeros, values)

    memory = "".join(
        f"    {region.name}_memory : ORIGIN = {region.start:#x}, LENGTH = {region.size:#x}\n"
        for region in board.regions
    )
    refusals = "".join(
        f"    {name} 0 (NOLOAD) : {{ KEEP(*({name} {name}.*)) }}\n"
        f'    ASSERT(SIZEOF({name}) == 0, "the section {name} {_OWN_SCRIPT}")\n'
        for name in _REFUSED_SECTIONS
    )
    return f"""/* {SIGNATURE} Link it with startup.s. */
ENTRY(__reset)
MEMORY {{
{memory}}}
SECTIONS {{
{refusals}{"".join(part.text(home) for part in parts)}\
    end = ALIGN(__data_{data}_end, 8);
    _end = end;
    __stack = {board.initial_sp:#x};
    __end__ = end;
    /* startup.s clears every region, which leaves nothing for newlib's crt0 to clear. */
    __bss_start__ = end;
    __bss_end__ = end;
}}
"""


def has_lists(link_map: LinkMap) -> bool:
    return any(each.section.isidentifier() and each.section != "COMMON" for each in link_map.pieces)


def read_lists(survey: Path) -> dict[str, LinkerList]:
    """Sections with names like C's, which code may walk from `__start_NAME` to `__stop_NAME`.

    `survey` was linked with `SURVEY_FLAGS` and ld's own script, which keeps each of them apart.
    """
    with survey.open("rb") as file:
        return {
            each.name: LinkerList(each["sh_flags"] & _KINDS, max(each["sh_addralign"], 1))
            for each in ELFFile(file).iter_sections()
            if each.name.isidentifier() and each["sh_flags"] & SH_FLAGS.SHF_ALLOC
        }


def unknown_code_sections(link_map: LinkMap) -> list[str]:
    """Those that stay with the other code, though their names may ask for a special place."""
    names = {piece.section for piece in link_map.pieces if piece.output == ".text"}
    return sorted(name for name in names if not _KNOWN_CODE.fullmatch(name))


def ram_names(board: Board) -> list[str]:
    return [region.name for region in board.regions if not region.read_only]


def _code_patterns(region: str, layout: LinkLayout) -> list[str]:
    members = (_MEMBER.fullmatch(name) for name, place in layout.members.items() if place == region)
    moved = [f"*/{member[1]}:{member[2]}(.text .text.*)" for member in members if member]
    return [f"INPUT_SECTION_FLAGS (SHF_EXECINSTR) {_named_for(region)}", *moved]


def _named_for(region: str) -> str:
    section = section_of(region)
    return f"*({section} {section}.*)"


def _data_patterns(region: str, kind: str, layout: LinkLayout) -> list[str]:
    return [
        f"*({section})"
        for section, place in layout.variables.items()
        if place == region and section.startswith(kind)
    ]


def _by_flags(flags: str) -> str:
    return f"INPUT_SECTION_FLAGS (SHF_ALLOC & {flags}) *(*)"


@dataclass(frozen=True)
class _Part:
    """An output section."""

    name: str
    region: str
    patterns: Sequence[str]
    is_copied: bool = False
    is_loaded: bool = True
    address: str = ""

    def text(self, home: str) -> str:
        name, in_ram = self.name, self.is_copied or not self.is_loaded
        lines = [*self.patterns, *[". = ALIGN(4);"] * in_ram]
        body = "".join(f"        {line}\n" for line in lines)
        # Without `AT`, ld loads a section where it runs.
        image = f" AT> {home}_memory" if self.is_copied and self.region != home else ""
        symbols = {"image": f"LOADADDR(.{name})"} if self.is_copied else {}
        if in_ram:
            symbols |= {"start": f"ADDR(.{name})", "end": f"ADDR(.{name}) + SIZEOF(.{name})"}
        return (
            f"    .{name} {self.address}{'' if self.is_loaded else '(NOLOAD) '}: ALIGN(4) {{\n"
            f"{body}    }} > {self.region}_memory{image}\n"
        ) + "".join(f"    __{name}_{key} = {value};\n" for key, value in symbols.items())


def _variables(region: str, zeros: Sequence[str], values: Sequence[str]) -> list[_Part]:
    return [
        _Part(f"bss_{region}", region, zeros, is_loaded=False),
        _Part(f"data_{region}", region, values, is_copied=True),
    ]
