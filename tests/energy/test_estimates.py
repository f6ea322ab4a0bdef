"""Events against counts that follow from the programs, and the selector's second objective."""

import json
from collections import Counter
from pathlib import Path

import pytest
from unicorn import UC_ARCH_ARM, UC_HOOK_CODE, UC_MODE_ARM, Uc

from systemorph import InputError, select, simulate
from systemorph.sim.dap.machine import Machine
from systemorph.sim.dap.target import load_target
from systemorph.sw.toolchain.elf import read_elf
from tests.cli.commands import systemorph
from tests.guests import build_assembly
from tests.selector.firmware import write_files

TRIPS = 20_000
SUMMING = f"""
        ldr r0, =data; ldr r2, ={TRIPS}; mov r5, #0
    loop:
        ldr r3, [r0], #4
        mla r5, r3, r3, r5
        subs r2, r2, #1
        bne loop
    end:
        exit
    .ltorg; .bss; data: .space {4 * TRIPS}
"""
BRANCHING = """
        mov r0, #1; mov r2, #200; ldr r6, =1664525
    loop:
        mul r0, r6, r0; tst r0, #0x100; blne leaf; tst r0, #0x1000; beq 1f; add r5, r5, r0
    1:  subs r2, r2, #1; bne loop
    end:
        exit
    leaf:
        tst r0, #0x10000; bxeq lr; add r5, r5, #1; bx lr
"""


@pytest.mark.parametrize("translate_after", [None, 1])
def test_blocks_count_each_instruction_as_unicorn_does_wherever_a_run_is_cut(translate_after):
    program, expected = read_elf(build_assembly(BRANCHING)), Counter()
    oracle, (segment,) = Uc(UC_ARCH_ARM, UC_MODE_ARM), program.segments
    oracle.mem_map(0, 1 << 20)
    oracle.mem_write(segment.address, segment.data)
    oracle.hook_add(UC_HOOK_CODE, lambda _, address, *__: expected.update([address]))
    oracle.emu_start(program.entry, end := program.symbol("end"))

    machine = Machine(program, load_target("dap"), translate_after=translate_after)
    blocks, found = machine.profile_blocks(), Counter()
    while machine.exit_code is None:
        blocks.resume(machine.cycles, machine.location)
        machine.run(machine.cycles + 37)
        blocks.pause(machine.cycles, machine.location)
        machine.cycles += 1000
    counts = blocks.take_counts()
    for block, runs in counts.runs.items():
        found.update(dict.fromkeys((each.address for each in blocks.instructions(block)), runs))
    assert found.total() == counts.cycles.total() == machine.instructions
    assert {at: n for at, n in found.items() if not end <= at < end + 12} == expected


def test_both_runs_count_their_events_and_a_table_prices_them(tmp_path):
    (table := tmp_path / "mine.toml").write_text("version = 1\nmultiply = 1000")
    options = {"geometry": "small", "synthesis_latency": 0, "energy_table": table}
    report = simulate([build_assembly(SUMMING)], out=tmp_path, **options).report
    plain, run, prices = report["baseline"], report["accelerated"], report["assumptions"]
    assert plain["energy_events"] == {
        **dict.fromkeys(("fetch", "control"), plain["instructions"]),
        "register": 8 * TRIPS + 5,
        "operation": plain["instructions"] - TRIPS,
        "multiply": TRIPS,
        "memory": TRIPS + 3,
        **dict.fromkeys(("table", "configuration", "idle_clock", "idle_element"), 0),
    }
    events = run["energy_events"]
    assert run["dna_instructions"] > 0.8 * run["instructions"]
    assert events["fetch"] == run["instructions"] - run["dna_instructions"] + run["overhead_cycles"]
    assert events["multiply"] == pytest.approx(TRIPS, rel=0.01)
    assert events["memory"] == pytest.approx(TRIPS + run["overhead_cycles"], rel=0.02)
    assert events["idle_clock"] == run["dna_cycles"]
    assert prices["energy_table_pj"]["multiply"] == 1000
    for each in plain, run:
        priced = (prices["energy_table_pj"][name] * n for name, n in each["energy_events"].items())
        assert each["energy_pj"] == round(sum(priced))


SOURCE = """
__attribute__((noinline)) unsigned stir(unsigned x) {
    for (int i = 0; i < 150; i++) x += x << 3 ^ x >> 5;
    return x;
}
int main(void) {
    unsigned x = 1;
    for (int i = 0; i < 200; i++) x += stir(x);
    return x & 63;
}
"""
# The quick memory is the hungry one.
BOARD = """
version = 2
code = "flash"
data = "quick"
stack = "quick"
regions.flash = {start = 0x100000, size = "64K", bus_width = 16, n_waits = 2, s_waits = 2, read_only = true, access_pj = 80}
regions.quick = {start = 0x200000, size = "16K", bus_width = 32, access_pj = 300}
regions.frugal = {start = 0x210000, size = "16K", bus_width = 32, n_waits = 1, s_waits = 1, access_pj = 5}
"""  # noqa: E501


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_files({"main.c": SOURCE, "board.toml": BOARD})


def choose(budget, **options):
    result = select([Path("main.c")], budget=budget, out=Path("out"), library="thumb", **options)
    return result.selection, next(f for f in result.selection.functions if f.name == "stir")


def test_each_objective_puts_the_hot_code_in_its_own_memory(project):
    fastest, stir = choose("quick=200,frugal=200", target="board.toml")
    assert (stir.region, fastest.selected.energy_pj) == ("quick", None)
    leanest, stir = choose("quick=200,frugal=200", target="board.toml", objective="energy")
    assert stir.region == "frugal"
    assert leanest.selected.cycles > fastest.selected.cycles
    assert leanest.selected.energy_pj < min(leanest.greedy.energy_pj, leanest.all_arm.energy_pj) / 2
    assert leanest.predicted_cost == pytest.approx(leanest.selected.energy_pj, rel=0.03)


def test_dear_fetches_make_thumb_the_better_mode(project):
    write_files({"cheap.toml": "version = 1\nfetch = 0", "dear.toml": "version = 1\nfetch = 9000"})
    Path("main.c").write_text(SOURCE.replace("x << 3 ^ x >> 5", "x * x"))
    command = "select main.c --budget 100% --library thumb --out out --objective energy"
    modes = []
    for table in ("cheap.toml", "dear.toml"):
        assert "estimated pJ" in systemorph(*command.split(), "--energy-table", table).stdout
        report = json.loads(Path("out/report.json").read_text())
        modes.append(report["functions"][0]["mode"])
        assert report["predicted_energy_pj"] == pytest.approx(report["selected"]["energy_pj"], 0.03)
    assert modes == ["arm", "thumb"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"objective": "joules"}, "cycles or energy"),
        ({"energy_table": "mine.toml"}, "--objective energy"),
        ({"objective": "energy", "energy_table": "none.toml"}, "No such file"),
        ({"objective": "energy", "max_cycles": 500}, "--until"),
    ],
)
def test_an_objective_that_cannot_be_met_is_refused(project, options, cause):
    with pytest.raises(InputError, match=cause):
        choose("100%", **options)
