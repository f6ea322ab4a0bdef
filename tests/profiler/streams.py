"""Streams of branches, and the checks that the block and its netlist must both pass."""

import random

import numpy as np

from systemorph.sim.dap.trace import BRANCH_EVENT
from systemorph.sim.harness.job import run_job
from systemorph.sim.profiler.driver import ProfilerDriver
from systemorph.sw.hotpath.path import hot_path
from tests.profiler.reference import BRANCH, CALL, RESUME, RETURN, exact_profile


def timed(branches, gap=3, first=0):
    return np.array([(first + n * gap, *branch) for n, branch in enumerate(branches)], BRANCH_EVENT)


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


def hostile_branches(count):
    rng = random.Random(3)
    return [(rng.randrange(8) * 4, rng.randrange(8) * 4, rng.randrange(3)) for _ in range(count)]


def check_counts_and_walks(simulator, config, programs=25, steps=5000):
    """The tables must equal the exact profile, and each walk the same walk in Python."""
    traces = [list(random_program(random.Random(seed), steps)) for seed in range(programs)]
    runs = [([timed(trace, first=n * 10**6)], 0, True) for n, trace in enumerate(traces)]
    results = run_job(simulator, profile_each, (config, runs))
    endings = set()
    for trace, (tables, counters, walks) in zip(traces, results, strict=True):
        assert (counts_of(tables), tables.heads) == exact_profile(trace)
        assert (counters.events, counters.evicted, counters.dropped) == (steps, 0, 0)
        for head, walk in walks.items():
            path = hot_path(tables, head)
            assert walk == path.route
            endings.add((path.closed, any(edge.kind == RETURN for edge in path.edges)))
    assert len(endings) == 4


def check_accounting(simulator, config, count):
    """Of a branch in every clock, none of which compress, each is counted, evicted or dropped."""
    branches = hostile_branches(count)
    runs = [([timed(branches, 1)], 700, False)]
    [(tables, counters, _)] = run_job(simulator, profile_each, (config, runs))
    counted = counts_of(tables)
    assert counters.events == count == sum(counted.values()) + counters.evicted + counters.dropped
    assert counters.evicted and counters.dropped
    exact, _ = exact_profile(branches)
    assert all(count <= exact[edge] for edge, count in counted.items())
