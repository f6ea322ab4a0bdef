import pytest

from systemorph.sim.runtime.accelerate import make_machine
from systemorph.sim.runtime.settings import Settings
from systemorph.sim.runtime.timeline import Mark, break_even
from tests.guests import build_assembly


@pytest.mark.parametrize(
    ("cycles", "even"),
    [([110, 190, 280, 350], 200), ([90, 210, 280, 350], 300), ([90, 190, 280, 400], None)],
)
def test_a_run_breaks_even_where_it_takes_the_lead_for_good(cycles, even):
    settings = Settings(elf=build_assembly("1: add r0, r0, #1; b 1b"))  # a cycle each
    marks = [Mark(taken, 0, 0, 100 * n) for n, taken in enumerate([0, *cycles])]
    assert break_even(marks, make_machine(settings, trace_branches=False)) == even
