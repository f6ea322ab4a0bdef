"""Lanes, queues and buffers together, behind slow memory, against moves made one at a time."""

import random

from systemorph.rtl.dna_fabric import latencies
from systemorph.rtl.dna_fabric.words import Action, Unit
from tests.fabric.array import IF_ZERO, Context, array_of, each_tiny, output
from tests.fabric.memory.model import read

TRIPS, STRIDE, POINTER = 24, 4, 32


def random_place(rng):
    """A size and an offset from the pointer. Most are close, so that accesses overlap."""
    size = rng.randrange(3)
    offset = rng.choice([0, 0, 0, 70]) + rng.randrange(-8, 12)
    return size, offset >> size << size


def loop(geometry, sources, targets):
    """Two loads at once, then a store of each. The next loads follow as closely as they may."""
    first_store = 1 + geometry.load_latency
    interval = first_store + latencies.STORE_TO_LOAD
    commit = first_store + 1 + latencies.ACCESS_TO_COMMIT
    context = Context(geometry, commit, interval, stores=2).count("sma0", 0, STRIDE)
    context.count("amam0", 1, -1).probe(0, 1, Action.EXIT, IF_ZERO | output("amam0"), stores=2)

    def access(unit, clock, place, **fields):
        size, offset = place
        moved_on = STRIDE * ((clock - 1) // interval + 1)
        fields |= {"base": output("sma0"), "size": size, "offset": (offset - moved_on) % 2**32}
        context.access(unit, clock, stores=2, **fields)

    for lane, (source, target) in enumerate(zip(sources, targets, strict=True)):
        access(Unit.LOAD, 1, source, lane=lane, stream=lane)
        access(Unit.STORE, first_store + lane, target, position=lane, value=output(f"ld{lane}"))
    return context.words()


@each_tiny
def test_loads_and_stores_keep_their_order_under_any_latency_and_back_pressure(geometry):
    array, stalls, refusals = array_of(geometry), 0, 0
    for seed in range(6):
        rng = random.Random(seed)
        sources, targets = ([random_place(rng), random_place(rng)] for _ in range(2))
        memory = rng.randbytes(256)
        expected = bytearray(memory)
        for pointer in range(POINTER, POINTER + STRIDE * TRIPS, STRIDE):
            values = [read(expected, pointer + offset, 1 << size) for size, offset in sources]
            for value, (size, offset) in zip(values, targets, strict=True):
                at, length = pointer + offset, 1 << size
                expected[at : at + length] = value.to_bytes(4, "little")[:length]

        signals = {"stall": array.units["sequencer"].stall}
        image, registers = loop(geometry, sources, targets), {0: POINTER, 1: TRIPS}
        array.run([image], registers, memory=memory, signals=signals, seed=seed)
        assert array.memory.guest == expected, seed
        stalls += sum(clock["stall"] for clock in array.trace)
        refusals += array.memory.refusals
    assert min(stalls, refusals) > 30
