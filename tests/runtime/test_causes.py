"""Where the array's clocks went, and why code stayed on the DAP."""

from dataclasses import replace

import pytest

from systemorph.rtl.dna_fabric.geometry import DEEP, FPGA, SMALL
from systemorph.rtl.dna_fabric.registers import Spent
from systemorph.sim.runtime.cosimulate import cosimulate
from systemorph.sim.runtime.settings import Settings
from systemorph.sim.runtime.training import train
from systemorph.sw.toolchain.elf import read_elf
from tests.guests import build_assembly, build_c
from tests.runtime.test_hazards import assemble, check_causes, quick_settings

each_array = pytest.mark.parametrize(
    "geometry",
    [SMALL, FPGA, pytest.param(DEEP, marks=pytest.mark.long)],
    ids=lambda geometry: geometry.name,
)


def run(source, geometry, **changes):
    comparison = cosimulate(quick_settings(assemble(source), {"geometry": geometry}, **changes))
    assert comparison.mismatch is None
    check_causes(comparison.accelerated)
    return comparison.accelerated


def on_top(run):
    return run.spent.most_common(1)[0][0]


def striding(access):
    """Each access is to a line of the cache that the last pass has replaced."""
    return f"""
            mov r4, #8
        again:
            ldr r0, =large; mov r2, #256
        loop:
            {access} r3, [r0], #256
            add r5, r5, r3
            subs r2, r2, #1
            bne loop
            subs r4, r4, #1
            bne again
            exit
        .ltorg; .bss; large: .space 65536; .text
    """


@each_array
@pytest.mark.parametrize(
    ("access", "cause"), [("ldr", Spent.MEMORY_STALL_LOAD), ("str", Spent.MEMORY_STALL_STORE)]
)
def test_a_loop_that_misses_the_cache_stalls_and_without_one_works(geometry, access, cause):
    assert on_top(run(striding(access), geometry, caches=True)) is cause
    assert on_top(run(striding(access), geometry)) is Spent.USEFUL


def from_image(source, geometry, cause):
    """Made with no argument. With one it meets the cause, and no optimiser mends the region."""
    elf = build_c(f"""
        unsigned data[3000], *pointers[3000];
        int main(int argc, char **argv) {{ {source} return data[77] & 127; }}
    """)
    settings = quick_settings(elf, {"geometry": geometry})
    image = train(settings).image
    usual, other = (
        cosimulate(replace(settings, image=image, arguments=words)) for words in ((), ("other",))
    )
    for comparison in usual, other:
        assert comparison.mismatch is None
        check_causes(comparison.accelerated)
    assert usual.accelerated.spent[cause] < 0.05 * usual.accelerated.ledger.dna_cycles
    return other.accelerated


@each_array
def test_buffers_that_overlap_replay(geometry):
    source = """
        for (int round = 0; round < 8; round++) {
            unsigned *volatile to = data + (argc > 1 ? 1 : 1500), *out = to;
            for (int i = 0; i < 1400; i++) out[i] = (data[i] ^ round) + 5;
        }
    """
    cause = Spent.REPLAY_ORDER if geometry is DEEP else Spent.REPLAY_RESTART  # it unrolls the loop
    assert on_top(from_image(source, geometry, cause)) is cause


def test_a_path_that_the_region_lacks_replays():
    source = """
        for (int round = 0; round < 4; round++)
            for (int i = 0; i < 3000; i++)
                if ((data[i] += argc - 1) & 7) __asm__ volatile("mrs r3, cpsr" ::: "r3");
    """
    assert on_top(from_image(source, SMALL, Spent.REPLAY_GUARD)) is Spent.REPLAY_GUARD


def test_short_visits_fill_and_drain():
    source = """
            mov r4, #1000; ldr r0, =noise
        outer:
            mrs r6, cpsr; mov r2, #3
        loop:
            ldr r3, [r0, r2, lsl #2]; mul r1, r3, r3; eor r5, r5, r1
            subs r2, r2, #1; bne loop
            subs r4, r4, #1; bne outer
            exit
    """
    spent = run(source, FPGA).spent
    assert spent[Spent.FILL_AND_DRAIN] > 0.3 * spent.total()


LEFT_BEHIND = """
    unsigned data[500];
    __attribute__((noinline)) int find(unsigned wanted) {
        for (int i = 0; i < 500; i++) {
            if (data[i] == wanted) return i; /* a conditional return, inside the loop */
            data[i] += i;
        }
        return -1;
    }
    __attribute__((noinline)) void privileged(void) {
        for (int i = 0; i < 300; i++) __asm__ volatile("mrs r3, cpsr" ::: "r3");
    }
    int main(void) {
        for (int round = 0; round < 150; round++) {
            data[0] += find(0x12345678);
            privileged();
        }
        return 0;
    }
"""


@pytest.fixture(scope="module")
def left_behind():
    return cosimulate(Settings(elf=build_c(LEFT_BEHIND), geometry=SMALL))


def test_a_loop_with_a_conditional_return_is_mapped(left_behind):
    regions = left_behind.accelerated.regions
    assert sum(region.cycles_saved for region in regions if region.function == "find") > 100_000


def test_a_block_that_runs_on_into_a_refused_loop_shares_its_reason():
    chase = "ldr r0, [r0]; " * 3
    source = f"""
            adrl r0, pointer
            .rept 2000
            mov r7, pc; b 2f
            .endr
            exit
        2:  .rept 20
            mov r2, #3
            .endr
        3:  {chase} subs r2, #1; bne 3b
            mov pc, r7
        pointer: .word pointer
    """
    elf = build_assembly(source, "-s")  # with no function to go by
    run = cosimulate(Settings(elf=elf, geometry=SMALL, synthesis_latency=0)).accelerated
    assert "rejected: would not pay" in run.leftovers[0].reason
    assert run.leftovers[0].cycles == pytest.approx(2000 * (20 + 3 * 5), rel=0.01)


def test_the_code_left_on_the_dap_is_ranked_with_its_cycles_and_reason(left_behind):
    run, program = left_behind.accelerated, read_elf(build_c(LEFT_BEHIND))
    first, second = run.leftovers[:2]
    assert (first.function, first.reason) == ("privileged", "only the DAP can run read status")
    assert first.cycles == pytest.approx(150 * 300 * 3, rel=0.01)
    assert program.function_at(first.address).name == "privileged"
    assert (second.function, second.reason[:7]) == ("find", "warm-up")
    assert 0.97 * run.dap_cycles < sum(each.cycles for each in run.leftovers) <= run.dap_cycles

    likely, limit = left_behind.speedups_without(first.cycles)
    assert limit == left_behind.baseline_cycles / (run.cycles - first.cycles)
    assert left_behind.speedup < likely < limit
