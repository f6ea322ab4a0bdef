import random
from collections import Counter

import pytest

from systemorph.rtl.profiler.compressor import Compressor
from systemorph.rtl.profiler.config import ProfilerConfig
from systemorph.rtl.profiler.queue import Queue
from systemorph.rtl.profiler.selector import Selector
from systemorph.rtl.profiler.table import CountTable, TableShape
from tests.profiler.bench import clock, play, run_part
from tests.profiler.reference import BRANCH, RESUME, ReferenceTable

CONFIG = ProfilerConfig(address_bits=8, compressor_depth=3, compressor_window=16)


def test_the_selector_extends_filters_and_marks_branches():
    rng = random.Random(1)
    clocks = [
        {
            "tap__valid": rng.random() < 0.8,
            "tap__source": rng.randrange(12),
            "tap__target": rng.randrange(12),
            "tap__kind": rng.randrange(4),
            "enable": rng.random() < 0.9,
            "low": 2,
            "high": 9,
        }
        for _ in range(600)
    ]
    seen = run_part(play, (clocks, ["valid", "edge"]), Selector, CONFIG)

    start = 0
    for given, after in zip(clocks, seen[1:], strict=False):
        valid, source, target, kind, enable, *_ = given.values()
        assert after["valid"] == (valid and enable and kind != RESUME and 2 <= source <= 9)
        if valid:
            backward = kind == BRANCH and target <= source
            assert after["edge"] == start | source << 8 | target << 16 | kind << 24 | backward << 26
            start = target


def compress(edges, flushes=()):
    """The (clock, edge, count) of each message. An edge of None is a clock without one."""
    clocks = [
        {"valid": edge is not None, "edge": edge or 0, "flush": n in flushes or n >= len(edges)}
        for n, edge in enumerate([*edges, *[None] * 6])
    ]
    seen = run_part(play, (clocks, ["message_valid", "message", "idle"]), Compressor, CONFIG)
    assert seen[-1]["idle"]
    return [
        (n, each["message"] % 2**27, each["message"] >> 27)
        for n, each in enumerate(seen)
        if each["message_valid"]
    ]


def test_the_compressor_neither_loses_nor_invents_a_count():
    rng = random.Random(2)
    edges = []
    for _ in range(60):
        live = [rng.randrange(8) << rng.choice([0, 12, 24]) for _ in range(rng.randint(1, 5))]
        gaps = rng.choice([0, 0.3, 0.8])
        edges += [None if rng.random() < gaps else rng.choice(live) for _ in range(50)]
    totals = Counter()
    for n, edge, count in compress(edges, flushes=set(rng.sample(range(len(edges)), 30))):
        totals[edge] += count
        assert 0 < count <= CONFIG.compressor_window
        assert totals[edge] <= edges[:n].count(edge)
    assert totals == Counter(edge for edge in edges if edge is not None)


def test_a_loop_that_fits_the_compressor_sends_one_message_an_edge_in_each_window():
    assert [message[1:] for message in compress([5, 6] * 24)] == [(5, 8), (6, 8)] * 3


@pytest.mark.parametrize("ram_latency", [1, 2])
def test_the_queue_holds_its_depth_and_gives_each_word_in_order_once_it_is_due(ram_latency):
    rng = random.Random(5)
    clocks = [
        {"w_en": rng.random() < writes, "w_data": rng.randrange(256), "r_en": rng.random() < reads}
        for writes, reads in [(0.9, 0.3), (0.3, 0.9), (1, 1), (0.5, 0.5)]
        for _ in range(150)
    ]
    outputs = ["w_rdy", "r_rdy", "r_data", "empty"]
    seen = run_part(play, (clocks, outputs), Queue, 8, 4, ram_latency)
    held = []
    for now, (given, shown) in enumerate(zip(clocks, seen, strict=True)):
        assert (shown["w_rdy"], shown["empty"]) == (len(held) < 4, not held)
        assert shown["r_rdy"] == (bool(held) and held[0][0] <= now)
        if shown["r_rdy"] and given["r_en"]:
            assert shown["r_data"] == held.pop(0)[1]
        if shown["w_rdy"] and given["w_en"]:
            held.append((now + 1 + ram_latency, given["w_data"]))
    assert not all(shown["w_rdy"] for shown in seen)


async def exercise_table(dut, argument):
    rounds, entries = argument
    quiet = {"valid": 0, "age": 0, "read__start": 0, "read__entry": 0, "key": 0, "set": 0}
    quiet |= {"amount": 0, "hold": 0, "threshold": 20, "may_raise": 1}
    outputs = ["ready", "idle", "lost", "raised", "raised_key"]
    outputs += ["read__busy", "read__key", "read__count"]
    lost, raised, results = 0, [], []

    async def step(until=None, **inputs):
        nonlocal lost
        while True:
            seen = await clock(dut, quiet | inputs, outputs)
            lost += seen["lost"]
            if seen["raised"]:
                raised.append(seen["raised_key"])
            if until is None or seen[until]:
                return seen

    for _ in range(8):
        await clock(dut, quiet | {"rst": 1})
    for additions in rounds:
        for index, key, amount in additions:
            await step("ready", valid=1, set=index, key=key, amount=amount)
        await step("idle")
        await step(age=1)
        await step("idle")
        contents = {}
        for entry in range(entries):
            seen = await step(read__start=1, read__entry=entry)
            while (seen := await step())["read__busy"]:
                pass
            if seen["read__count"]:
                contents[seen["read__key"]] = seen["read__count"]
        results.append((contents, lost, list(raised)))
    return results


@pytest.mark.parametrize(("ways", "ram_latency"), [(1, 1), (4, 2)])
def test_the_table_counts_displaces_ages_and_raises_as_the_reference_does(ways, ram_latency):
    rng = random.Random(ways)
    keys = range(64)
    rounds = []
    for _ in range(5):
        chosen = rng.choices(keys, [rng.random() ** 8 for _ in keys], k=200)
        rounds.append([(key % 8, key, rng.randint(1, 15)) for key in chosen])
    shape = TableShape(
        key_bits=6, amount_bits=4, count_bits=7, sets=8, ways=ways, ram_latency=ram_latency
    )
    results = run_part(exercise_table, (rounds, 8 * ways), CountTable, shape, raises=True)

    reference = ReferenceTable(8, ways, limit=64, threshold=20)
    for additions, result in zip(rounds, results, strict=True):
        for addition in additions:
            reference.add(*addition)
        reference.age()
        assert result == (reference.contents(), reference.lost, reference.raised)


@pytest.mark.parametrize("bad", [{"edge_sets": 100}, {"count_bits": 8}, {"address_bits": 64}])
def test_a_bad_parameter_is_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        ProfilerConfig(**bad)
