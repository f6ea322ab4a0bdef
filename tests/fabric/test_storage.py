"""DEL elements, bridges and RAM elements."""

import random

import pytest

from systemorph.rtl.dna_fabric.storage import Delay, Ram
from systemorph.rtl.dna_fabric.words import DELAY, LOOKUP, TABLE_ENTRY, Unit
from tests.fabric.bench import Script, ports, timings, token

BANKS, INDEX = 2, 5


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
                expected = ports("a", enable=1, index=7) if due else ports("a", enable=0)
                if len(samples) > depth:
                    expected["out"] = samples[-1 - depth]
                script.clock(timing | {"a__data": value}, expected)
                if due and advance:
                    samples.append(value)
    script.check(Delay, BANKS, INDEX, capacity)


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
            script.clock(timing | {"a__data": value}, expected)
            if advance and time % 2:
                expected = {"out": token(table[base + (value >> amount) % size])}
    script.check(Ram, BANKS, INDEX, len(table))
