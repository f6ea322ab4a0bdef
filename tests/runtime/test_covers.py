"""Whole programs from images on the deep array: all hot code runs there, and stays right."""

import random
from dataclasses import replace

import pytest

from systemorph.rtl.dna_fabric.geometry import DEEP
from systemorph.sim.runtime.cosimulate import cosimulate
from systemorph.sim.runtime.settings import Settings
from systemorph.sim.runtime.training import train
from systemorph.sw.optimiser.images.file import decode, encode
from tests.guests import build_assembly, build_c, build_riscv_assembly
from tests.runtime import test_interrupts, test_riscv
from tests.runtime.test_hazards import NOISE

# `work` is called with other numbers when the program has an argument.
MAIN = """
    volatile unsigned sink;
    int main(int argc, char **argv) {
        unsigned seed = argc * 2654435761u;
        for (int call = 0; call < CALLS; call++) sink += work(seed = seed * 1664525 + 1013904223);
        return 0;
    }
"""
WORK = "__attribute__((noipa)) unsigned work(unsigned x)"
_chance = random.Random(0)
KINDS = {
    "a chain of ifs": (
        300,
        "unsigned state[32];"
        + WORK
        + "{"
        + "".join(
            f"if (state[{_chance.randrange(32)}] % 8 == (x >> {n % 29} & 7))"
            f" state[{_chance.randrange(32)}] += x >> {n % 13};"
            for n in range(120)
        )
        + "return state[0]; }",
    ),
    "recursion": (
        300,
        """__attribute__((noipa)) unsigned walk(unsigned x, int depth) {
            if (depth == 0) return x * 3;
            unsigned left = walk(x ^ x >> 7, depth - 1);
            return x & 4 ? left + walk(x * 5 + left, depth - 1) : left ^ depth;
        }"""
        + WORK
        + "{ return walk(x, 6); }",
    ),
    "a jump table": (
        1500,
        WORK
        + "{ unsigned a = x, b = 1; for (int step = 0; step < 7; step++, x >>= 4) switch (x & 15) {"
        + "".join(f"case {n}: a += b * {2 * n + 3}; b ^= a >> {n + 1}; break;" for n in range(16))
        + "} return a ^ b; }",
    ),
    "division": (1500, WORK + "{ return x / (x % 251 + 1) + (int)x % -(int)(x >> 20 | 1); }"),
    "64 bits": (
        800,
        WORK
        + """{ unsigned long long wide = (unsigned long long)x * x << (x & 15);
            return wide / (x | 1) + (wide >> (x >> 26)); }""",
    ),
    "soft float": (
        600,
        WORK
        + "{ float f = x >> 8; double d = x; return (f * 0.3f + 7) / (f + 1) + d * d * 1e-12; }",
    ),
}


def from_an_image(settings, **other_input):
    image, trial, _ = train(replace(settings, geometry=DEEP))
    assert trial.mismatch is None
    run = replace(settings, geometry=DEEP, image=decode(encode(image)), **other_input)
    comparison = cosimulate(run) if other_input else trial
    assert comparison.mismatch is None
    return comparison


def share(comparison):
    return comparison.accelerated.ledger.dna_instructions / comparison.accelerated.instructions


@pytest.mark.parametrize(
    ("kind", "thumb"),
    [
        pytest.param(
            kind, thumb, marks=() if (kind, thumb) == ("division", True) else pytest.mark.long
        )
        for kind in KINDS
        for thumb in (False, True)
    ],
)
def test_every_kind_of_hot_code_stays_on_the_array(kind, thumb):
    calls, source = KINDS[kind]
    elf = build_c(source + MAIN, f"-DCALLS={calls}", thumb=thumb)
    comparison = from_an_image(Settings(elf=elf), arguments=("other",))
    assert share(comparison) > 0.9
    assert comparison.speedup > 1.25


def test_a_pointer_past_an_exit_or_a_jump_to_an_odd_place_costs_no_replay():
    """The list ends in null. `bx` ignores bit 1 of an ARM address, and `mov pc` both low bits."""
    elf = build_assembly(f"""
            ldr r6, =2000
        again:
            ldr r0, =first
        1:  ldr r1, [r0, #4]; str r6, [r0, #8]; add r5, r1; ldr r0, [r0]; cmp r0, #0; bne 1b
            and r1, r6, #12; adr r2, 2f; add r2, r2, r1, lsl #1; and r3, r6, #2; add r2, r3; bx r2
        2:  .rept 4
            eor r5, r5, r5, ror #7; b 3f
            .endr
        3:  and r1, r6, #15; adr r2, 4f; add pc, r2, r1
        4:  .rept 4
            add r5, r5, r5, lsr #3
            .endr
            subs r6, #1; bne again
            exit
        .ltorg
        .data
        first: .word second, 1, 0
        second: .word 0, 2, 0
        {NOISE}
    """)
    comparison = from_an_image(Settings(elf=elf))
    assert share(comparison) > 0.99
    assert sum(region.entries for region in comparison.accelerated.regions) < 5


@pytest.mark.parametrize("idling", ["", "and r0, r0, r0"])
def test_firmware_that_ends_in_an_empty_loop_is_mapped(idling):
    work = "ldr r2, =5000; 1: add r5, r5, r2; eor r6, r6, r5; subs r2, #1; bne 1b"
    elf = build_assembly(f"{work}; 2: {idling}; b 2b; .ltorg")
    image, trial = train(Settings(elf=elf, max_cycles=60_000))[:2]
    assert image and trial.mismatch is None
    assert idling or trial.accelerated.ledger.dna_instructions <= 4 * 5000 + 1


def test_trials_teach_it_which_pointers_meet():
    elf = build_assembly(f"""
            ldr r0, =scratch; mov r1, r0; ldr r6, =3000
        1:  bl bump; eor r5, r5, r2, ror #3; subs r6, #1; mrs r7, cpsr; bne 1b
            exit
        bump:
            .rept 12
            mul r2, r5, r6; add r2, r2, r2, lsr #5; str r2, [r0]; ldr r3, [r1]; add r5, r3
            add r8, #1; add r9, #2; add r10, #3; add r11, #4; add r12, r8; eor r4, r9
            .endr
            bx lr
        .ltorg
        {NOISE}
    """)
    comparison = from_an_image(Settings(elf=elf, patch_all=True))
    assert sum(region.replays for region in comparison.accelerated.regions) < 5
    assert share(comparison) > 0.9


@pytest.mark.long
def test_interrupts_are_taken_between_contexts():
    comparison = from_an_image(replace(test_interrupts.settings(), caches=True))
    assert comparison.accelerated.interrupts.taken > 10
    assert share(comparison) > 0.5


@pytest.mark.long
@pytest.mark.parametrize("seed", range(3))
def test_riscv_contexts_share_one_renaming(seed):
    chance = random.Random(seed)
    code = "".join(test_riscv.random_nest(chance, number, 8, misaligned=0) for number in range(8))
    elf = build_riscv_assembly(f"{code} exit\n {test_riscv.DATA} results: .space 1024")
    assert share(from_an_image(Settings(elf=elf, patch_all=True), jitter=1)) > 0.8
