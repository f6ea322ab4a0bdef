"""The whole block, through its tap and its bus."""

import random

import numpy as np
import pytest

from systemorph.rtl.profiler.config import PRESETS, ProfilerConfig
from systemorph.rtl.profiler.registers import Control, Register, Status
from systemorph.sim.harness.build import Simulator, build
from systemorph.sim.harness.job import run_job
from systemorph.sim.profiler.driver import ProfilerDriver, profiler_block
from systemorph.sim.profiler.lookups import ProfilerLookups
from systemorph.sw.hotpath.path import hot_path
from tests.profiler.reference import BRANCH, CALL, RETURN, exact_profile
from tests.profiler.streams import (
    check_accounting,
    check_counts_and_walks,
    counts_of,
    hostile_branches,
    loop,
    profile_each,
    random_program,
    timed,
)

DEFAULT = ProfilerConfig()
TINY = ProfilerConfig(
    queue_depth=16, edge_sets=16, edge_ways=2, head_sets=4, hot_depth=2, path_length=4
)


def simulator_of(config):
    simulator = Simulator.VERILATOR if config == DEFAULT else Simulator.ICARUS
    return build([profiler_block(config)], simulator)


def run(job, argument, config=DEFAULT):
    return run_job(simulator_of(config), job, (config, argument))


def test_tables_equal_the_exact_profile_and_both_walkers_agree():
    check_counts_and_walks(simulator_of(DEFAULT), DEFAULT)


def test_the_small_preset_counts_and_walks_too():
    branches = list(random_program(random.Random(2), 600, functions=3, blocks=4))
    [(tables, _, walks)] = run(profile_each, [([timed(branches)], 0, True)], PRESETS["small"])
    assert (counts_of(tables), tables.heads) == exact_profile(branches)
    assert len(walks) > 1
    assert walks == {head: hot_path(tables, head, longest=32).route for head in tables.heads}


def test_the_walker_stops_at_its_longest_path():
    rings = [[(16 * n + 4, 16 * ((n + 1) % size), BRANCH) for n in range(size)] for size in (4, 5)]
    results = run(profile_each, [([timed(ring * 3, gap=9)], 0, True) for ring in rings], TINY)
    for (tables, _, walks), closed in zip(results, [True, False], strict=True):
        assert (walks[0].blocks, walks[0].closed) == ((0, 16, 32, 48), closed)
        assert hot_path(tables, 0, longest=4).closed == closed


@pytest.mark.parametrize(("config", "count"), [(DEFAULT, 100_000), (TINY, 1500)])
def test_every_event_of_a_hostile_stream_is_counted_evicted_or_dropped(config, count):
    check_accounting(simulator_of(config), config, count)


def test_results_depend_on_guest_time_and_not_on_batches():
    events = timed(hostile_branches(400), 1)
    events["cycle"] = np.cumsum(random.Random(4).choices([1, 2, 90], [200, 50, 1], k=400))
    whole = run(profile_each, [([events], 0, False)], TINY)
    assert whole[0][1].dropped
    assert run(profile_each, [(np.array_split(events, 37), 0, False)], TINY) == whole
    if_slow = run(profile_each, [([timed(hostile_branches(400), 8)], 0, False)], TINY)
    assert not if_slow[0][1].dropped


@pytest.mark.parametrize(("edges", "gap"), [(1, 1), (3, 1), (64, 2)])
def test_the_tightest_loops_lose_nothing(edges, gap):
    ring = [(0x100 + 4 * n, 0x100 + 4 * ((n + 1) % edges), BRANCH) for n in range(edges)]
    branches = ring * (20_000 // edges)
    [(tables, counters, _)] = run(profile_each, [([timed(branches, gap)], 0, False)])
    assert counters.dropped == 0
    assert counts_of(tables) == exact_profile(branches)[0]


def test_a_new_phase_displaces_an_old_one_only_through_ageing():
    def phase(base, rounds):
        return [each for n in range(16 * rounds) for each in loop(base + 16 * (n % 16), 40)]

    def new_share(ageing_period):
        events = timed(phase(0x1000, 2) + phase(0x2000, 2))
        [(tables, _, _)] = run(profile_each, [([events], ageing_period, False)], TINY)
        return sum(head >= 0x2000 for head in tables.heads) / len(tables.heads)

    assert new_share(0) <= 0.5
    assert new_share(128) == 1


def test_a_rare_edge_of_a_hot_loop_outlives_ageing():
    rare = [(0x108, 0x10C, BRANCH), (0x110, 0x100, BRANCH)]
    branches = loop(0x100, 10) + rare + loop(0x100, 300_000)
    [(tables, counters, _)] = run(profile_each, [([timed(branches)], 32768, False)])
    assert counters.evicted > 200_000
    assert counts_of(tables)[0x10C, 0x110, 0x100, BRANCH] == 1


async def watch_heads(dut, argument):
    config, phases = argument
    profiler, raised = ProfilerDriver(dut, config), []
    await profiler.start(threshold=100, ageing_period=1000)
    for events in phases:
        await profiler.feed(events)
        await profiler.counters()  # flushes
        raised.append(await profiler.hot_heads())
    return raised


def test_a_head_is_raised_at_the_threshold_and_again_after_ageing():
    calls = [(0x500, 0x400, CALL), (0x404, 0x300, RETURN)] * 150
    phases = [loop(0x101, 99) + calls, loop(0x101, 1), loop(0x101, 300), loop(0x101, 900)]
    events = [timed(phase, first=n * 10**5) for n, phase in enumerate(phases)]
    assert run(watch_heads, events) == [[], [0x101], [], [0x101]]


async def count_with_calls(dut, argument):
    config, events = argument
    profiler = ProfilerDriver(dut, config)
    await profiler.start(threshold=20, ageing_period=0, count_calls=True)
    await profiler.feed(events)
    return await profiler.read_tables(), await profiler.hot_heads()


def test_on_request_the_targets_of_calls_are_heads_too():
    calls = [(0x100, 0x400, CALL), (0x404, 0x104, RETURN)] * 20
    branches = [*random_program(random.Random(2), 1500), *calls]
    tables, raised = run(count_with_calls, timed(branches))
    edges, heads = exact_profile(branches, count_calls=True)
    assert (counts_of(tables), tables.heads) == (edges, heads)
    assert set(raised) == {head for head, count in heads.items() if count >= 20}
    assert 0x400 in raised


async def look_up(dut, argument):
    config, batches = argument
    profiler, rng = ProfilerLookups(dut, config), random.Random(3)
    await profiler.start(ageing_period=256, count_calls=True)
    for events in batches:
        await profiler.feed(events)
        before = profiler.transfers
        tables = await profiler.read_tables()
        assert profiler.transfers - before > 2 * (config.edge_entries + config.head_entries)
        starts = sorted(set(events["target"].tolist()))
        some = rng.sample(starts, len(starts) // 2)
        assert await profiler.head_counts(some) == {at: tables.heads.get(at, 0) for at in some}
        assert await profiler.edges_from(some) == [e for e in tables.edges if e.block_start in some]
    before = profiler.transfers
    edges = await profiler.edges_from([tables.edges[0].block_start])
    return len(edges), profiler.transfers - before


@pytest.mark.parametrize("config", [DEFAULT, TINY])
def test_single_entries_equal_the_whole_tables_even_as_sets_overflow(config):
    programs = [random_program(random.Random(seed), 150) for seed in range(4)]
    batches = [timed(list(each), first=n * 10**4) for n, each in enumerate(programs)]
    edges, transfers = run(look_up, batches, config)
    assert edges > 0
    assert transfers < 60


def test_a_head_that_finds_the_queue_full_is_raised_later():
    phases = [loop(0x10, 100) + loop(0x20, 100) + loop(0x30, 100), loop(0x30, 1)]
    assert run(watch_heads, list(map(timed, phases)), TINY) == [[0x10, 0x20], [0x30]]


async def use_registers(dut, argument):
    profiler = ProfilerDriver(dut, argument[0])
    resets = {each: await profiler.read(each) for each in Register if each.value.reset}
    assert resets == {each: each.value.reset for each in resets}

    await profiler.start(threshold=5)
    await profiler.write(Register.CONTROL, 0)
    await profiler.write(Register.FILTER_LOW, 0x208)
    await profiler.write(Register.FILTER_HIGH, 0x208)
    await profiler.feed(timed(loop(0x100, 7) + loop(0x200, 8) + loop(0x300, 9)))
    await profiler.write(Register.CONTROL, Control.FREEZE)
    await profiler.feed(timed(loop(0x200, 50)))
    assert (await profiler.read_tables()).heads == {0x200: 8}

    assert await profiler.hot_heads() == []  # the interrupt is off
    assert await profiler.read(Register.STATUS) == Status.HOT
    await profiler.write(Register.CONTROL, Control.INTERRUPT_ENABLE)
    assert await profiler.hot_heads() == [0x200]

    await profiler.start()
    assert (await profiler.read_tables()).edges == ()
    assert (await profiler.counters()).events == 0


def test_filter_freeze_interrupt_and_clear():
    run(use_registers, None)
