"""The whole block, through its tap and its bus."""

import random
from pathlib import Path

import numpy as np
import pytest

from systemorph.rtl.profiler.registers import Control, Register, Status
from systemorph.sim.harness.build import Simulator, build
from systemorph.sim.harness.job import run_job
from systemorph.sim.profiler.driver import EVENT, ProfilerConfig, ProfilerDriver, profiler_block
from systemorph.sw.hotpath.path import hot_path
from tests.profiler.reference import BRANCH, CALL, RESUME, RETURN, exact_profile

DEFAULT = ProfilerConfig()
TINY = ProfilerConfig(edge_sets=16, edge_ways=2, head_sets=4, hot_depth=2, path_length=4)


def run(job, argument, config=DEFAULT):
    simulator = Simulator.VERILATOR if config == DEFAULT else Simulator.ICARUS
    return run_job(build([profiler_block(config)], simulator), job, (config, argument))


def timed(branches, gap=3, first=0):
    return np.array([(first + n * gap, *branch) for n, branch in enumerate(branches)], EVENT)


def counts_of(tables):
    return {(e.block_start, e.source, e.target, e.kind): e.count for e in tables.edges}


def loop(head, trips):
    return [(0, head, RESUME)] + [(head + 8, head, BRANCH)] * trips


def random_program(rng, steps, functions=6, blocks=10):
    """The branches of a walk through functions with biased jumps and calls, in both states."""
    starts = [0x8000 + 0x400 * n + n % 2 for n in range(functions)]
    endings = {}
    for number, start in enumerate(starts):
        own = range(start, start + 16 * blocks, 16)
        for block in own[:-1]:
            if starts[number + 1 :] and rng.random() < 0.2:
                endings[block] = CALL, rng.choice(starts[number + 1 :]), 1
            else:
                endings[block] = BRANCH, rng.choice(own), rng.uniform(0.05, 0.8)
        endings[own[-1]] = (RETURN, None, 1) if number else (BRANCH, start, 1)
    block, stack = starts[0], []
    yield 0, block, RESUME
    for _ in range(steps):
        kind, target, chance = endings[block]
        if kind == CALL:
            stack.append(block + 16)
        elif kind == RETURN:
            target = stack.pop()
        elif rng.random() > chance:
            target = block + 16
        yield block + 12, target, kind
        block = target


async def profile_each(dut, argument):
    config, runs = argument
    profiler, results = ProfilerDriver(dut, config), []
    for batches, ageing_period, walking in runs:
        await profiler.start(ageing_period=ageing_period)
        for batch in batches:
            await profiler.feed(batch)
        tables = await profiler.read_tables()
        walks = {head: await profiler.walk(head) for head in tables.heads if walking}
        results.append((tables, await profiler.counters(), walks))
    return results


def test_tables_equal_the_exact_profile_and_both_walkers_agree():
    programs = [list(random_program(random.Random(seed), 5000)) for seed in range(25)]
    runs = [([timed(branches, first=n * 10**6)], 0, True) for n, branches in enumerate(programs)]
    endings = set()
    for branches, (tables, counters, walks) in zip(programs, run(profile_each, runs), strict=True):
        assert (counts_of(tables), tables.heads) == exact_profile(branches)
        assert (counters.events, counters.evicted, counters.dropped) == (5000, 0, 0)
        for head, walk in walks.items():
            path = hot_path(tables, head)
            assert walk.blocks == tuple(edge.block_start for edge in path.edges)
            assert walk.closed == path.closed
            endings.add((path.closed, any(edge.kind == RETURN for edge in path.edges)))
    assert len(endings) == 4


def test_the_walker_stops_at_its_longest_path():
    rings = [[(16 * n + 4, 16 * ((n + 1) % size), BRANCH) for n in range(size)] for size in (4, 5)]
    results = run(profile_each, [([timed(ring * 3, gap=9)], 0, True) for ring in rings], TINY)
    for (tables, _, walks), closed in zip(results, [True, False], strict=True):
        assert (walks[0].blocks, walks[0].closed) == ((0, 16, 32, 48), closed)
        assert hot_path(tables, 0, longest=4).closed == closed


def hostile_branches(count):
    rng = random.Random(3)
    return [(rng.randrange(8) * 4, rng.randrange(8) * 4, rng.randrange(3)) for _ in range(count)]


@pytest.mark.parametrize(("config", "count"), [(DEFAULT, 100_000), (TINY, 1500)])
def test_every_event_of_a_hostile_stream_is_counted_evicted_or_dropped(config, count):
    branches = hostile_branches(count)
    [(tables, counters, _)] = run(profile_each, [([timed(branches, 1)], 700, False)], config)
    counted = counts_of(tables)
    assert counters.events == count == sum(counted.values()) + counters.evicted + counters.dropped
    assert counters.evicted and counters.dropped
    exact, _ = exact_profile(branches)
    assert all(count <= exact[edge] for edge, count in counted.items())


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


def test_the_manual_lists_the_register_table():
    manual = (Path(__file__).parents[2] / "docs/profiler.md").read_text()
    for register in Register:
        about = register.value
        row = f"| {4 * about.address:#04x} | `{register.name}` | {about.access.value} |"
        assert f"{row} {about.meaning} |" in manual
