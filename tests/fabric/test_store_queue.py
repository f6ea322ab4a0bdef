"""The store queue against stores applied to a byte array in program order."""

import random
from collections import Counter
from typing import NamedTuple

from systemorph.rtl.dna_fabric.store_queue import StoreQueue
from tests.fabric.bench import GEOMETRY, Partly, Script, ports, run_block

DEPTH = GEOMETRY.store_queue
WORDS = (3, 4, 5, 9)  # in three lines; the bytes around them must never change
MASKS = (0, 1, 2, 4, 8, 3, 12, 15)
NUMBERS = 4096


class Store(NamedTuple):
    address: int
    mask: int
    data: int


def overlaid(memory, start, mask, data):
    result = bytearray(memory)
    for byte in range(mask.bit_length()):
        if mask >> byte & 1:
            result[start + byte] = data >> 8 * byte & 0xFF
    return result


def after(memory, stores):
    for store in stores:
        memory = overlaid(memory, 4 * store.address, store.mask, store.data)
    return memory


def insert(lane, number, store):
    return ports(f"inserts__{lane}", valid=1, number=number % NUMBERS, **store._asdict())


async def random_traffic(pins, seed):
    rng, seen = random.Random(seed), Counter()
    memory = bytearray(rng.randbytes(48))  # as drained
    history = [memory]  # memory after each number of committed stores
    pending = {}  # by number
    while (committed := len(history) - 1) < NUMBERS + 100:
        squash = rng.random() < 0.02
        free = [n for n in range(committed, committed + DEPTH) if n not in pending][:3]
        numbers = [] if squash else rng.sample(free, min(len(free), rng.choice([1, 2, 2, 2])))
        offered = {
            number: Store(rng.choice(WORDS), rng.choice(MASKS), rng.getrandbits(32))
            for number in numbers
        }
        load_lane = rng.randrange(GEOMETRY.load_lanes)
        place, address = committed + rng.randrange(DEPTH + 3), rng.choice(WORDS)
        inputs = {"committed": committed % NUMBERS, "squash": squash}
        inputs |= {"drain__ready": rng.random() < 0.9}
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
            line, mask, data = (pins[f"drain__{name}"] for name in ("line", "mask", "data"))
            memory = overlaid(memory, 16 * line, mask, data)
            assert memory in history[-DEPTH:]
        seen["stalls"] += pins["stall"]
        seen["squashed"] += len(pending) * squash
        seen["clocks"] += 1
        assert seen["clocks"] < 3 * NUMBERS
        if not pins["stall"] and rng.random() < 0.95:
            await pins.apply(inputs | {"advance": 1})
            pending |= offered
        await pins.tick()

        if squash:
            pending.clear()
        while len(history) - 1 in pending and rng.random() < 0.8:
            history.append(after(history[-1], [pending.pop(len(history) - 1)]))
    return seen


def test_loads_and_memory_see_stores_in_program_order_until_the_numbers_wrap():
    seen = run_block(random_traffic, 1, StoreQueue, GEOMETRY)
    assert min(seen[event] for event in ("partly forwarded", "empty", "stalls", "squashed")) > 50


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
        expected = ports("drain", valid=1, line=line, mask=mask, data=data)
        script.clock(draining | one_more, expected | {"stall": line == 1})
    script.subject = "stores with a false predicate leave without the port"
    script.clock({"committed": 7}, {"drain__valid": 0, "empty": 0})
    script.clock(draining, {"drain__valid": 0, "empty": 1})
    script.check(StoreQueue, GEOMETRY)
