"""Guests that break what their patch assumed. Each must meet its hazard and keep its result."""

from collections import Counter
from dataclasses import replace

import pytest

from systemorph.rtl.dna_fabric.geometry import DEEP, FPGA, SMALL
from systemorph.rtl.dna_fabric.registers import CAUSES, Cause, Register, Spent
from systemorph.sim.dap.machine import Machine, Stop
from systemorph.sim.dap.memory import Device
from systemorph.sim.dap.target import load_target
from systemorph.sim.fabric.driver import FabricDriver
from systemorph.sim.harness.job import run_job
from systemorph.sim.runtime.accelerate import accelerate, drive, make_machine
from systemorph.sim.runtime.cosimulate import build_system, compare, cosimulate
from systemorph.sim.runtime.settings import Settings
from systemorph.sw.optimiser.records import Reason, Status
from systemorph.sw.synthesis.planning.planner import RegionStyle
from systemorph.sw.toolchain.elf import read_elf
from tests.guests import build_assembly, build_c

DEVICE = 0x4000_0000
NOISE = """
    .data
    .align 4
    noise:
    .set seed, 1
    .rept 1024
        .set seed, (seed * 1103515245 + 12345) & 0xffffffff
        .word seed ^ (seed >> 15)
    .endr
    .bss
    .align 4
    scratch: .space 8192
"""


@pytest.fixture(
    params=[
        pytest.param({"geometry": SMALL}, id="small"),
        pytest.param({"geometry": FPGA}, id="fpga"),
        pytest.param({"geometry": FPGA, "jitter": 1}, id="fpga-jitter", marks=pytest.mark.long),
        pytest.param({"geometry": DEEP, "jitter": 1}, id="deep-jitter", marks=pytest.mark.long),
    ]
)
def array(request):
    """The settings that choose the array and its memory."""
    return request.param


def quick_settings(elf, array, **changes):
    settings = Settings(
        elf=elf,
        synthesis_latency=0,
        max_cycles=2_000_000,
        patch_all=True,
        threshold=16,
        ageing_period=256,
        quantum=256,
    )
    return replace(settings, **array, **changes)


def assemble(source, *flags):
    return build_assembly(f"{source}\n.ltorg\n{NOISE}", *flags)


def checked(comparison, stop=Stop.EXITED):
    """The accelerated run, once its result and its accounts have been checked."""
    run = comparison.accelerated
    assert comparison.mismatch is None
    assert run.stop is stop, run.problem
    # `dap_cycles` is a remainder, so it is held against the plain run's own count.
    replaced = sum(region.cycles + region.cycles_saved for region in run.regions)
    assert run.dap_cycles + replaced == comparison.baseline_cycles
    in_regions = sum(region.cycles for region in run.regions)
    assert in_regions <= run.ledger.dna_cycles + run.ledger.overhead_cycles
    assert 0 < run.ledger.configuration_cycles < run.ledger.dna_cycles < in_regions
    assert run.ledger.dna_instructions == sum(region.instructions for region in run.regions)
    check_causes(run)
    return run


def check_causes(run):
    """The monitor's counters, against the shell's count of clocks and the older counters."""
    assert run.spent.total() == run.ledger.dna_cycles
    assert run.spent[Spent.CONFIGURATION] == run.ledger.configuration_cycles
    for context in (context for region in run.regions for context in region.contexts):
        if context.interval and context.interval <= context.latency:
            assert context.spent[Spent.USEFUL] == context.iterations * context.interval


def run_guest(elf, array, stop=Stop.EXITED, **changes):
    return checked(cosimulate(quick_settings(elf, array, **changes)), stop)


async def accelerate_and_count_leaves(dut, settings):
    run = await accelerate(dut, settings)
    fabric = FabricDriver(dut, settings.geometry, bytearray(16))
    leaves = Counter()
    contexts = range(settings.geometry.contexts)
    for cause in Cause:
        counters = [Register.LEAVES + CAUSES * n + cause for n in contexts]
        leaves[cause] = sum((await fabric.access([], counters)).values)
    return run, leaves


def run_counting_leaves(elf, array):
    """Also returns how often the array left any context, by cause."""
    settings = quick_settings(elf, array)
    run, leaves = run_job(build_system(settings), accelerate_and_count_leaves, settings)
    return checked(compare(run, make_machine(settings, trace_branches=False), settings)), leaves


def patches(run, elf, label="loop"):
    """The regions at a label that ran on the array, oldest first."""
    head = read_elf(elf).symbol(label) & ~1
    found = [region for region in run.regions if region.head == head and region.instructions]
    assert found, run.regions
    return found


def total(regions, field):
    return sum(getattr(region, field) for region in regions)


def was_overwritten(region):
    return region.status is Status.REMOVED and region.reason is Reason.OVERWRITTEN


def copier(load, store, step, gap):
    """Runs on separate buffers, and then with the destination `gap` bytes after the source."""
    return assemble(f"""
            ldr r0, =noise
            ldr r1, =scratch
            mov r2, #600
            bl loop
            ldr r0, =noise
            add r1, r0, #{gap}
            mov r2, #300
            bl loop
            exit
        loop:
            {load} r3, [r0], #{step}
            add r3, r3, r2
            eor r3, r3, r3, ror #7
            {store} r3, [r1], #{step}
            subs r2, r2, #1
            bne loop
            bx lr
    """)


@pytest.mark.parametrize(
    ("load", "store", "step", "gap"),
    [("ldr", "strb", 4, 7), ("ldrsh", "str", 4, 4), ("ldrb", "strh", 2, 2)],
)
def test_buffers_begin_to_overlap_after_the_patch(array, load, store, step, gap):
    elf = copier(load, store, step, gap)
    if array["geometry"].resident:  # which would unroll it, and collide within an iteration
        array = array | {"regions": RegionStyle.SINGLE_PATH}
    run, leaves = run_counting_leaves(elf, array)
    assert total(patches(run, elf), "instructions") > 6 * 600
    assert leaves[Cause.RESTART] > 0


def histogram(bins):
    return assemble(f"""
            ldr r0, =noise
            ldr r1, =scratch
            ldr r2, =3000
        loop:
            ldrb r3, [r0], #1
            and r3, r3, #{bins - 1}
            ldr r4, [r1, r3, lsl #2]
            add r4, r4, r2
            str r4, [r1, r3, lsl #2]
            subs r2, r2, #1
            bne loop
            exit
    """)


# Unrolled, two copies in one iteration collide too, and the DAP replays that iteration.
@pytest.mark.parametrize(
    ("style", "share"), [(RegionStyle.SINGLE_PATH, 0.8), (RegionStyle.FULL, 0.5)]
)
def test_scatter_stores_collide(array, style, share):
    elf = histogram(bins=2)
    regions = patches(run_guest(elf, array, regions=style), elf)
    assert total(regions, "instructions") > share * 7 * 3000


def test_two_scatter_stores_of_one_iteration_keep_their_order(array):
    elf = assemble("""
            ldr r0, =noise
            ldr r1, =scratch
            ldr r2, =4000
            mov r6, #0
        loop:
            ldrb r3, [r0], #1
            and r4, r3, #4
            str r3, [r1, r4]
            mov r5, r3, lsr #5
            strb r2, [r1, r5]
            ldr r4, [r1]
            add r6, r4, r6, ror #3
            subs r2, r2, #1
            bne loop
            exit
    """)
    run, leaves = run_counting_leaves(elf, array)
    assert leaves[Cause.ORDER] > 0
    # Remapped so that its load waits, the loop no longer fails.
    assert patches(run, elf)[-1].replays == 0


def pointer_walk(count):
    """Sums through `count` pointers, of which only the first 500 are good."""
    return assemble(f"""
            ldr r0, =pointers
            ldr r1, =scratch
            ldr r2, ={count}
            mov r5, #0
        loop:
            ldr r3, [r0], #4
            ldr r4, [r3]
            add r5, r5, r4
            str r5, [r1], #4
            subs r2, r2, #1
            bne loop
            exit
            .ltorg
        .data
        pointers:
            .set at, 0
            .rept 500
                .word noise + at
                .set at, at + 4
            .endr
            .fill 16, 4, 0xdead0000
        .text
    """)


def test_a_wild_pointer_just_past_the_exit_does_no_harm(array):
    elf = pointer_walk(500)
    run = run_guest(elf, array)
    region = patches(run, elf)[-1]
    assert region.instructions > 6 * 200
    assert region.replays <= 1
    # Iterations overlap, so some past the exit had begun.
    assert region.contexts[0].latency > 2 * region.contexts[0].interval


def test_a_wild_pointer_before_the_exit_faults_as_on_the_dap(array):
    elf = pointer_walk(510)
    run = run_guest(elf, array, Stop.FAULT)
    assert "0xdead0000" in run.problem
    assert run.snapshot.registers["r2"] == 10
    regions = patches(run, elf)
    assert total(regions, "instructions") > 6 * 200
    assert total(regions, "replays") >= 1


def attach_counter(machine):
    """A register that counts its reads. Returns the log of its accesses."""
    log = []

    def read(address, size):
        log.append((address, size))
        return len(log)

    machine.memory.attach(Device(DEVICE, DEVICE + 16, read, lambda *write: log.append(write)))
    return log


async def run_with_device(dut, settings):
    machine = make_machine(settings, trace_branches=True)
    log = attach_counter(machine)
    return await drive(dut, machine, settings), log


def test_a_device_register_is_polled_by_the_dap_alone(array):
    elf = assemble(f"""
            ldr r0, =scratch
            mov r1, #4
            ldr r2, =1000
            bl loop
            ldr r0, ={DEVICE}
            mov r1, #0
            mov r2, #200
            bl loop
            exit
        loop:
            ldr r3, [r0]
            str r2, [r0, #4]
            add r0, r0, r1
            add r5, r5, r3
            subs r2, r2, #1
            bne loop
            bx lr
    """)
    settings = quick_settings(elf, array)
    run, log = run_job(build_system(settings), run_with_device, settings)
    plain = make_machine(settings, trace_branches=False)
    plain_log = attach_counter(plain)
    checked(compare(run, plain, settings))
    assert log == plain_log
    assert log.count((DEVICE, 4)) == 200
    assert total(patches(run, elf), "replays") >= 100


LOOK_UP = """
    loop:
        ldrb r3, [r0], #1
        and r3, r3, #15
        ldr r3, [r1, r3, lsl #2]
        add r5, r3, r5, ror #1
        subs r2, r2, #1
        bne loop
        bx lr
"""
CALL_LOOK_UP = "ldr r0, =noise + 64; ldr r1, =noise; ldr r2, =1500; bl loop"


def test_a_table_in_a_ram_element_is_rewritten_by_the_dap(array):
    elf = assemble(f"{CALL_LOOK_UP}; strb r2, [r1, #61]; {CALL_LOOK_UP}; exit; {LOOK_UP}")
    first, *later = patches(run_guest(elf, array), elf)
    assert first.contexts[0].elements.get("lookup")
    assert was_overwritten(first)
    assert later


def test_a_table_in_a_ram_element_is_rewritten_by_another_patched_loop(array):
    elf = assemble(f"""
            ldr r0, =scratch
            mov r2, #1024
            bl fill
            {CALL_LOOK_UP}
            ldr r0, =noise
            mov r2, #16
            bl fill
            {CALL_LOOK_UP}
            exit
        fill:
            str r2, [r0], #4
            subs r2, r2, #1
            bne fill
            bx lr
        {LOOK_UP}
    """)
    run = run_guest(elf, array)
    first = patches(run, elf)[0]
    assert first.contexts[0].elements.get("lookup")
    assert was_overwritten(first)
    assert total(patches(run, elf, "fill"), "replays") >= 1


@pytest.mark.parametrize("victim", ["operation", "literal"])
def test_a_loop_is_rewritten_between_its_calls(array, victim):
    elf = assemble(
        f"""
            ldr r2, =1000
            bl loop
            ldr r0, ={victim}
            ldr r1, replacement
            str r1, [r0]
            ldr r2, =1000
            bl loop
            exit
        replacement:
            sub r5, r3, r5, ror #9
        loop:
            ldr r3, literal
        operation:
            add r5, r3, r5, ror #3
            subs r2, r2, #1
            bne loop
            bx lr
        literal:
            .word 0x12345678
        """
    )
    first, *later = patches(run_guest(elf, array), elf)
    assert was_overwritten(first)
    assert later


def test_a_loop_on_the_array_stores_into_its_own_code(array):
    elf = assemble(
        """
            ldr r0, =targets
            ldr r1, replacement
            ldr r2, =1000
        loop:
            ldr r3, [r0], #4
            str r1, [r3]
        operation:
            add r5, r2, r5, ror #3
            subs r2, r2, #1
            bne loop
            exit
        replacement:
            eor r5, r2, r5, ror #9
            .ltorg
        .data
        targets:
            .rept 600; .word scratch; .endr
            .word operation
            .rept 399; .word scratch; .endr
        .text
        """
    )
    first = patches(run_guest(elf, array), elf)[0]
    assert first.replays >= 1
    assert was_overwritten(first)


async def accelerate_without_translation(dut, settings):
    program, target = read_elf(settings.elf), load_target("dap")
    machine = Machine(program, target, trace_branches=True, translate_after=None)
    return await drive(dut, machine, settings)


def test_the_array_rewrites_hot_code_in_ram_whatever_the_host_has_translated(array):
    elf = assemble("""
            bl call_often
            ldr r0, =targets
            ldr r1, replacement
            ldr r2, =1000
        loop:
            ldr r3, [r0], #4
            str r1, [r3]
            subs r2, r2, #1
            bne loop
            mrs r3, cpsr
            bl call_often
            exit
        call_often:
            mov r7, lr
            mov r6, #50
        1:  bl in_ram
            subs r6, r6, #1
            bne 1b
            bx r7
        replacement:
            eor r5, r6, r5, ror #9
            .ltorg
        .data
        in_ram:
            add r5, r6, r5, ror #3
            bx lr
        targets:
            .rept 600; .word scratch; .endr
            .word in_ram
            .rept 399; .word scratch; .endr
        .text
    """)
    settings = quick_settings(elf, array, threshold=128, ageing_period=1024)  # the calls stay cold
    run = checked(cosimulate(settings))
    assert total(patches(run, elf), "instructions") > 4 * 700
    assert run == run_job(build_system(settings), accelerate_without_translation, settings)


def test_an_endless_loop_stops_at_the_cycle_limit(array):
    elf = assemble("""
            ldr r1, =scratch
        loop:
            add r0, r0, #1
            eor r2, r0, r2, ror #5
            str r2, [r1]
            b loop
    """)
    run = run_guest(elf, array, Stop.LIMIT, max_cycles=30_000)
    assert 30_000 <= run.cycles < 30_200
    assert total(patches(run, elf), "instructions") > 0.9 * run.instructions


def test_the_guest_clock_counts_the_instructions_that_the_array_retired(array):
    elf = build_c("""
        #include <time.h>
        volatile unsigned sink;
        int main(void) {
            clock_t start = clock();
            unsigned state = 1;
            for (int i = 0; i < 800000; i++) state = (state ^ state >> 3) + i;
            sink = state;
            return clock() - start;
        }
    """)
    run = run_guest(elf, array, quantum=8192, max_cycles=20_000_000)
    assert run.ledger.dna_instructions > 0.95 * run.instructions
    assert run.snapshot.exit_code > 0


NEST = """
        ldr r1, =scratch
        mov r6, #400
    outer:
        ldr r0, =noise
        mov r2, #12
    loop:
        ldr r3, [r0], #4
        add r5, r3, r5, ror #1
        subs r2, r2, #1
        bne loop
        str r5, [r1], #4
        subs r6, r6, #1
        bne outer
        exit
"""


def test_a_two_deep_nest_stays_on_the_array(array):
    elf = assemble(NEST)
    nested = run_guest(elf, array)
    inner_only = run_guest(elf, array, regions=RegionStyle.SINGLE_PATH)
    assert nested.ledger.dna_instructions > 0.9 * nested.instructions
    assert total(nested.regions, "entries") < 50 < 300 < total(inner_only.regions, "entries")


def counting_loop(name, rotation):
    return f"""
        {name}:
            add r5, r2, r5, ror #{rotation}
            eor r7, r7, r5
            add r8, r8, r7
            subs r2, r2, #1
            bne {name}
            mrs r3, cpsr  @ the array can't, so no region reaches past it
            bx lr
    """


def test_more_hot_loops_than_banks_take_turns(array):
    names = [f"loop{number}" for number in range(array["geometry"].banks + 1)]
    calls = "".join(f"mov r2, #200; bl {name}\n" for name in names)
    loops = "".join(counting_loop(name, 1 + number) for number, name in enumerate(names))

    def rounds(count):
        elf = assemble(f"mov r6, #{count}; 1: {calls} subs r6, r6, #1; bne 1b; exit; {loops}")
        run = run_guest(elf, array)
        for name in names:
            region = patches(run, elf, name)[-1]
            assert region.status is Status.PATCHED
            assert region.entries >= count // 2
        return run.ledger.configuration_cycles

    reloading = rounds(20) - rounds(10)
    if array["geometry"].resident:
        assert reloading == 0
    else:  # a context has at least a header, an element and a probe, and no visit finds it held
        assert reloading >= 10 * len(names) * 3


def test_a_patch_that_loses_is_removed(array):
    elf = assemble(f"""
            ldr r2, =3000
            bl loop
            ldr r6, =3000
        1:  mov r2, #1
            mrs r3, cpsr
            bl loop
            subs r6, r6, #1
            bne 1b
            exit
        {counting_loop("loop", 3)}
    """)
    first = patches(run_guest(elf, array, patch_all=False), elf)[0]
    assert first.status is Status.REMOVED
    assert "slower than the DAP" in first.explanation
    assert first.entries < 2500


def test_a_new_phase_gets_a_new_region(array):
    elf = assemble(f"""
            ldr r2, =20000
            bl early
            ldr r2, =20000
            bl late
            exit
        {counting_loop("early", 3)}
        {counting_loop("late", 5)}
    """)
    run = run_guest(elf, array, patch_all=False, synthesis_latency=2000)
    early, late = (patches(run, elf, label)[0] for label in ("early", "late"))
    assert late.found_at > early.patched_at + early.cycles
    for region in (early, late):
        assert region.patched_at >= region.found_at + 2000
        assert region.instructions > 0.8 * 5 * 20000
        assert region.cycles_saved > 0
