"""That `verified` can turn false, and that results depend on simulated time alone."""

from systemorph.rtl.dna_fabric.geometry import SMALL
from systemorph.sim.harness.build import Simulator
from systemorph.sim.harness.job import run_job
from systemorph.sim.runtime.accelerate import accelerate, make_machine
from systemorph.sim.runtime.cosimulate import build_system, compare, cosimulate
from systemorph.sim.runtime.settings import Settings
from tests.guests import build_assembly
from tests.runtime.corruption import KEY, corrupting_the_key


def scrambler(trips):
    elf = build_assembly(f"""
            ldr r0, =buffer
            ldr r2, ={trips}
        1:  ldrh r3, [r0], #2
            mla r5, r3, r2, r5
            eor r5, r5, #{KEY}
            strb r5, [r0, #2]
            subs r2, r2, #1
            bne 1b
            exit
        .data
        buffer: .fill {trips + 2}, 2, 0x1234
    """)
    return Settings(
        elf=elf,
        geometry=SMALL,
        synthesis_latency=0,
        max_cycles=100_000,
        patch_all=True,
        threshold=8,
        ageing_period=256,
        quantum=64,
    )


async def accelerate_with_a_corrupt_word(dut, settings):
    with corrupting_the_key():
        return await accelerate(dut, settings)


def simulated_part(comparison):
    assert comparison.mismatch is None
    assert comparison.accelerated.ledger.dna_instructions > 0
    return comparison.accelerated


def test_one_corrupt_configuration_word_is_a_mismatch():
    settings = scrambler(500)
    run = run_job(build_system(settings), accelerate_with_a_corrupt_word, settings)
    comparison = compare(run, make_machine(settings, trace_branches=False), settings)
    assert run.snapshot.exit_code == 0
    assert comparison.mismatch.startswith(("r3: ", "r5: ", "memory at"))


def test_two_runs_are_identical_whatever_the_hash_seed(monkeypatch):
    runs = []
    for seed in "12":
        monkeypatch.setenv("PYTHONHASHSEED", seed)
        runs.append(simulated_part(cosimulate(scrambler(500))))
    assert runs[0] == runs[1]


def test_icarus_and_verilator_give_the_same_cycles_and_results():
    icarus, verilator = (
        simulated_part(cosimulate(scrambler(250), simulator))
        for simulator in (Simulator.ICARUS, Simulator.VERILATOR)
    )
    assert icarus == verilator
