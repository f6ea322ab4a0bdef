"""The registers' copies against a list that takes one stale register a clock."""

import random

from amaranth import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from systemorph.rtl.dna_fabric.shadow import ShadowRegisters
from tests.fabric.bench import Script


class OneReader(wiring.Component):
    def __init__(self):
        self._shadow = ShadowRegisters()
        super().__init__({**self._shadow.signature.members, "number": In(4), "value": Out(32)})

    def elaborate(self, platform):
        m = Module()
        m.submodules.shadow = shadow = self._shadow
        port = shadow.read_port()
        m.d.comb += [a.eq(b) for a, b in zip(shadow.registers, self.registers, strict=True)]
        m.d.comb += [shadow.changed.eq(self.changed), shadow.frozen.eq(self.frozen)]
        m.d.comb += [self.behind.eq(shadow.behind), port.addr.eq(self.number)]
        m.d.comb += self.value.eq(port.data)
        return m


def test_copies_catch_up_one_a_clock_and_never_while_frozen():
    rng, script = random.Random(2), Script()
    registers, copies, stale, caught_up = [0] * 16, [0] * 16, set(), 0
    for _ in range(600):
        changed = rng.sample(range(16), rng.choice([0, 0, 0, 0, 0, 1, 1, 3]))
        frozen, number = rng.random() < 0.2, rng.randrange(16)
        inputs = {f"registers__{n}": value for n, value in enumerate(registers)}
        inputs |= {"changed": sum(1 << n for n in changed), "frozen": frozen, "number": number}
        value = copies[number]
        if stale and not frozen:
            stale.remove(first := min(stale))
            copies[first] = registers[first]
        script.clock(inputs, {"value": value, "behind": bool(stale)})
        caught_up += copies == registers
        stale.update(changed)
        for n in changed:
            registers[n] = rng.getrandbits(32)
    assert 100 < caught_up < 500
    script.check(OneReader)
