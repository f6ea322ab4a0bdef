"""The line buffers must look like one flat memory, and stall only when misses collide."""

import random
from collections import Counter

from systemorph.rtl.dna_fabric.buffers import Buffers
from tests.fabric.bench import GEOMETRY, Script, ports, run_block

LINES = 10  # more than the buffers hold
LANES = range(GEOMETRY.load_lanes)


def write_line(memory, line, data, mask):
    for byte in range(16):
        if mask >> byte & 1:
            memory[16 * line + byte] = data >> 8 * byte & 0xFF


def read(memory, address, size):
    return int.from_bytes(memory[address : address + size], "little")


async def random_traffic(pins, seed):
    rng, seen = random.Random(seed), Counter()
    flat = bytearray(rng.randbytes(16 * LINES))  # what the guest should see
    external = bytearray(flat)  # behind the port
    asked, owed, answer, stalls = {}, {}, 0, 0
    for _ in range(2500):
        inputs = {"running": 1, "port__read_data": answer}
        if not stalls:
            lines = rng.choices(range(LINES), k=2)
            asked = {
                n: 4 * rng.choice(lines) + rng.randrange(4) for n in LANES if rng.random() < 0.4
            }
        for lane in LANES:
            inputs |= ports(
                f"fetches__{lane}", prefetch=rng.random() < 0.05, line=rng.randrange(LINES)
            )
        for lane, address in asked.items():
            inputs |= ports(f"fetches__{lane}", valid=1, address=address)
        store = (
            rng.choice([*lines, rng.randrange(LINES)]),
            rng.getrandbits(128),
            rng.getrandbits(16),
        )
        storing = rng.random() < 0.6
        inputs |= ports("drain", valid=storing, line=store[0], data=store[1], mask=store[2])
        await pins.apply(inputs)

        for lane, word in owed.items():
            assert pins[f"fetches__{lane}__word"] == word
            seen["loads"] += 1
        if storing and pins["drain__ready"]:
            write_line(flat, *store)
            seen["stores under a load"] += any(at // 4 == store[0] for at in asked.values())
        answer = rng.getrandbits(128)
        if pins["port__valid"] and pins["port__write"]:
            written = (pins[f"port__{name}"] for name in ("line", "write_data", "write_mask"))
            write_line(external, *written)
        elif pins["port__valid"]:
            answer = read(external, 16 * pins["port__line"], 16)
        assert external == flat
        stalls = stalls + 1 if pins["stall"] else 0
        assert stalls < len(asked) or not stalls
        seen["stalls"] += bool(stalls)
        owed = {} if stalls else {lane: read(flat, 4 * at, 4) for lane, at in asked.items()}
        await pins.tick()
    return seen


def test_loads_see_every_drained_store_through_misses_evictions_and_prefetches():
    seen = run_block(random_traffic, 1, Buffers, GEOMETRY)
    assert min(seen["loads"], seen["stalls"], seen["stores under a load"]) > 50


def fetch(*lines):
    inputs = {"running": 1}
    for lane, line in enumerate(lines):
        if line is not None:
            inputs |= ports(f"fetches__{lane}", valid=1, address=4 * line + lane)
    return inputs


def reads(line, stall=0):
    return ports("port", valid=1, write=0, line=line) | {"stall": stall, "drain__ready": 0}


QUIET = {"port__valid": 0, "stall": 0, "drain__ready": 1}


def test_what_the_port_does_in_each_clock():
    script = Script()
    script.subject = "misses on different lines stall, and on one line don't"
    script.clock(fetch(1, 2, 3), reads(1, stall=1))
    script.clock(fetch(1, 2, 3), reads(2, stall=1))
    script.clock(fetch(1, 2, 3), reads(3))
    script.clock(fetch(4, 4, 4), reads(4))

    script.subject = "any lane hits in any buffer"
    script.clock(fetch(3, 1, 2), QUIET)

    script.subject = "a miss replaces the oldest line of its own lane"
    script.clock(fetch(5), reads(5))
    script.clock(fetch(4, 2, 3), QUIET)
    script.clock(fetch(None, 1), reads(1))

    script.subject = "a prefetch waits for a free port, and then saves the miss"
    script.clock(fetch() | ports("fetches__2", prefetch=1, line=7), QUIET)
    script.clock(fetch(6), reads(6))
    script.clock(fetch(), reads(7))
    script.clock(fetch(6, None, 7) | ports("fetches__0", prefetch=1, line=7), QUIET)
    script.clock(fetch(), QUIET)

    script.subject = "a prefetch ends with its run"
    script.clock(fetch() | ports("fetches__1", prefetch=1, line=8), QUIET)
    script.clock({}, QUIET)
    script.clock(fetch(), QUIET)

    script.subject = "a store yields to the sequencer"
    script.clock({"port_taken": 1, "drain__valid": 1}, {"port__valid": 0, "drain__ready": 0})

    script.subject = "a flush empties every buffer"
    script.clock({"flush": 1})
    script.clock(fetch(6, None, 7), reads(6, stall=1))
    script.check(Buffers, GEOMETRY)
