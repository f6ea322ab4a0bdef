"""Mode and region as one decision, checked on linked binaries and against brute force."""

import subprocess
from itertools import product
from pathlib import Path

import numpy as np
import pytest

from systemorph.cli.select import select
from systemorph.sim.dap.measure import measure
from systemorph.sim.dap.target import load_target
from systemorph.sw.errors import InputError
from systemorph.sw.selector.building.builder import Builder
from systemorph.sw.selector.building.source_project import SourceProject
from systemorph.sw.selector.placement.problem import PlacementProblem, SharedVeneer
from systemorph.sw.selector.placement.veneers import Place, veneer_between
from systemorph.sw.toolchain.elf import read_elf
from systemorph.sw.toolchain.gcc import Mode
from tests.selector.firmware import places, write_files

GBA = load_target("gba")
SOURCE = """
#define APART __attribute__((noinline))
volatile unsigned seven = 7, zero;
APART unsigned heavy(unsigned x) { for (int i = 0; i < 150; i++) x += x << 3 ^ x >> 5; return x; }
APART unsigned divide(unsigned x) { return x / seven; }
APART unsigned cold(unsigned x) { for (int i = 0; i < 3; i++) seven += zero * x; return x + zero; }
__attribute__((constructor)) void early(void) { seven += 2; }
int main(void) {
    volatile char frame[FRAME];
    unsigned x = frame[0] = 1;
    for (int i = 0; i < 30; i++) x += heavy(x) + divide(x);
    return cold(x) & 63;
}
"""
BOARD = """
version = 1
code = "flash"
data = "sram"
stack = "sram"
[regions.flash]
start = 0x100000
size = "64K"
bus_width = 32
n_waits = 3
s_waits = 3
read_only = true
[regions.sram]
start = 0x200000
size = "16K"
bus_width = 32
"""


def expected_status():
    x = 1
    for _ in range(30):
        stirred = x
        for _ in range(150):
            stirred = (stirred + (stirred << 3 ^ stirred >> 5)) % 2**32
        x = (x + stirred + x // 9) % 2**32
    return x & 63


def choose(budget, frame=8, target="gba", **options):
    write_files({"main.c": SOURCE, "board.toml": BOARD})
    options = {"flags": [f"-DFRAME={frame}"], "library": "thumb", "out": Path("out"), **options}
    result = select([Path("main.c")], budget=budget, target=target, **options)
    run = measure(result.elf, load_target(target))
    assert (run.exit_code, run.fault) == (expected_status(), None)
    return result.selection


def test_hot_code_and_its_helper_run_from_fast_ram(project):
    chosen = choose("iwram=400")
    linked = places("out/program.elf")
    assert {("heavy", "arm", 3), ("__aeabi_uidiv", "arm", 3), ("cold", "thumb", 8)} <= set(linked)
    in_ram = [f for f in read_elf(Path("out/program.elf")).functions if f.address >> 24 == 3]
    assert in_ram[-1].end - 0x3000000 <= chosen.regions["iwram"].code_bytes <= 400
    assert chosen.selected.cycles < min(chosen.greedy.cycles, chosen.by_file.cycles)
    assert chosen.selected.cycles < chosen.all_thumb.cycles / 2
    assert chosen.predicted_cost == pytest.approx(chosen.selected.cycles, rel=0.03)
    assert read_elf(Path("out/program.elf")).symbol("seven") >> 24 == 3
    assert chosen.warnings == ()

    # The files in --out are enough to link the program by hand.
    gcc = ["arm-none-eabi-gcc", "-O2", "-mcpu=arm7tdmi", "-mthumb", "--specs=rdimon.specs"]
    inputs = ["-DFRAME=8", "main.c", "out/startup.s", "-Tout/link.ld"]
    subprocess.run([*gcc, *inputs, "-o", "mine.elf"], check=True)
    assert measure(Path("mine.elf"), GBA).exit_code == expected_status()


BESIDE_VARIABLES = """
volatile unsigned table[99] = {5};
__attribute__((noipa)) unsigned stir(unsigned x) { while (++x < 500) table[1]++; return table[0]; }
int main(void) { return stir(0); }
"""


@pytest.mark.parametrize("flags", [[], pytest.param(["-flto"], marks=pytest.mark.long)])
def test_code_joins_the_variables_in_a_regions_section(project, flags):
    write_files({"main.c": f'__attribute__((section(".iwram"))) {BESIDE_VARIABLES}'})
    options = {"target": "gba", "library": "thumb", "flags": flags, "out": Path("out")}
    result = select([Path("main.c")], budget="iwram=128", **options)
    assert [read_elf(result.elf).symbol(name) >> 24 for name in ("stir", "table")] == [3, 3]
    assert measure(result.elf, GBA).exit_code == 5


@pytest.mark.long
def test_a_choice_that_does_not_build_is_reported(project):
    taken = 'asm(".section .iwram, \\"aw\\"; .word 1; .text");'
    write_files({"main.c": taken + BESIDE_VARIABLES})
    options = {"target": "gba", "library": "thumb", "out": Path("out")}
    chosen = select([Path("main.c")], budget="iwram=128", **options).selection
    assert chosen.warnings == (
        "the best choice does not build: changed section attributes for .iwram",
    )


@pytest.mark.parametrize("library", [pytest.param(Mode.ARM, marks=pytest.mark.long), Mode.THUMB])
def test_floating_point_routines_in_fast_ram_are_predicted(project, library):
    # Converting an int jumps into the middle of a routine that nothing calls.
    text = """
    volatile float sum;
    int main(void) { for (int i = 1; i < 400; i++) sum += i; return sum != 79800; }
    """
    write_files({"main.c": text})
    options = {"target": "gba", "library": library, "out": Path("out")}
    selection = select([Path("main.c")], budget="iwram=1k", **options).selection
    assert "libgcc.a(_arm_addsubsf3.o)" in selection.plan.library_regions
    assert selection.predicted_cost == pytest.approx(selection.selected.cycles, rel=0.015)


@pytest.mark.long
def test_fast_ram_keeps_room_for_the_stack(project):
    chosen = choose("iwram=30k", frame=25_600)
    iwram = chosen.regions["iwram"]
    assert 25_600 < iwram.stack_bytes < 26_000
    assert 0 < iwram.code_bytes <= iwram.budget_bytes <= 0x7F00 - 1.25 * iwram.stack_bytes
    assert "cut from 30720" in chosen.warnings[0]


@pytest.mark.long
def test_a_users_board_with_one_ram_and_a_pin(project):
    chosen = choose("SRAM=100%, flash=60k", target="board.toml", pins=["cold=thumb@sram"])
    program = read_elf(Path("out/program.elf"))
    for name, thumb in (("heavy", False), ("cold", True)):
        function = program.function_at(program.symbol(name))
        assert (function.address >> 20, function.thumb) == (2, thumb)
    assert chosen.budget_bytes == 60 << 10
    assert chosen.regions["sram"].budget_bytes < (16 << 10) - 2000  # newlib's own data is there


def test_an_endless_run_without_calls_is_placed_by_estimate(project):
    write_files({"main.c": "volatile int x; int main(void) { for (;;) x += x << 3 ^ x >> 5; }"})
    options = {"target": "gba", "library": "thumb", "max_cycles": 40_000}
    result = select([Path("main.c")], budget="iwram=64", out=Path("out"), **options)
    assert not result.selection.cycles_measured
    assert ("main", "arm", 3) in places("out/program.elf")


@pytest.mark.parametrize(
    ("budget", "options", "message"),
    [
        ("iwram=8k", {"target": "arm7tdmi"}, "iwram needs a board"),
        ("tcm=8k", {}, "no region 'tcm'; it has ewram, iwram, "),
        ("iwram=8k,IWRAM=2k", {}, "two budgets for iwram"),
        ("iwram=8k", {"sections": ["iwram=.fast"]}, "linker script of your own"),
        ("iwram=4", {"pins": ["heavy=arm@iwram"]}, r"smallest that works is \d\d bytes"),
    ],
)
def test_budgets_that_cannot_be_met(project, budget, options, message):
    with pytest.raises(InputError, match=message):
        choose(budget, **options)


def test_veneers_between_regions_cost_what_the_model_says(project, tmp_path):
    source = """
        volatile int count = 500;
        __attribute__((noipa)) int callee(int x) { return x + 1; }
        __attribute__((noipa)) int caller(int x) { while (x < count) x = callee(x); return x; }
        int main(void) { return caller(0); }"""
    write_files({"main.c": source})
    sections = {"iwram": ".iwram", "ewram": ".ewram"}
    board = GBA.board
    builder = Builder(
        SourceProject([Path("main.c")], [], tmp_path, board), tmp_path, sections=sections
    )
    callee, caller, main = builder.free
    seen = set()
    for modes, regions in product(product(Mode, Mode), [("iwram", "rom"), ("ewram", "iwram")]):
        build = builder.build(
            {caller: modes[0], callee: modes[1], main: Mode.THUMB},
            Mode.THUMB,
            {caller: regions[0], callee: regions[1]},
        )
        program = read_elf(build.binary.elf)
        veneers = [program.function_at(address) for address in build.binary.veneers]
        veneers = [each for each in veneers if "callee" in each.name]
        size, cycles = veneer_between(board, *map(Place, modes, regions))
        assert [each.size for each in veneers] == ([size] if size else [])
        assert all(board.region_at(each.address).name == regions[0] for each in veneers)
        if regions[0] == "iwram":
            # The last jump's refill is the callee's: one N and one S fetch from the ROM.
            refill = {"thumb": 4 + 2, "arm": 6 + 4}[modes[1]]
            spent = measure(build.binary.elf, GBA).function_cycles[veneers[0].address]
            assert spent / 500 - refill + 2 == pytest.approx(cycles, abs=1)
        seen.add(size)
    assert seen == {0, 8, 12, 16}


@pytest.mark.parametrize("seed", range(3))
def test_highs_agrees_with_brute_force(seed):
    random = np.random.default_rng(seed)
    units = [range(start, start + 4) for start in range(0, 20, 4)]
    sizes = random.integers(10, 60, 20)
    in_ram = np.arange(20) % 4 >= 2
    pairs = {(a, b): int(random.integers(60)) for a in range(16) for b in units[a // 4 + 1]}
    veneers = [
        SharedVeneer(np.array([12, 12]), (a, a + 1), (a + 2, a + 3)) for a in range(2, 16, 4)
    ]
    cycles = random.integers(200, 400, 20) // (1 + 2 * in_ram)
    problem = PlacementProblem(
        units,
        np.array([5, 0]),
        100,
        np.column_stack([sizes, sizes * in_ram]),
        cycles,
        pairs,
        veneers,
    )

    def cost(options):
        needed = sum(bool({*s.callers} & {*options} and {*s.callees} & {*options}) for s in veneers)
        time = sum(cycles[o] for o in options) + sum(
            pairs.get(p, 0) for p in product(options, options)
        )
        ram = sum(sizes[o] for o in options if in_ram[o])
        return 5 + sum(sizes[o] for o in options) + 12 * needed, ram + 12 * needed, 100 + time

    best = min(t for size, ram, t in map(cost, product(*units)) if size <= 200 and ram <= 80)
    choice, bound = problem.solve(problem.choice_of(range(0, 20, 4)), np.array([200, 80]))
    assert cost(np.flatnonzero(choice).tolist()) == (*problem.sizes(choice), best)
    assert problem.fits(choice, np.array([200, 80]))
    assert bound == problem.time(choice) == best
