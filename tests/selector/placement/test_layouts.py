"""Our linker script and our measure of free RAM, on layouts other than the usual one."""

import subprocess
from pathlib import Path

import pytest

from systemorph.cli.select.runner import ModelRunner
from systemorph.sim.dap.measure import measure
from systemorph.sim.dap.target import load_target
from systemorph.sw.errors import InputError
from systemorph.sw.selector.building.builder import Builder
from systemorph.sw.selector.building.source_project import SourceProject
from systemorph.sw.selector.measuring.measurement import Invocation
from systemorph.sw.selector.placement.room import find_room, room_at_home
from systemorph.sw.toolchain.board_link import unknown_code_sections
from systemorph.sw.toolchain.elf import read_elf
from systemorph.sw.toolchain.gcc import Mode
from tests.guests import build_assembly
from tests.selector.firmware import write_files

# Flash starts in the middle of a page, after a boot loader.
BOARD = """
version = 1
code = "flash"
data = "sram"
stack = "sram"
regions.flash = {start = 0x100400, size = "63K", bus_width = 32, read_only = true}
regions.sram = {start = 0x200000, size = "16K", bus_width = 32}
regions.tcm = {start = 0x300000, size = "4K", bus_width = 32}
"""
SECTIONS = """
#include <stdlib.h>
#include <string.h>
#define IN(name) __attribute__((section(name), used))
IN(".noinit") volatile char kept[64];
IN(".sbss") volatile char small[64];
IN(".persistent") volatile char mine[64] = {1};
IN(".table") const volatile char constant = 2;
IN("commands") const long long first = 3, second = 4;
IN("counters") int counter = 5;
IN(".ramfunc") __attribute__((noipa)) int next(int x) { return x + 1; }
extern const long long __start_commands[], __stop_commands[];
extern int __start_counters[] __attribute__((weak));
void *volatile block;
int main(void) {
    int sum = mine[0] + small[0] + constant + next(*__start_counters);
    for (const long long *each = __start_commands; each < __stop_commands; each++) sum += *each;
    for (int i = 0; i < 64; i++) kept[i] = small[i] = mine[i] = 1;
    memset(block = malloc(512), 0, 512);
    for (int i = 0; i < 64; i++) sum += kept[i] + small[i] + mine[i];
    return sum;
}
"""


@pytest.fixture
def target(project):
    write_files({"board.toml": BOARD})
    return load_target("board.toml")


def link(target, folder, source, *flags):
    write_files({"main.c": source})
    builder = Builder(SourceProject([Path("main.c")], flags, folder, target.board), folder)
    return builder.build_uniform(Mode.ARM, Mode.ARM).binary


def test_unknown_sections_get_room_of_their_own_and_nothing_lies_outside_the_board(
    target, tmp_path
):
    binary = link(target, tmp_path, SECTIONS, "-fPIC", "-Wl,--gc-sections,--build-id")
    assert measure(binary.elf, target).exit_code == 1 + 2 + 6 + 3 + 4 + 3 * 64
    assert unknown_code_sections(binary.link_map) == [".ramfunc"]
    # A flashing tool takes the program headers as they are.
    headers = subprocess.check_output(["arm-none-eabi-readelf", "-lW", binary.elf], text=True)
    loads = [line.split() for line in headers.splitlines() if line.split()[:1] == ["LOAD"]]
    assert min(int(fields[3], 16) for fields in loads) == 0x100400


def test_a_section_that_our_start_up_code_cannot_serve_is_refused_by_name(target, tmp_path):
    source = "__thread int n = 1; void __aeabi_read_tp(void) {} int main(void) { return n; }"
    with pytest.raises(InputError, match=r"the section \.tdata needs .* -T"):
        link(target, tmp_path, source)


def bare(start_up="", main="", stack="0x204000", *flags):
    """64 bytes of variables lie at the start of `sram`."""
    source = f"""
        .macro fill from, to, value
            ldr r0, =\\from; ldr r1, =\\to; ldr r2, =\\value
        1:  str r2, [r0], #4; cmp r0, r1; blo 1b
        .endm
        ldr sp, ={stack}; {start_up}; bl main; exit
        .global main; .type main, %function
        main: sub sp, #400; push {{r0}}; add sp, #404; {main}; bx lr
        .bss; .space 64
    """
    return build_assembly(source, "-Wl,-Ttext=0x100400,-Tbss=0x200000", *flags)


WIPE = "fill 0x200000, 0x204000, 0"
MARGIN = 256 + 404 // 4
FREE = 0x4000 - 64 - 404 - MARGIN


@pytest.mark.parametrize(
    ("program", "free"),
    [
        ({}, FREE),
        ({"start_up": WIPE}, FREE),
        ({"start_up": "fill 0x202000, 0x204000, 0xdeadbeef"}, FREE),
        # A heap of zeros, which the wipe would hide; and one with a block that is never written.
        ({"start_up": WIPE, "main": "fill 0x200040, 0x201040, 0"}, FREE - 0x1000),
        ({"main": "fill 0x200040, 0x200044, 1; fill 0x20303c, 0x203040, 1"}, FREE - 0x3000),
        # It needs the wipe, and faults without.
        ({"start_up": WIPE, "main": "ldr r0, =0x201000; ldr r1, [r0]; ldr r1, [r0, r1]"}, FREE),
        # Code would grow into a buffer at a fixed address, though more is free above that.
        ({"main": "fill 0x200800, 0x200804, 1"}, 0x800 - 64 - MARGIN),
        ({"stack": "0x202000"}, FREE - 0x2000),
        ({"stack": "0x301000"}, 0x4000 - 64),
    ],
)
def test_free_ram_is_what_code_can_grow_into(target, program, free):
    elf = bare(**program)
    use = ModelRunner(target, 100_000).ram_use(elf, target.board, Invocation())
    rooms = find_room(target.board, read_elf(elf), [use])
    in_tcm = program.get("stack") == "0x301000"
    assert rooms["sram"].free_bytes == free
    assert rooms["tcm"].free_bytes == 0x1000 - (404 + MARGIN) * in_tcm
    assert rooms["tcm" if in_tcm else "sram"].stack_bytes == 404


def test_flash_has_room_up_to_a_page_of_settings_at_its_end(target):
    source = 'exit; .section .settings, "a"; .word 1'
    program = read_elf(
        build_assembly(source, "-Wl,-Ttext=0x100400,--section-start=.settings=0x10fc00")
    )
    flash = target.board.region("flash")
    assert room_at_home(flash, flash.end, program) == 0x10FC00 - 0x100400 - 16
