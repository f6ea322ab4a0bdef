"""Finding a run that goes wrong late, and in memory alone."""

from systemorph.rtl.dna_fabric.geometry import SMALL
from systemorph.sim.runtime import audit
from systemorph.sim.runtime.cosimulate import build_system
from systemorph.sim.runtime.model import ModelGuest
from systemorph.sim.runtime.settings import Settings
from tests.guests import build_assembly

SPOILT_RUN = 300
SPOILT_BYTE = 0x8000 + 0x800


async def spoil_memory_in_one_run(dut, argument):
    job, task = argument
    run, count = ModelGuest.run_stub, 0

    async def spoiling(guest, deadline):
        nonlocal count
        count += 1
        if count == SPOILT_RUN:
            guest.machine.memory.buffer[SPOILT_BYTE] = 7
        return await run(guest, deadline)

    ModelGuest.run_stub = spoiling
    return await job(dut, task)


def test_the_first_bad_run_is_found_between_two_comparisons_of_memory(monkeypatch):
    elf = build_assembly("""
            mov r4, #400
        1:  mov r2, #20
        2:  add r5, r5, r2
            subs r2, r2, #1
            bne 2b
            mrs r3, cpsr
            subs r4, r4, #1
            bne 1b
            exit
    """)
    settings = Settings(
        elf=elf, geometry=SMALL, synthesis_latency=0, patch_all=True, threshold=8, quantum=256
    )
    system = build_system(settings)
    assert audit.find_bad_run(system, settings) is None

    run_job = audit.run_job
    monkeypatch.setattr(
        audit, "run_job", lambda build, *job: run_job(build, spoil_memory_in_one_run, job)
    )
    bad = audit.find_bad_run(system, settings)
    assert (bad.number, bad.head) == (SPOILT_RUN, 0x8004)
    assert bad.difference.startswith(f"memory at {SPOILT_BYTE:#010x}")
