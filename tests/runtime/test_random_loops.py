import pytest

from systemorph.rtl.dna_fabric.geometry import PAPER, SMALL
from systemorph.sim.runtime.cosimulate import cosimulate
from systemorph.sim.runtime.settings import Settings
from tests.guests import build_assembly
from tests.runtime.random_loops import program


def loops_verified_on_the_array(seed, loops, length, geometry):
    settings = Settings(
        elf=build_assembly(program(seed, loops, length)),
        geometry=geometry,
        synthesis_latency=0,
        max_cycles=20_000_000,
        patch_all=True,
        threshold=16,
        ageing_period=256,
        quantum=256,
    )
    comparison = cosimulate(settings)
    assert comparison.mismatch is None, f"seed {seed}"
    assert comparison.accelerated.snapshot.exit_code == 0
    ran = {region.function for region in comparison.accelerated.regions if region.instructions}
    return sum(str(function).startswith("loop") for function in ran)


@pytest.mark.parametrize(("geometry", "length"), [(SMALL, 5), (PAPER, 16)], ids=["small", "paper"])
def test_random_loops_keep_their_results(geometry, length):
    assert loops_verified_on_the_array(0, 50, length, geometry) >= 25


@pytest.mark.long
@pytest.mark.parametrize("first_seed", [1000, 2000])
def test_a_thousand_random_loops_keep_their_results(first_seed):
    shapes = [(SMALL, 5), (PAPER, 8), (PAPER, 16), (PAPER, 32)]
    verified = 0
    for seed in range(first_seed, first_seed + 60):
        geometry, length = shapes[seed % len(shapes)]
        verified += loops_verified_on_the_array(seed, 50, length, geometry)
        if verified >= 1000:
            break
    assert verified >= 1000
