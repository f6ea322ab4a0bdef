"""The registers' copies against a list that takes, in each way, one stale register a clock."""

import random

import pytest
from amaranth import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from systemorph.rtl.dna_fabric.shadow import ShadowRegisters
from systemorph.rtl.dna_fabric.words import FLAGS_REGISTER
from tests.fabric.bench import Script


class OneReader(wiring.Component):
    def __init__(self, ways):
        self._shadow = ShadowRegisters(ways)
        super().__init__({**self._shadow.signature.members, "number": In(4), "value": Out(32)})

    def elaborate(self, platform):
        m = Module()
        m.submodules.shadow = shadow = self._shadow
        m.d.comb += [a.eq(b) for a, b in zip(shadow.registers, self.registers, strict=True)]
        m.d.comb += [shadow.changed.eq(self.changed), shadow.frozen.eq(self.frozen)]
        m.d.comb += [self.behind.eq(shadow.behind), self.value.eq(shadow.read(self.number))]
        return m


@pytest.mark.parametrize("ways", [1, 2])
def test_copies_catch_up_one_a_clock_in_each_way_and_never_while_frozen(ways):
    rng, script = random.Random(2), Script()
    registers, copies, stale, caught_up = [0] * 16, [0] * FLAGS_REGISTER, set(), 0
    for _ in range(600):
        changed = rng.sample(range(16), rng.choice([0, 0, 0, 0, 0, 1, 1, 3]))
        frozen, number = rng.random() < 0.2, rng.randrange(FLAGS_REGISTER)
        inputs = {f"registers__{n}": value for n, value in enumerate(registers)}
        inputs |= {"changed": sum(1 << n for n in changed), "frozen": frozen, "number": number}
        value = copies[number]
        for way in range(0 if frozen else ways):
            for first in sorted(n for n in stale if n % ways == way)[:1]:
                stale.remove(first)
                copies[first] = registers[first]
        script.clock(inputs, {"value": value, "behind": bool(stale)})
        caught_up += copies == registers[:FLAGS_REGISTER]
        stale |= set(changed) - {FLAGS_REGISTER}
        for n in changed:
            registers[n] = rng.getrandbits(32)
    assert 100 < caught_up < 500
    script.check(OneReader, ways)
