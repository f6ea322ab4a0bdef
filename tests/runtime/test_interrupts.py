"""Interrupts while a loop runs on the array."""

from dataclasses import replace

import pytest

from systemorph.cli.simulate import simulate
from systemorph.rtl.dna_fabric.geometry import SMALL
from systemorph.sim.harness.job import run_job
from systemorph.sim.runtime.accelerate import make_machine
from systemorph.sim.runtime.cosimulate import build_system, compare, cosimulate
from systemorph.sim.runtime.settings import Settings
from systemorph.sim.runtime.training import train
from tests.dap.devices.boards import SCHEDULER, START_TICKS, firmware, scheduler, target
from tests.runtime.corruption import KEY
from tests.runtime.test_verification import accelerate_with_a_corrupt_word

PERIOD = 400
# The handler reads what the loop wrote last, and changes what the loop reads.
HANDLER = """ldr r8, [r0, #-4]; eor r9, r8, r9, ror #3; str r9, [r6]; get r8, COUNT; add r7, r8
    add r11, #1; put TICK_ACK, 1; subs pc, lr, #4"""
MAIN = f"""mov r0, #0x4000; mov r6, #0x3000; ldr r2, =6000; put LOAD, {PERIOD}; {START_TICKS}
    1: ldr r3, [r6]; add r3, r3, r2, lsl #2; eor r3, #{KEY}; add r3, r2; str r3, [r0], #4
    subs r2, #1; bne 1b; exit"""


def settings():
    return Settings(
        elf=firmware(MAIN, HANDLER),
        board=target().board,
        geometry=SMALL,
        synthesis_latency=0,
        patch_all=True,
        threshold=8,
        ageing_period=256,
        quantum=512,
    )


def test_every_tick_is_taken_in_time_and_sees_a_state_that_the_processor_could_have_had():
    comparison = cosimulate(settings())
    run = comparison.accelerated
    assert comparison.mismatch is None
    assert run.ledger.dna_instructions > 0.8 * run.instructions
    assert (run.interrupts.taken, run.interrupts.lost_ticks) == (run.cycles // PERIOD, 0)
    # The bound of docs/boards.md: a stub, a load, and an iteration. No run pays for all of it.
    (region,) = run.regions
    stub = (region.cycles - region.contexts[0].cycles) // region.entries
    bound = stub + region.configuration_cycles + 2 * region.contexts[0].latency
    assert 0 < run.array_delay <= bound < PERIOD / 2
    assert run.array_delay < run.interrupts.worst_latency <= bound + 1


WORK = "mov r2, #250; 2: add r3, r3, r2; eor r4, r4, r3, ror #3; subs r2, #1; bne 2b"


@pytest.mark.parametrize(
    "ending", ["mov r5, r7; 3: cmp r5, r7; beq 3b; b 1b", "subs r6, #1; bne 1b; b ."]
)
def test_firmware_that_waits_for_ticks_gains_only_busy_cycles(ending):
    main = f"mov r6, #12; put LOAD, 2000; {START_TICKS}; 1: {WORK}; {ending}"
    elf = firmware(main, "add r7, #1; put TICK_ACK, 1; subs pc, lr, #4")
    comparison = cosimulate(replace(settings(), elf=elf, max_cycles=41_500))
    run = comparison.accelerated
    assert (comparison.mismatch, run.warnings) == (None, [])
    assert comparison.speedup == pytest.approx(1, abs=0.01)
    busy_alone = comparison.baseline_cycles - comparison.baseline_idle_cycles
    assert run.cycles - run.idle_cycles < 0.9 * busy_alone


def test_a_wait_that_passed_for_work_on_the_array_is_warned_of():
    wait = "3: .rept 20; nop; .endr; b 3b"
    main = f"mov r6, #12; put LOAD, 2000; {START_TICKS}; 1: {WORK}; subs r6, #1; bne 1b; {wait}"
    elf = firmware(main, "put TICK_ACK, 1; subs pc, lr, #4")
    comparison = cosimulate(replace(settings(), elf=elf, max_cycles=41_500))
    assert "no measurement" in comparison.accelerated.warnings[-1]


@pytest.mark.long
def test_a_wrong_array_is_still_a_mismatch():
    given = settings()
    run = run_job(build_system(given), accelerate_with_a_corrupt_word, given)
    assert compare(run, make_machine(given, trace_branches=False), given).mismatch


@pytest.mark.long
def test_a_run_that_is_cut_short_is_compared_as_far_as_it_got():
    comparison = cosimulate(replace(settings(), max_cycles=9000))
    assert comparison.mismatch is None
    assert comparison.baseline_instructions >= comparison.accelerated.instructions


@pytest.mark.long
@pytest.mark.parametrize("geometry", ["small", "fpga"])
def test_the_schedulers_tasks_run_on_the_array(geometry, tmp_path):
    options = {"geometry": geometry, "synthesis_latency": 10_000, "out": tmp_path}
    result = simulate([scheduler()], target=str(SCHEDULER / "board.toml"), **options)
    assert (result.verified, result.stdout) == (True, "e899b6a4\ned7b854d\n")
    assert result.report["interrupts"]["lost_ticks"] == 0
    assert result.report["accelerated"]["dna_instructions"] > 50_000
    assert not any(r["entries"] for r in result.report["regions"] if r["function"] == "sleep_until")


@pytest.mark.long
def test_firmware_with_interrupts_runs_from_an_image():
    image, trial, _ = train(replace(settings(), caches=True))
    assert image and trial.mismatch is None
    run = trial.accelerated
    assert run.interrupts.taken > 10
    assert run.ledger.dna_instructions > run.instructions // 2
