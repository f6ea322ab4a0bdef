"""The line buffers must look like one flat memory, and stall only for a word that has not come."""

import random
from collections import Counter
from dataclasses import replace

import pytest

from systemorph.rtl.dna_fabric.memory.buffers import Buffers, drain
from systemorph.rtl.dna_fabric.memory.port import request_layout
from systemorph.sw.synthesis.image.configuration import pack
from tests.fabric.bench import GEOMETRY, Script, ports, run_block, some_fields
from tests.fabric.memory.model import Memory, overlaid, read

LINES = 10  # more than the buffers hold
LANES = range(GEOMETRY.load_lanes)


def running(geometry):
    return {"running": 1, "windows__1": LINES * geometry.line_bytes // 4 << 30}


def random_store(rng, geometry, line):
    size = geometry.line_bytes
    store = {"line": line, "mask": rng.randrange(1, 1 << size), "data": rng.getrandbits(8 * size)}
    return store, pack(drain(geometry).members["payload"].shape, store)


async def random_traffic(pins, request):
    geometry, seed = request
    rng, seen, words = random.Random(seed), Counter(), geometry.line_bytes // 4
    flat = rng.randbytes(geometry.line_bytes * LINES)  # what the guest should see
    memory = Memory(geometry.port_bits, flat, seed=seed)
    # A load may miss a store that drains in its own clock or later: the queue forwards those.
    owed, advance, stalls = {}, True, 0  # for a lane, its address and the words that would do
    for _ in range(1500):
        if advance:
            lines = rng.choices(range(LINES), k=len(LANES))
            lanes = [lane for lane in LANES if rng.random() < 0.4]
            asked = {lane: words * rng.choice(lines) + rng.randrange(words) for lane in lanes}
        inputs = running(geometry) | memory.inputs()
        for lane in LANES:
            prefetch = {"prefetch": rng.random() < 0.05, "line": rng.randrange(LINES + 2)}
            inputs |= ports(f"fetches__{lane}", **prefetch)
        for lane, address in asked.items():
            inputs |= ports(f"fetches__{lane}", valid=1, address=address)
        store, payload = random_store(rng, geometry, rng.choice([*lines, rng.randrange(LINES)]))
        inputs |= ports("drain", valid=rng.random() < 0.6, payload=payload)
        await pins.apply(inputs)
        advance = not pins["stall"] and rng.random() < 0.9
        await pins.apply(inputs | {"advance": advance})

        assert pins["holding"] or memory.guest == flat
        stalls = stalls + 1 if pins["stall"] else 0
        for lane in LANES:
            if pins[f"fetches__{lane}__arrives"]:
                assert pins[f"fetches__{lane}__word"] in owed.pop(lane)[1]
                seen["loads"] += 1
        assert pins["stall"] == bool(owed)
        assert stalls <= (100 if seed else len(LANES))
        seen["stalls"] += bool(stalls)
        if advance:
            owed = {lane: (at, {read(flat, 4 * at, 4)}) for lane, at in asked.items()}
        if inputs["drain__valid"] and pins["drain__ready"]:
            flat = overlaid(flat, 4 * words * store["line"], store["mask"], store["data"])
            for address, versions in owed.values():
                versions.add(read(flat, 4 * address, 4))
                seen["stores under a load"] += address // words == store["line"]
        await memory.tick(pins)
    return seen


@pytest.mark.parametrize(
    ("port_bits", "seed"), [(128, 0), (128, 1), (32, 2)], ids=["prompt", "slow", "slow and narrow"]
)
def test_loads_see_every_drained_store_through_misses_evictions_and_prefetches(port_bits, seed):
    geometry = replace(GEOMETRY, port_bits=port_bits)
    seen = run_block(random_traffic, (geometry, seed), Buffers, geometry)
    assert min(seen["loads"], seen["stalls"], seen["stores under a load"]) > 50


class PortScript(Script):
    """With memory that answers in the next clock."""

    _answers = False

    def step(self, inputs, reads=None, *, stall=0, private=0):
        memory = {"memory__request__ready": 1, "memory__response__valid": self._answers}
        self._answers = reads is not None
        expected = {"memory__request__valid": self._answers, "drain__ready": not self._answers}
        if self._answers:
            fields = {"address": 16 * reads, "write": 0, "private": private}
            expected["memory__request__payload"] = some_fields(request_layout(128), **fields)
        advance = {"advance": "running" in inputs and not stall}
        self.clock(inputs | memory | advance, expected | {"stall": stall})


def fetch(*lines):
    inputs = running(GEOMETRY)
    for lane, line in enumerate(lines):
        if line is not None:
            inputs |= ports(f"fetches__{lane}", valid=1, address=4 * line + lane)
    return inputs


def test_what_the_port_does_in_each_clock():
    script = PortScript()
    script.subject = "misses on different lines stall, and on one line don't"
    script.step(fetch(1, 2, 3), reads=1)
    script.step(fetch(), reads=2, stall=1)
    script.step(fetch(), reads=3, stall=1)
    script.step(fetch(4, 4, 4), reads=4)

    script.subject = "any lane hits in any buffer"
    script.step(fetch(3, 1, 2))

    script.subject = "a miss replaces the oldest line of its own lane"
    script.step(fetch(5), reads=5)
    script.step(fetch(4, 2, 3))
    script.step(fetch(None, 1), reads=1)

    script.subject = "a prefetch waits for a free port, and then saves the miss"
    script.step(fetch() | ports("fetches__2", prefetch=1, line=7))
    script.step(fetch(6), reads=6)
    script.step(fetch(), reads=7)
    script.step(fetch(6, None, 7) | ports("fetches__0", prefetch=1, line=7))
    script.step(fetch())

    script.subject = "a prefetch stays within the windows"
    script.step(fetch() | ports("fetches__1", prefetch=1, line=LINES))
    script.step(fetch())

    script.subject = "a prefetch ends with its run"
    script.step(fetch() | ports("fetches__1", prefetch=1, line=8))
    script.step({})
    script.step(fetch())

    script.subject = "a store yields to the loader"
    script.step(ports("private__ask", valid=1, payload=40) | {"drain__valid": 1}, 40, private=1)

    script.subject = "a flush empties every buffer"
    script.step({"flush": 1})
    script.step(fetch(6, None, 7), reads=6)
    script.step(fetch(), reads=7, stall=1)
    script.check(Buffers, GEOMETRY)
