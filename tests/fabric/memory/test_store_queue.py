"""The store queue against stores applied to a byte array in program order."""

import random
from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import pytest

from systemorph.rtl.dna_fabric.memory.buffers import drain
from systemorph.rtl.dna_fabric.memory.store_queue import StoreQueue
from tests.fabric.bench import GEOMETRY, Partly, Script, ports, run_block, some_fields
from tests.fabric.memory.model import overlaid

DEPTH = GEOMETRY.store_queue
WORDS = (3, 4, 5, 9)  # in three lines or more; the bytes around them must never change
MASKS = (0, 1, 2, 4, 8, 3, 12, 15)
NUMBERS = 4096


class Store(NamedTuple):
    address: int
    mask: int
    data: int


def transfer(geometry):
    return drain(geometry).members["payload"].shape


def after(memory, stores):
    for store in stores:
        memory = overlaid(memory, 4 * store.address, store.mask, store.data)
    return memory


def insert(lane, number, store):
    return ports(f"inserts__{lane}", valid=1, number=number % NUMBERS, **store._asdict())


async def random_traffic(pins, request):
    geometry, stores = request
    rng, seen, layout = random.Random(1), Counter(), transfer(geometry)
    memory = bytearray(rng.randbytes(48))  # as drained
    history = [memory]  # memory after each number of committed stores
    pending = {}  # by number
    while (committed := len(history) - 1) < stores:
        squash = rng.random() < 0.02
        free = [n for n in range(committed, committed + DEPTH) if n not in pending][:3]
        numbers = (
            []
            if squash
            else rng.sample(free, min(len(free), rng.choice([1, *[geometry.store_lanes] * 3])))
        )
        offered = {
            number: Store(rng.choice(WORDS), rng.choice(MASKS), rng.getrandbits(32))
            for number in numbers
        }
        load_lane = rng.randrange(GEOMETRY.load_lanes)
        place, address = committed + rng.randrange(DEPTH + 3), rng.choice(WORDS)
        inputs = {"committed": committed % NUMBERS, "squash": squash}
        inputs |= {"drain__ready": rng.random() < (0.9 if seen["clocks"] % 200 > 30 else 0.2)}
        inputs |= ports(f"forwards__{load_lane}", valid=1, number=place % NUMBERS, address=address)
        for lane, (number, store) in enumerate(offered.items()):
            inputs |= insert(lane, number, store)
        await pins.apply(inputs)

        mask, data = (pins[f"forwards__{load_lane}__{name}"] for name in ("mask", "data"))
        older = [pending[number] for number in sorted(pending) if number < place]
        word = slice(4 * address, 4 * address + 4)
        assert overlaid(memory, 4 * address, mask, data)[word] == after(history[-1], older)[word]
        seen["partly forwarded"] += 0 < mask < 15
        if pins["empty"]:
            assert memory == history[-1]
            seen["empty"] += 1
        if inputs["drain__ready"] and pins["drain__valid"]:
            sent = layout.from_bits(pins["drain__payload"])
            memory = overlaid(memory, geometry.line_bytes * sent.line, sent.mask, sent.data)
            assert memory in history[-DEPTH:]
        seen["stalls"] += pins["stall"]
        seen["squashed"] += len(pending) * squash
        seen["clocks"] += 1
        assert seen["clocks"] < 3 * stores
        if not pins["stall"] and rng.random() < 0.95:
            await pins.apply(inputs | {"advance": 1})
            pending |= offered
        await pins.tick()

        if squash:
            pending.clear()
        while len(history) - 1 in pending and rng.random() < 0.8:
            history.append(after(history[-1], [pending.pop(len(history) - 1)]))
    return seen


@pytest.mark.parametrize(
    ("geometry", "stores"),
    [(GEOMETRY, NUMBERS + 100), (replace(GEOMETRY, port_bits=32, store_lanes=1), 1000)],
    ids=["until the numbers wrap", "one lane and a narrow port"],
)
def test_loads_and_memory_see_stores_in_program_order(geometry, stores):
    seen = run_block(random_traffic, (geometry, stores), StoreQueue, geometry)
    events = ("partly forwarded", "empty", "stalls", "squashed")
    assert min(seen[event] for event in events) > stores // 80


def test_neighbours_in_a_line_leave_together_and_a_full_queue_stalls():
    stores = [
        Store(4, 0b0011, 0xAAAA),
        Store(7, 0b1000, 0xBB << 24),
        Store(8, 0b1111, 0x1122_3344),
        Store(12, 0b0001, 0xCC),
        Store(12, 0b0001, 0xDD),
        Store(0, 0, 0),
        Store(0, 0, 0),
        Store(0, 0b1111, 0),
    ]
    script = Script()
    for number, store in enumerate(stores):
        script.clock(insert(0, number, store) | {"advance": 1}, {"stall": 0, "drain__valid": 0})
    one_more = insert(1, DEPTH, stores[0])
    script.clock(one_more | {"committed": 7}, {"stall": 1, "drain__valid": 1, "empty": 0})
    draining = {"committed": 7, "drain__ready": 1}
    for line, mask, data in (
        (1, 0x8003, Partly(0xBB << 120 | 0xAAAA, 0xFF << 120 | 0xFFFF)),
        (2, 0x000F, Partly(0x1122_3344, 0xFFFF_FFFF)),
        (3, 0x0001, Partly(0xDD, 0xFF)),
    ):
        layout = transfer(GEOMETRY)
        place, at = some_fields(layout, line=line, mask=mask), layout["data"].offset
        payload = Partly(place.value | data.value << at, place.mask | data.mask << at)
        expected = ports("drain", valid=1, payload=payload)
        script.clock(draining | one_more, expected | {"stall": line == 1})
    script.subject = "stores with a false predicate leave without the port"
    script.clock({"committed": 7}, {"drain__valid": 0, "empty": 0})
    script.clock(draining, {"drain__valid": 0, "empty": 1})
    script.check(StoreQueue, GEOMETRY)
