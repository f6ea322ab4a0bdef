"""The port against slow memory, which itself checks that a request is held until it is taken."""

import random
from collections import Counter, deque

from systemorph.rtl.dna_fabric.memory.port import OUTSTANDING, Port, request_layout
from systemorph.sw.synthesis.image.configuration import pack
from tests.fabric.bench import run_block
from tests.fabric.memory.model import Memory

BITS, TAG_BITS = 32, 5


async def random_requests(pins, seed):
    rng, memory, seen = random.Random(seed), Memory(BITS, bytes(64), seed=seed), Counter()
    sent, tags = [], deque()
    for _ in range(1000):
        fields = {"address": 4 * rng.randrange(16), "write": rng.random() < 0.2}
        request = pack(request_layout(BITS), fields | {"mask": 15, "data": rng.getrandbits(BITS)})
        valid, tag = rng.random() < 0.8, rng.getrandbits(TAG_BITS)
        inputs = {"request__valid": valid, "request__payload": request, "tag": tag}
        await pins.apply(inputs | memory.inputs())

        held = len(sent) - len(memory.taken)
        ready = not held and len(tags) < OUTSTANDING
        assert (pins["holding"], pins["request__ready"]) == (held, ready)
        assert pins["memory__request__valid"] == (held or (valid and ready))
        assert pins["memory__response__ready"]
        seen["full"] += len(tags) == OUTSTANDING
        if memory.valid:
            assert pins["answer_tag"] == tags.popleft()
        assert pins["settled"] == (not tags)
        if valid and ready:
            sent.append(request)
            tags += [] if fields["write"] else [tag]
        await memory.tick(pins)
    assert [request.as_bits() for request in memory.taken] == sent[: len(memory.taken)]
    return seen["full"], memory.refusals


def test_requests_leave_once_and_in_order_and_each_answer_has_its_tag():
    assert min(run_block(random_requests, 1, Port, BITS, TAG_BITS)) > 20
