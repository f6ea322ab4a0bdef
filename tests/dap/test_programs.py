"""Whole programs against QEMU, and their measurement by function."""

import pytest

from systemorph.sim.dap.machine import Machine, Stop
from systemorph.sim.dap.measure import measure
from systemorph.sim.dap.target import load_target
from systemorph.sw.toolchain.elf import read_elf
from tests.guests import BENCH_PROGRAMS, EXAMPLES, build_c, build_program, run_qemu

QUICK = {(name, False) for name in [*EXAMPLES, "xxhash", "qsort"]}
QUICK |= {(name, True) for name in ("adpcm", "fft", "sort", "jsmn")}


@pytest.mark.parametrize(
    ("name", "thumb"),
    [
        pytest.param(name, thumb, marks=() if (name, thumb) in QUICK else pytest.mark.long)
        for name in EXAMPLES + BENCH_PROGRAMS
        for thumb in (False, True)
    ],
)
def test_output_equals_qemus(name, thumb):
    elf = build_program(name, thumb=thumb)
    machine = Machine(read_elf(elf), load_target("dap"))
    assert machine.run() is Stop.EXITED, machine.fault
    assert (machine.exit_code, machine.stdout) == run_qemu(elf)
    assert machine.exit_code == 0 and machine.stdout.startswith(name.encode())
    assert thumb or 3e6 <= machine.instructions <= (10e6 if name in EXAMPLES else 20e6)


MIXED = """
#include <stdio.h>
#define THUMB __attribute__((noipa, target("thumb")))
#define ARM __attribute__((noipa, target("arm")))
THUMB int leaf(int x) { return x + 1; }
ARM int tail(int x) { return leaf(x ^ 5); }
THUMB int choose(int x, int y)
{
    switch (x % 8u) {
    case 0: return y + 3; case 1: return y * 5; case 2: return y ^ 9;
    case 3: return y - 7; case 4: return y << 2; case 5: return y / 3;
    }
    return y;
}
int (*volatile pointer)(int) = leaf;
ARM int main(void)
{
    int sum = 0;
    for (int i = 0; i < 200; i++)
        sum = (choose(i, sum) + tail(i) + pointer(i)) & 0xffff;
    printf("%d\\n", sum);
    return 0;
}
"""


def test_measurement_sees_through_tail_calls_veneers_and_switch_helpers():
    elf = build_c(MIXED, "-Os", thumb=True)
    program, result = read_elf(elf), measure(elf, load_target("arm7tdmi"), None)
    at = program.symbol
    assert (result.exit_code, result.output) == run_qemu(elf)
    assert result.calls[at("tail"), at("__leaf_from_arm")] == 200
    assert result.calls[at("__leaf_from_arm"), at("leaf")] == 200
    assert result.calls[at("main"), at("leaf")] == 200
    assert result.calls[at("choose"), at("__gnu_thumb1_case_uqi")] == 150
    assert result.function_cycles[at("leaf")] == 400 * (1 + 3)
    assert sum(result.function_cycles.values()) == result.cycles

    stepped = Machine(program, load_target("arm7tdmi"), translate_after=None)
    cycles = dict.fromkeys(map(at, ("main", "choose", "tail", "__gnu_thumb1_case_uqi")), 0)
    while stepped.exit_code is None:
        function, before = program.function_at(stepped.pc), stepped.cycles
        stepped.run(instruction_limit=stepped.instructions + 1)
        if function and function.address in cycles:
            cycles[function.address] += stepped.cycles - before
    assert stepped.cycles == result.cycles
    assert cycles.items() <= result.function_cycles.items()


def test_measurement_stops_at_the_limit():
    result = measure(
        build_c("volatile int x; int main(void) { for (;;) x++; }"), load_target("dap"), 700_000
    )
    assert (result.cut_short, result.exit_code, result.cycles) == (True, None, 700_000)
