"""Loads of device registers that stay in translated code."""

from dataclasses import replace

import pytest

from systemorph.sim.dap.machine import Machine, Stop
from systemorph.sim.dap.target import load_target
from systemorph.sw.toolchain.elf import read_elf
from tests.dap.bare import interpreted
from tests.guests import build_assembly

GBA = load_target("gba")
TARGETS = {"waits": GBA, "caches": replace(GBA, bus_cycles=False, caches=True)}
LOOPS = {
    "a counter": "ldrh r1, [r0, #6]",
    "two registers": "ldrh r1, [r0, #6]; ldrb r2, [r0, #4]; add r1, r1, r2, lsl #8",
    "one register twice": "ldrh r1, [r0, #6]; ldrh r2, [r0, #6]; add r1, r1, r2, lsl #8",
    "what was written": "ldrsb r1, [r0, #9]; tst r4, #0x7f; streq r5, [r0, #8]",
    "a register or RAM": "tst r4, #2; addeq r2, r0, #6; movne r2, #0x3000000; ldrh r1, [r2]",
    "two widths of one register": "ldrh r1, [r0, #6]; ldrsb r2, [r0, #6]; add r1, r1, r2, lsl #8",
    "unaligned": "ldrh r1, [r0, #7]",
}
STILL_INTERPRETED = ("two widths of one register", "unaligned")


@pytest.mark.parametrize(
    ("loop", "target"), [*((loop, "waits") for loop in LOOPS), ("a register or RAM", "caches")]
)
def test_polling_reads_and_counts_what_the_interpreter_does(loop, target):
    code = f"mov r0, #0x4000000\n 1: {LOOPS[loop]}\n add r5, r1, r5, ror #7; add r4, #1; b 1b"
    program = read_elf(build_assembly(code, "-Wl,-Ttext=0x8000000,-N"))
    slow, fast = (Machine(program, TARGETS[target], translate_after=n) for n in (None, 1))
    for limit in 2000, 2001, 2517, 4000, 4002:
        assert slow.run(instruction_limit=limit) is fast.run(instruction_limit=limit) is Stop.LIMIT
        assert (slow.cycles, slow.registers) == (fast.cycles, fast.registers)
    with interpreted(fast) as locations:
        fast.run(fast.cycles + 20_000)
    assert (len(locations) < 100) == (loop not in STILL_INTERPRETED)
