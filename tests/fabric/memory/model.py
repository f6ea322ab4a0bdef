"""The memory behind the array's port, for any simulator. It holds the array to the protocol."""

import random
from collections import deque

from systemorph.rtl.dna_fabric.memory.port import OUTSTANDING, request_layout

_SPELL = 40  # clocks for which slow memory keeps to one latency and readiness


def overlaid(memory, start, mask, data):
    result = bytearray(memory)
    for byte in range(mask.bit_length()):
        if mask >> byte & 1:
            result[start + byte] = data >> 8 * byte & 0xFF
    return result


def read(memory, address, size):
    return int.from_bytes(memory[address : address + size], "little")


class Memory:
    """Always ready and a clock late, or with a `seed` slow at random.

    `ready`, `valid` and `payload` are what it drives in this clock.
    """

    def __init__(self, port_bits, guest, private=b"", seed=0):
        self.guest, self.private = bytearray(guest), private
        self.ready, self.valid, self.payload = True, False, 0
        self.taken = []
        self.refusals = 0
        self._port_bits, self._layout = port_bits, request_layout(port_bits)
        self._rng, self._slow = random.Random(seed), bool(seed)
        self._now, self._latest, self._readiness = 0, 0, 1
        self._answers, self._refused = deque(), None

    def clock(self, request):
        """The edge at the end of a clock. `request` is its bits, or None if it is not valid."""
        rng = self._rng
        assert self._refused in (None, request), "a request changed before it was taken"
        self._refused = None if self.ready else request
        self.refusals += self._refused is not None
        if request is not None and self.ready:
            self._take(self._layout.from_bits(request))
        if self._slow and self._now % _SPELL == 0:
            self._latest, self._readiness = rng.choice([0, 2, 14]), rng.choice([1, 0.8, 0.4])
        self.ready = rng.random() < self._readiness
        self.valid = bool(self._answers) and self._answers[0][0] <= self._now
        self.payload = (
            self._answers.popleft()[1] if self.valid else rng.getrandbits(self._port_bits)
        )
        self._now += 1

    def _take(self, request):
        size = self._port_bits // 8
        assert request.address % size == 0
        assert request.private or request.address < len(self.guest)
        self.taken.append(request)
        if request.write:
            assert not request.private
            self.guest = overlaid(self.guest, request.address, request.mask, request.data)
        else:
            line = read(self.private if request.private else self.guest, request.address, size)
            self._answers.append((self._now + self._rng.randint(0, self._latest), line))
            assert len(self._answers) <= OUTSTANDING

    def inputs(self):
        """For `Pins`, on a block whose port is `memory`."""
        response = {
            "memory__response__valid": self.valid,
            "memory__response__payload": self.payload,
        }
        return response | {"memory__request__ready": self.ready}

    async def tick(self, pins):
        self.clock(pins["memory__request__payload"] if pins["memory__request__valid"] else None)
        await pins.tick()
