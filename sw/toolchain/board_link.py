"""The linker script with which a program runs on a board."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from systemorph.sw.toolchain.board import GRANULE, Board

COPY_CYCLES_PER_BYTE = 2
"""About what start-up pays to copy code into RAM."""

LINK_FILES = ("link.ld", "startup.s")
SIGNATURE = "Made by systemorph select."
"""In the first line of both."""

_TAKEN_SECTIONS = ("text", "data", "bss", "rodata", "reset", "init", "fini")
_MEMBER = re.compile(r"([\w.+-]+\.a)\(([\w.+-]+)\)", re.ASCII)
_VARIABLES = re.compile(r"\.(data|bss)(\.[\w.]+)?", re.ASCII)


@dataclass(frozen=True)
class LinkLayout:
    """What lies away from the board's default regions. Each maps a name to a region."""

    members: Mapping[str, str] = field(default_factory=dict)
    """Code from archives, such as `libgcc.a(_udivsi3.o)`."""
    variables: Mapping[str, str] = field(default_factory=dict)
    """Input sections, such as `.bss.samples`."""


def is_movable_member(origin: str) -> bool:
    return bool(_MEMBER.fullmatch(origin))


def is_movable_data(section: str) -> bool:
    return bool(_VARIABLES.fullmatch(section))


def section_of(region: str) -> str:
    """The input section whose code runs from a region, as GBA toolchains name it."""
    return f".{region}_code" if region in _TAKEN_SECTIONS else f".{region}"


def linker_script(board: Board, layout: LinkLayout) -> str:
    """Each RAM holds code, then data, then zeros. The heap follows the board's `data` region's.

    ld gives a section to the first pattern that matches, so the general ones come last.
    """
    home = f"{board.code}_memory"
    memory = "".join(
        f"    {region.name}_memory : ORIGIN = {region.start:#x}, LENGTH = {region.size:#x}\n"
        for region in board.regions
    )
    ram_code = "".join(
        _copied(f"code_{name}", name, home, _code_patterns(name, layout))
        for name in ram_names(board)
        if name != board.code
    )
    moved_data = "".join(
        _copied(f"data_{name}", name, home, _data_patterns(name, ".data", layout))
        + _zeroed(f"bss_{name}", name, _data_patterns(name, ".bss", layout))
        for name in ram_names(board)
        if name != board.data
    )
    general_data = "        *(.data .data.* .tm_clone_table)\n"
    general_bss = "        *(.bss .bss.* COMMON)\n"
    return f"""/* {SIGNATURE} Link it with startup.s. */
ENTRY(__reset)
MEMORY {{
{memory}}}
SECTIONS {{
    .reset : {{ KEEP(*(.reset)) }} > {home}
{ram_code}    .text : {{
        KEEP(*(SORT_NONE(.init)))
        *(.text .text.* .glue_7 .glue_7t .v4_bx)
        KEEP(*(SORT_NONE(.fini)))
    }} > {home}
    .rodata ALIGN({GRANULE}) : {{
        *(.rodata .rodata.* .ARM.extab*)
        KEEP(*(.eh_frame))
    }} > {home}
    .ARM.exidx : {{ __exidx_start = .; *(.ARM.exidx*) __exidx_end = .; }} > {home}
    .constructors : ALIGN(4) {{
        __preinit_array_start = .; KEEP(*(.preinit_array)) __preinit_array_end = .;
        __init_array_start = .;
        KEEP(*(SORT_BY_INIT_PRIORITY(.init_array.*))) KEEP(*(.init_array))
        __init_array_end = .;
        __fini_array_start = .;
        KEEP(*(SORT_BY_INIT_PRIORITY(.fini_array.*))) KEEP(*(.fini_array))
        __fini_array_end = .;
    }} > {home}
{moved_data}{_copied(f"data_{board.data}", board.data, home, general_data)}\
{_zeroed(f"bss_{board.data}", board.data, general_bss)}\
    end = ALIGN(__bss_{board.data}_end, 8);
    _end = end;
    __stack = {board.initial_sp:#x};
    __end__ = end;
    /* startup.s clears every region, which leaves nothing for newlib's crt0 to clear. */
    __bss_start__ = end;
    __bss_end__ = end;
}}
"""


def ram_names(board: Board) -> list[str]:
    return [region.name for region in board.regions if not region.read_only]


def _code_patterns(region: str, layout: LinkLayout) -> str:
    members = (_MEMBER.fullmatch(name) for name, place in layout.members.items() if place == region)
    section = section_of(region)
    return f"        *({section} {section}.*)\n" + "".join(
        f"        */{member[1]}:{member[2]}(.text .text.*)\n" for member in members if member
    )


def _data_patterns(region: str, kind: str, layout: LinkLayout) -> str:
    return "".join(
        f"        *({section})\n"
        for section, place in layout.variables.items()
        if place == region and section.startswith(kind)
    )


def _copied(part: str, region: str, home: str, patterns: str) -> str:
    # Without `AT`, ld loads a section where it runs.
    image = "" if home == f"{region}_memory" else f" AT> {home}"
    return (
        f"    .{part} : ALIGN(4) {{\n{patterns}        . = ALIGN(4);\n"
        f"    }} > {region}_memory{image}\n"
        f"    __{part}_image = LOADADDR(.{part});\n{_bounds(part)}"
    )


def _zeroed(part: str, region: str, patterns: str) -> str:
    return (
        f"    .{part} (NOLOAD) : ALIGN(4) {{\n{patterns}        . = ALIGN(4);\n"
        f"    }} > {region}_memory\n{_bounds(part)}"
    )


def _bounds(part: str) -> str:
    return (
        f"    __{part}_start = ADDR(.{part});\n"
        f"    __{part}_end = ADDR(.{part}) + SIZEOF(.{part});\n"
    )
