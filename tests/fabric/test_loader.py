"""The loader must hand out what synthesis packed, through any port and any memory."""

import random
from dataclasses import replace

import pytest
from amaranth.lib import data

from systemorph.rtl.dna_fabric.loader import Loader
from systemorph.rtl.dna_fabric.memory.port import OUTSTANDING, request_layout
from systemorph.rtl.dna_fabric.words import EXTENSION_BITS, PAYLOAD_BITS, WORD_BYTES, Unit
from systemorph.sw.synthesis.image.configuration import pack, pack_words
from tests.fabric.bench import GEOMETRY, ports, run_block
from tests.fabric.memory.model import Memory

BASE = 0x120
BITS = data.StructLayout({"bits": PAYLOAD_BITS + EXTENSION_BITS})
FIELDS = ("unit", "index", "slot", "last", "payload")
UNITS = [unit for unit in Unit if unit is not Unit.EXTENSION]


def random_words(rng):
    """As FIELDS. Half of them need an extension."""
    return [
        (unit.value, index, slot, slot == slots - 1, rng.getrandbits(width))
        for index in rng.sample(range(256), rng.randint(1, 4))
        for unit, slots in [(rng.choice(UNITS), rng.randint(1, 4))]
        for slot, width in enumerate(rng.choices([PAYLOAD_BITS, BITS.size], k=slots))
    ]


async def load(pins, memory, port_bits, bank):
    """Returns the words, and how many clocks cleared the bank before them."""
    words, clears, outstanding = [], 0, 0
    for _ in range(2000):
        outstanding -= memory.valid
        memory.ready &= outstanding < OUTSTANDING
        reads = {"answered": memory.valid, "data": memory.payload, "settled": not outstanding}
        await pins.apply(ports("reads", ask__ready=memory.ready, **reads))
        assert (pins["words__busy"], pins["words__bank"]) == (1, bank)
        clears += pins["words__clear"]
        if pins["words__write"] and pins["words__unit"] != Unit.EXTENSION.value:
            assert not pins["words__clear"]
            words.append(tuple(pins[f"words__{name}"] for name in FIELDS))
        request, done = None, pins["done"]
        if pins["reads__ask__valid"] and memory.ready:
            address = pins["reads__ask__payload"] * port_bits // 8
            request = pack(request_layout(port_bits), {"address": address, "private": 1})
            outstanding += 1
        memory.clock(request)
        await pins.tick()
        if done:
            assert not outstanding
            return words, clears
    raise AssertionError("the load does not end")


async def random_loads(pins, port_bits):
    rng, read_past = random.Random(port_bits), 0
    for seed in range(12):
        words, first = random_words(rng), rng.randrange(8)
        packed = pack_words(
            (Unit(unit), index, BITS, {"bits": bits}) for unit, index, *_, bits in words
        )
        image = b"".join(word.to_bytes(WORD_BYTES, "little") for word in packed)
        private = rng.randbytes(BASE + WORD_BYTES * first) + image + rng.randbytes(256)
        memory = Memory(port_bits, b"", private, seed)
        bank, is_context = rng.randrange(16), rng.randrange(2)
        await pins.apply(
            {"start": 1, "is_context": is_context, "first": first, "bank": bank, "base": BASE}
        )
        assert (pins["words__busy"], pins["reads__ask__valid"]) == (0, 0)
        await pins.tick()
        assert await load(pins, memory, port_bits, bank) == (words, is_context)
        extra = len(memory.taken) - 8 * len(image) // port_bits
        assert 0 <= extra <= (OUTSTANDING if seed else 0)
        read_past += extra
    return read_past


@pytest.mark.parametrize("port_bits", [32, 64, 128])
def test_each_word_reaches_its_slot_with_its_extension(port_bits):
    assert run_block(random_loads, port_bits, Loader, replace(GEOMETRY, port_bits=port_bits))
