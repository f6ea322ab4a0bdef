"""Stand-ins for peripherals, on the sample board of docs/boards.md."""

from pathlib import Path

import pytest

from systemorph.cli.select import select
from systemorph.sim.dap.measure import measure
from systemorph.sim.dap.target import load_target
from systemorph.sw.errors import GuestError
from tests.selector.firmware import write_files
from tests.toolchain.test_board import SAMPLE

DEVICES = """
[devices.block]
start = 0xFFFD_0000
size = 64
[devices.timer]
start = 0xFFFD_0004
counts_to = 2
[devices.keys]
start = 0xFFFD_0008
reads = [7, 5]
"""
SOURCE = """
#define REGISTER(address) (*(volatile unsigned *)(address))
static void send(unsigned digit) {
    while (!(REGISTER(0xFFFC0014) & 2));
    REGISTER(0xFFFC001C) = '0' + digit;
}
int main(void) {
    REGISTER(0xFFFD0000) = 9;
    for (int i = 0; i < 12; i++) send(REGISTER(0xFFFD0000 + i / 4 * 4));
    for (;;);
}
"""


def choose(board, source=SOURCE):
    write_files({"main.c": source, "board.toml": board})
    options = {"target": "board.toml", "library": "thumb", "out": Path("out")}
    return select([Path("main.c")], budget="100%", **options)


def test_registers_read_back_count_or_take_turns(project):
    run = measure(choose(SAMPLE + DEVICES).elf, load_target("board.toml"))
    assert (run.output, run.idles_in) == (b"9999" + b"0120" + b"7575", "main")


def test_a_peripheral_that_is_not_listed_is_a_fault_with_its_cure(project):
    with pytest.raises(GuestError, match=r"(?i)fffd0000.*list it under \[devices\]"):
        choose(SAMPLE)


def test_the_heap_may_lie_above_the_stack_and_ends_with_its_region(project):
    board = SAMPLE.replace('data = "sram"', 'data = "sdram"')
    board += '[regions.sdram]\nstart = 0x2000_0000\nsize = "1M"\nbus_width = 16\n'
    source = """
        #include <stdlib.h>
        void *volatile blocks[2];
        int main(void) {
            *(volatile int *)0xFFFD0000 = 1;
            return !!(blocks[0] = malloc(900000)) + 2 * !!(blocks[1] = malloc(900000));
        }
    """
    chosen = choose(board + DEVICES, source)
    assert measure(chosen.elf, load_target("board.toml")).exit_code == 1
    assert "not modelled" in chosen.selection.warnings[0]
