"""DEL elements, bridges and RAM elements."""

import random
from collections import deque
from dataclasses import replace

import pytest

from systemorph.rtl.dna_fabric.storage import Delay, Ram
from systemorph.rtl.dna_fabric.words import DELAY, LOOKUP, REGISTER_FILE, TABLE_ENTRY, Unit
from tests.fabric.bench import GEOMETRY, SHARED, Script, timings, token

BANKS, INDEX = GEOMETRY.banks, 5


@pytest.mark.parametrize("capacity", [1, 8], ids=["bridge", "del"])
def test_a_delay_gives_the_sample_of_depth_intervals_before(capacity):
    rng, script = random.Random(capacity), Script()
    for depth in range(capacity):
        for interval in (1, 3):
            bank, phase = rng.randrange(BANKS), rng.randrange(interval)
            script.subject = word = {"time": {"phase": phase}, "a": {"source": 7}, "depth": depth}
            script.load(bank, [(Unit.ELEMENT, INDEX, DELAY, word)])
            script.switch(bank)
            samples = []
            for time, advance, timing in timings(rng, bank, interval, 20 * interval):
                value, due = rng.getrandbits(37), time % interval == phase
                expected = {"a__source": 7}
                if len(samples) > depth:
                    expected["out"] = samples[-1 - depth]
                script.clock(timing | {"a__wire": value}, expected)
                if due and advance:
                    samples.append(value)
    script.check(Delay, GEOMETRY, INDEX, capacity)


def random_slot(rng, phase):
    route = {name: rng.random() < 0.6 for name in ("capture", "buffered")}
    route |= {name: rng.randrange(REGISTER_FILE) for name in ("write", "read")}
    fields = {"time": {"phase": phase}, "a": {"source": rng.randrange(32)}}
    return fields | {"idle": rng.random() < 0.3, "routes": {"a": route}}


def test_a_shared_input_keeps_values_in_a_file_that_rotates_with_each_iteration():
    """Every unit's inputs are alike, and a DEL shows what its input took."""
    rng, script, buffered = random.Random(3), Script(SHARED), 0
    schedules = {}
    for _ in range(20):
        bank = rng.randrange(BANKS)
        if bank not in schedules or rng.random() < 0.7:
            count = rng.randint(1, SHARED.slots)
            interval = count + rng.randrange(2)
            phases = sorted(rng.sample(range(interval), count))
            schedules[bank] = interval, {phase: random_slot(rng, phase) for phase in phases}
            script.load(
                bank, [(Unit.ELEMENT, INDEX, DELAY, w) for w in schedules[bank][1].values()]
            )
        script.subject = interval, slots = schedules[bank]
        script.switch(bank)
        file, out = deque([None] * REGISTER_FILE), {}
        for time, advance, timing in timings(rng, bank, interval, 21 * interval - 1):
            value, word = rng.getrandbits(37), slots.get(time % interval)
            source = {"a__source": word["a"]["source"]} if word else {}
            script.clock(timing | {"a__wire": value}, out | source)
            if word and advance:
                route = word["routes"]["a"]
                if not word["idle"]:
                    taken = file[route["read"]] if route["buffered"] else value
                    out = {} if taken is None else {"out": taken}
                    buffered += route["buffered"] and taken is not None
                if route["capture"]:
                    file[route["write"]] = value
            if advance and time % interval == interval - 1:
                file.rotate(-1)
    assert buffered > 100
    script.check(Delay, SHARED, INDEX, 1)


def test_a_ram_looks_up_a_bit_field_in_words_that_outlive_its_banks():
    rng, script = random.Random(2), Script()
    table = [rng.choice([0, rng.getrandbits(32), rng.getrandbits(32)]) for _ in range(256)]
    entries = [
        (Unit.TABLE, INDEX, TABLE_ENTRY, {"address": address, "value": value})
        for address, value in enumerate(table)
    ]
    for_another = [(Unit.TABLE, INDEX + 1, TABLE_ENTRY, {"address": at}) for at in range(64)]
    script.load(0, entries + for_another, clear=False)
    for _ in range(30):
        bank, size, amount = rng.randrange(BANKS), 1 << rng.randrange(9), rng.randrange(32)
        base = rng.randint(0, len(table) - size)
        word = {"time": {"phase": 1}, "amount": amount, "mask": size - 1, "base": base}
        script.subject = word
        script.load(bank, [(Unit.ELEMENT, INDEX, LOOKUP, word)])
        script.switch(bank)
        expected = {}
        for time, advance, timing in timings(rng, bank, 2, 17):
            value = rng.getrandbits(32)
            script.clock(timing | {"a__wire": value}, expected)
            if advance and time % 2:
                expected = {"out": token(table[base + (value >> amount) % size])}
    script.check(Ram, replace(GEOMETRY, ram_words=len(table)), INDEX)
