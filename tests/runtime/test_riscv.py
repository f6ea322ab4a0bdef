"""RISC-V loops on the array's RTL, with their registers renamed."""

import random
from dataclasses import replace
from pathlib import Path

import pytest

from systemorph import InputError, map_program, simulate, sweep
from systemorph.rtl.dna_fabric.geometry import FPGA, PAPER, SMALL
from systemorph.sim.runtime.cosimulate import cosimulate
from systemorph.sw.toolchain.elf import read_elf
from tests.guests import BENCH_PROGRAMS, EXAMPLES, build_assembly, build_riscv_assembly, source_of
from tests.runtime.test_hazards import checked, quick_settings

OPERATIONS = ["add", "sub", "slt", "sltu", "xor", "or", "and", "sll", "srl", "sra"]
OPERATIONS += ["mul", "mulh", "mulhu", "mulhsu"]
IMMEDIATES = ["addi", "slti", "sltiu", "xori", "ori", "andi"]
BRANCHES = ["beq", "bne", "blt", "bge", "bltu", "bgeu"]
SIZES = {"b": 1, "bu": 1, "h": 2, "hu": 2, "w": 4}
DATA = """
    .data; .balign 4; buffer: .set seed, 1
    .rept 1024; .set seed, (seed * 1664525 + 1013904223) & 0xffffffff; .word seed; .endr
"""


def random_step(rng, pointer, values, misaligned):
    rd, a, b = rng.choice(values), *rng.choices([*values * 3, "zero"], k=2)
    kind, size = rng.choice(list(SIZES.items()))
    place = f"{size * rng.randrange(12) + (rng.random() < misaligned)}({pointer})"
    return rng.choice(
        [
            *[f"{rng.choice(OPERATIONS)} {rd}, {a}, {b}"] * 3,
            f"{rng.choice(IMMEDIATES)} {rd}, {a}, {rng.choice([0, 1, -1, rng.randrange(2048)])}",
            f"{rng.choice(['slli', 'srli', 'srai'])} {rd}, {a}, {rng.randrange(32)}",
            *[f"l{kind} {rd}, {place}"] * 2,
            f"s{kind[0]} {a}, {place}",
            f"{rng.choice(BRANCHES)} {a}, {b}, 1f; sub {rd}, {rd}, {a}; 1:",
            f"sltu {rd}, {a}, {b}; {rng.choice(BRANCHES)} {rd}, zero, 1f; lui {rd}, 5; 1:",
        ]
    )


def random_nest(rng, number, length, misaligned=0.02):
    """Any register may have any job, and the outer loop has some of its own."""
    outer, count, pointer, *values = rng.sample([f"x{n}" for n in range(1, 32)], 31)
    values = values[: rng.randrange(3, 14)] if number % 2 else values  # too many: some are spilled
    inner = "\n".join(random_step(rng, pointer, values[:-1], misaligned) for _ in range(length))
    around = "\n".join(random_step(rng, pointer, values[-5:], misaligned) for _ in range(3))
    seeds = "; ".join(f"li {each}, {rng.getrandbits(32)}" for each in values)
    results = "; ".join(f"sw {each}, {4 * n}({pointer})" for n, each in enumerate(values))
    return f"""
        {seeds}; li {outer}, 24
    outer{number}:
        la {pointer}, buffer + 64 + {number % 3 * 1024}; li {count}, 20
    loop{number}:
        {inner}
        addi {pointer}, {pointer}, 4; addi {count}, {count}, -1; bnez {count}, loop{number}
        {around}
        addi {outer}, {outer}, -1; bnez {outer}, outer{number}
        la {pointer}, results + {128 * number}; {results}
    """


@pytest.mark.parametrize(
    ("geometry", "loops", "length"),
    [
        (FPGA, 6, 8),
        *(
            pytest.param(geometry, 60, length, marks=pytest.mark.long)
            for geometry, length in ((FPGA, 12), (PAPER, 10), (SMALL, 3))
        ),
    ],
    ids=lambda value: getattr(value, "name", value),
)
def test_random_loops_keep_their_results(geometry, loops, length):
    rng = random.Random(length)
    code = "".join(random_nest(rng, number, length) for number in range(loops))
    elf = build_riscv_assembly(f"{code} exit\n {DATA} results: .space {128 * loops}")
    run = checked(cosimulate(quick_settings(elf, {"geometry": geometry})))
    heads = {each.head for region in run.regions for each in region.contexts if each.iterations}
    symbol = read_elf(elf).symbol
    assert sum(symbol(f"loop{number}") in heads for number in range(loops)) > 0.6 * loops


CROWDED = f"""
        la x1, buffer; li x3, 600; {"; ".join(f"li x{n}, {n * 77}" for n in range(4, 32))}
    loop:
        lw x4, (x1); {"; ".join(f"add x{n + 1}, x{n + 1}, x{n}" for n in range(4, 17))}
        xor x18, x17, x30; bltz x18, 1f; sub x19, x19, x18; mv x20, x4; sw x19, (x1)
    1:  addi x1, x1, 4; addi x3, x3, -1; bne x3, zero, loop
        exit
    {DATA}
"""


@pytest.mark.parametrize("caches", [False, pytest.param(True, marks=pytest.mark.long)])
def test_registers_beyond_the_arrays_15_are_spilled(caches):
    settings = quick_settings(build_riscv_assembly(CROWDED), {"geometry": FPGA}, caches=caches)
    comparison = cosimulate(replace(settings, jitter=0 if caches else 1))
    run = comparison.accelerated
    assert (comparison.mismatch, run.ledger.dna_instructions > 0.8 * run.instructions) == (
        None,
        True,
    )
    assert run.regions[0].contexts[0].interval


def test_division_atomics_and_a_trap_stay_on_the_processor():
    bodies = "div t0, s0, s1; add s2, s2, t0", "amoadd.w t0, s0, (a5)", "ecall"
    code = "".join(f"li s0, 200; 1: {body}; addi s0, s0, -1; bnez s0, 1b\n" for body in bodies)
    elf = build_riscv_assembly(f"""
        la t0, handler; csrw mtvec, t0; la a5, buffer; li s1, 7
        {code} exit
        .balign 4; handler: csrr t1, mepc; addi t1, t1, 4; csrw mepc, t1; mret
        {DATA}
    """)
    comparison = cosimulate(quick_settings(elf, {"geometry": FPGA}))
    run = comparison.accelerated
    assert (comparison.mismatch, len(run.regions), run.ledger.dna_instructions) == (None, 3, 0)


KERNEL = """
    unsigned data[500];
    int main(void) {
        for (unsigned round = 0; round < 100; round++)
            for (int i = 0; i < 500; i++) data[i] = (data[i] >> 1) + round + i;
        return data[77] & 127;
    }
"""


@pytest.fixture
def kernel(tmp_path):
    (tmp_path / "halve.c").write_text(KERNEL)
    return tmp_path / "halve.c"


def test_sim_builds_for_riscv(kernel, tmp_path):
    result = simulate([kernel], out=tmp_path, isa="rv32imac", geometry="fpga", synthesis_latency=0)
    assert (result.verified, result.exit_code, result.speedup > 2) == (True, 93, True)
    assert "c.srli" in (tmp_path / "report.html").read_text()


@pytest.mark.long
def test_an_image_and_a_sweep(kernel, tmp_path):
    (row,) = sweep([kernel], out=tmp_path / "sweep", isa="rv32im", geometries=["fpga"])
    result = simulate([kernel], out=tmp_path, isa="rv32im", geometry="fpga")
    assert row.outcome.speedup == pytest.approx(result.speedup, abs=1e-4)
    for elf in (
        result.elf,
        build_riscv_assembly(
            CROWDED.replace("x3, 600", "x3, 60000", 1).replace("x1, 4;", "x1, 0;")
        ),
    ):
        image = map_program(elf, out=tmp_path / "map", geometry="fpga").image
        shipped = simulate([elf], out=tmp_path / "shipped", image=image)
        assert shipped.verified and shipped.speedup > 1.5


@pytest.mark.long
@pytest.mark.parametrize("name", EXAMPLES + BENCH_PROGRAMS)
def test_the_suite_is_verified(name, tmp_path):
    result = simulate([source_of(name)], out=tmp_path, isa="rv32im")
    assert (result.verified, result.exit_code, result.speedup > 0.98) == (True, 0, True)


def test_options_that_are_arms_are_refused(kernel, tmp_path):
    for inputs, options, message in (
        ([kernel], {"isa": "rv64gc"}, "choose one of arm, rv32i"),
        ([kernel], {"isa": "rv32im", "budget": "9k"}, "between ARM and Thumb"),
        ([build_assembly("exit")], {"isa": "rv32im"}, "is an ARM program"),
        ([Path("missing.c")], {"isa": "rv32im"}, "does not exist"),
    ):
        with pytest.raises(InputError, match=message):
            simulate(inputs, out=tmp_path, **options)
