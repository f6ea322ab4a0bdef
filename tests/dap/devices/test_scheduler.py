"""The preemptive scheduler of examples/, and the profile of its tasks."""

import pytest

from systemorph.cli.run import run_program
from tests.dap.devices.boards import SCHEDULER, scheduler

ROUNDS = 10
ENTRY_CYCLES = {False: 4 + 5 + 4, True: 2 + 5 + 4}  # the fetch that is dropped, and the vector's


def expected_output():
    total = state = 1
    for _ in range(ROUNDS):
        for index in range(256):
            total = ((total ^ index * index & 255) * 33 + (total >> 27)) % 2**32
        for _ in range(500):
            state ^= state << 13 & 2**32 - 1
            state ^= state >> 17
            state ^= state << 5 & 2**32 - 1
    return f"{total:08x}\n{state:08x}\n"


def profile(tick_cycles, thumb):
    elf = scheduler(f"-DROUNDS={ROUNDS}", f"-DTICK_CYCLES={tick_cycles}", thumb=thumb)
    result = run_program(elf, target=str(SCHEDULER / "board.toml"), profile=True)
    assert (result.exit_code, result.stdout, result.warnings) == (0, expected_output(), [])
    assert sum(row.cycles for row in result.functions) == result.busy_cycles < result.cycles
    return result, {row.name: row for row in result.functions}


@pytest.mark.parametrize("thumb", [False, True])
def test_preemption_costs_a_tasks_functions_only_the_entries_to_the_vector(thumb):
    calm, undisturbed = profile(10_000_000, thumb)
    hectic, preempted = profile(2000, thumb)
    ticks = hectic.interrupts["taken"]
    assert 0.9 * hectic.cycles < 2000 * ticks < hectic.cycles  # the timer starts after start-up
    assert preempted["on_tick"].calls == preempted["switch_task"].calls == ticks
    assert calm.busy_cycles < calm.cycles / 100
    entries = 0
    for name in "checksum", "scramble":
        assert preempted[name].calls == undisturbed[name].calls == ROUNDS
        count, rest = divmod(preempted[name].cycles - undisturbed[name].cycles, ENTRY_CYCLES[thumb])
        assert (rest, count > 20) == (0, True)
        entries += count
    assert entries <= ticks
