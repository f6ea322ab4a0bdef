"""Images on the RTL, on inputs that they were not made from."""

import subprocess
from dataclasses import replace

import pytest

from systemorph.rtl.dna_fabric.geometry import DEEP, FPGA, PAPER, SMALL
from systemorph.sim.harness.job import run_job
from systemorph.sim.runtime.accelerate import accelerate, make_machine
from systemorph.sim.runtime.cosimulate import build_system, compare
from systemorph.sim.runtime.covering import Covering
from systemorph.sim.runtime.settings import Settings
from systemorph.sim.runtime.stopwatch import Stopwatch
from systemorph.sw.hotpath.superblock import STYLES
from systemorph.sw.optimiser.images.file import decode, encode
from systemorph.sw.optimiser.records import Reason
from systemorph.sw.toolchain.elf import read_elf
from tests.guests import build_c
from tests.runtime.random_geometries import random_geometries, resident
from tests.runtime.random_programs import guest, other_input, training_input

PROGRAMS_IN_A_CASE = 100
# Each geometry, its cases, and as many programs in a guest as it has contexts for.
CAMPAIGN = [
    (DEEP, 34, 25),
    *((resident(geometry), 3, 12) for geometry in random_geometries(seed=0, count=4)[::2]),
    (FPGA, 6, 20),
    (PAPER, 2, 40),
    (SMALL, 2, 6),
]
CASES = {
    f"{geometry.name}-{case}": (geometry, programs)
    for geometry, cases, programs in CAMPAIGN
    for case in range(cases)
}


def runs_from_an_image(source, geometry, training, others, *flags, styles=STYLES):
    """Each is verified, and prints what QEMU does."""
    settings = Settings(
        elf=build_c(source, *flags),
        geometry=geometry,
        synthesis_latency=0,
        patch_all=True,
        threshold=16,
        ageing_period=256,
        quantum=256,
    )
    system = build_system(settings)
    training = replace(settings, stdin=training, makes_image=True)
    if geometry.resident:
        trained = Covering(system, training, Stopwatch(), styles)
    else:
        trained = run_job(system, accelerate, training)
    settings = replace(settings, image=decode(encode(trained.image)))
    for number, stdin in enumerate(others):
        settings = replace(settings, stdin=stdin, jitter=number)
        run = run_job(system, accelerate, settings)
        plain = make_machine(settings, trace_branches=False)
        assert compare(run, plain, settings).mismatch is None
        qemu = ["qemu-arm", "-cpu", "ti925t", settings.elf]
        assert plain.stdout == subprocess.check_output(qemu, input=stdin, timeout=120)
        yield run


def programs_verified_on_the_array(seed, programs, geometry, inputs):
    others = [other_input(10 * seed + number) for number in range(inputs)]
    source = guest(seed, programs, length=1 if geometry is SMALL else 1 + seed % 3)
    training = training_input(seed, 0x5B if geometry.resident and seed % 2 else 0x11)
    styles = [STYLES[seed // 2 % len(STYLES)]]
    runs = list(runs_from_an_image(source, geometry, training, others, styles=styles))
    regions = [region for run in runs for region in run.regions]
    program = read_elf(build_c(source))
    heads = {each.head for region in regions for each in region.contexts if each.iterations}
    names = [each.name for each in map(program.function_at, heads) if each]
    ran = {name.partition("_")[2] for name in names if name.startswith(("program_", "callee"))}
    return len(ran), sum(region.replays for region in regions)


@pytest.mark.parametrize("geometry", [FPGA, DEEP], ids=["fpga", "deep"])
def test_random_programs_keep_their_results_on_other_paths(geometry):
    ran, replays = programs_verified_on_the_array(3, 4, geometry, inputs=1)
    assert ran >= 3
    assert replays > 10


def test_the_campaign_is_5_000_programs():
    assert PROGRAMS_IN_A_CASE * len(CASES) == 5_000


@pytest.mark.long
@pytest.mark.parametrize("case", CASES)
def test_a_hundred_random_programs_keep_their_results_on_other_paths(case):
    geometry, programs = CASES[case]
    first_seed, missing = 100 * (1 + list(CASES).index(case)), PROGRAMS_IN_A_CASE
    for seed in range(first_seed, first_seed + 100):
        missing -= programs_verified_on_the_array(seed, programs, geometry, inputs=2)[0]
        if missing <= 0:
            break
    assert missing <= 0


GENERATED_CODE = r"""
    #include <unistd.h>
    /* The input is a loop's first instruction, and a table. The loop is
       1: INPUT; and r3, r0, #63; ldrb r3, [r2, r3]; add r0, r0, r3; subs r1, #1; bne 1b; bx lr */
    unsigned code[] = {0, 0xE200303F, 0xE7D23003, 0xE0800003, 0xE2511001, 0x1AFFFFF9, 0xE12FFF1E};
    unsigned char table[64] __attribute__((aligned(4096)));
    int main(void) {
        unsigned sum = 1, first;
        while (read(0, &first, 4) == 4) {
            for (int got = 0; got < 64;) got += read(0, table + got, 64 - got);
            code[0] = first;
            sum = ((unsigned (*)(unsigned, int, void *))code)(sum, 2000, table);
            if (table[0])
                for (int i = 0; i < 64; i++) table[i] += sum >> i % 8;
            sum = ((unsigned (*)(unsigned, int, void *))code)(sum, 2000, table);
        }
        write(1, &sum, 4);
        return 0;
    }
"""


@pytest.mark.long
def test_code_and_tables_that_come_from_the_input():
    add, subtract = (word.to_bytes(4, "little") for word in (0xE0800001, 0xE0400001))
    one, other = bytes(range(64)), bytes(range(200, 8, -3))
    inputs = [add + other + add + one, subtract + one, add + one + subtract + one]
    runs = runs_from_an_image(GENERATED_CODE, FPGA, add + one, inputs, "-Wl,-N")
    loops = [next(r for r in run.regions if r.function is None) for run in runs]
    assert "lookup" in loops[0].contexts[0].elements
    assert [loop.reason for loop in loops] == [Reason.RUNNING, Reason.CHANGED, Reason.CHANGED]
    assert [round(loop.instructions / 12_000) for loop in loops] == [4, 0, 2]
