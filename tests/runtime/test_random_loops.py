"""Random loops on the RTL, with memory that is late and not ready at random."""

import pytest

from systemorph.rtl.dna_fabric.geometry import DEEP, FPGA, PAPER, SMALL
from systemorph.rtl.profiler.config import ProfilerConfig
from systemorph.sim.dap.machine import Machine
from systemorph.sim.dap.target import load_target
from systemorph.sim.harness.job import run_job
from systemorph.sim.runtime.accelerate import drive
from systemorph.sim.runtime.cosimulate import build_system, compare
from systemorph.sim.runtime.settings import Settings
from systemorph.sw.synthesis.planning.planner import RegionStyle
from systemorph.sw.toolchain.elf import read_elf
from tests.guests import build_assembly
from tests.runtime.random_geometries import random_geometries, resident
from tests.runtime.random_loops import TRIPS, program

RANDOM = random_geometries(seed=0, count=6)
# The first calls make a loop hot. The others end it before, as and after its pipeline fills.
FEW_TRIPS = [24, 24, 24, 0, 1, 2, 3, 5, 9, 20]
LOOPS_IN_A_PROGRAM = 200
LOOPS_IN_A_CASE = 500
# Each geometry, its cases, and the lengths of its loops. Most are where they cost least.
CAMPAIGN = [
    (PAPER, 2, (8, 16, 32)),
    (FPGA, 8, (5, 8, 16, 5, 32)),
    *((geometry, 5, (3, 4, 6)) for geometry in RANDOM),
]


def interpreter(settings, trace_branches):
    """No loop runs long enough to repay its translation."""
    guest, target = read_elf(settings.elf), load_target("dap")
    return Machine(guest, target, trace_branches=trace_branches, translate_after=None)


async def accelerate_interpreted(dut, settings):
    return await drive(dut, interpreter(settings, trace_branches=True), settings)


def loops_verified_on_the_array(seed, loops, length, geometry, calls=TRIPS):
    # Reading the usual tables costs more than mapping, but the presets' simulators have them.
    tables = {"edge_sets": 32, "head_sets": 16} if geometry in RANDOM else {}
    settings = Settings(
        elf=build_assembly(program(seed, loops, length, calls)),
        geometry=geometry,
        profiler=ProfilerConfig(**tables),
        jitter=1 + seed,
        regions=RegionStyle.SINGLE_PATH if seed % 7 == 6 else RegionStyle.FULL,
        synthesis_latency=0,
        max_cycles=20_000_000,
        patch_all=True,
        threshold=8,
        ageing_period=256,
        quantum=256,
    )
    run = run_job(build_system(settings), accelerate_interpreted, settings)
    comparison = compare(run, interpreter(settings, trace_branches=False), settings)
    assert comparison.mismatch is None, settings
    assert run.snapshot.exit_code == 0
    ran = {region.function for region in run.regions if region.instructions}
    return sum(str(function).startswith("loop") for function in ran)


@pytest.mark.parametrize(
    ("geometry", "length"),
    [(SMALL, 5), (FPGA, 12), (PAPER, 16), (DEEP, 12)],
    ids=["small", "fpga", "paper", "deep"],
)
def test_random_loops_keep_their_results(geometry, length):
    assert loops_verified_on_the_array(0, 50, length, geometry) >= 25


def test_the_campaign_is_20_000_loops_on_every_kind_of_hardware():
    assert LOOPS_IN_A_CASE * sum(cases for _, cases, _ in CAMPAIGN) == 20_000
    for shared in (False, True):
        kind = [geometry for geometry in RANDOM if geometry.shared == shared]
        assert {geometry.port_bits for geometry in kind} == {32, 64, 128}
        assert {geometry.shadow_registers for geometry in kind} == {0, 1, 2}
        for name in ("load_latency", "multiplier_bits", "segments", "store_lanes"):
            assert len({getattr(geometry, name) for geometry in kind}) == 2
    assert {geometry.write_ports for geometry, _, _ in CAMPAIGN} == {1, 2, 4, 8, 16}


CASES = {
    f"{geometry.name}-{case}": (geometry, lengths)
    for geometry, cases, lengths in CAMPAIGN
    for case in range(cases)
}
CASES |= {"deep-0": (DEEP, (5, 8, 16, 32)), "resident-0": (resident(RANDOM[0]), (3, 4, 6))}


@pytest.mark.long
@pytest.mark.parametrize("case", CASES)
def test_five_hundred_random_loops_keep_their_results(case):
    geometry, lengths = CASES[case]
    first_seed, missing = 101 * (1 + list(CASES).index(case)), LOOPS_IN_A_CASE
    for seed in range(first_seed, first_seed + 12):
        loops = min(LOOPS_IN_A_PROGRAM, 20 + missing * 3 // 2)
        length = lengths[seed % len(lengths)]
        missing -= loops_verified_on_the_array(seed, loops, length, geometry, FEW_TRIPS)
        if missing <= 0:
            break
    assert missing <= 0
