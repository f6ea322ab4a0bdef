import random

from amaranth import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In

from systemorph.rtl.dna_fabric.interconnect import Interconnect
from systemorph.rtl.dna_fabric.unit import tap
from systemorph.rtl.dna_fabric.words import FLAGS_REGISTER, STATUS, TOKEN
from tests.fabric.bench import Script, ports

OUTPUTS = 9
TAPS = {
    "token": (TOKEN.size, (8, 0, 3, 5)),
    "value": (32, tuple(range(1, 8))),
    "status": (STATUS.size, (2, 6, 4, 0, 7, 1)),
}


class ThreeTaps(wiring.Component):
    def __init__(self):
        taps = {name: In(tap(width)) for name, (width, _) in TAPS.items()}
        super().__init__(
            {"outputs": In(TOKEN.size).array(OUTPUTS), "registers": In(32).array(16), **taps}
        )

    def elaborate(self, platform):
        m = Module()
        m.submodules.interconnect = interconnect = Interconnect(self.outputs, self.registers)
        for name, (_, choices) in TAPS.items():
            interconnect.serve(getattr(self, name), choices)
        return m


def test_a_tap_gets_its_own_choice_of_output_or_zero_and_a_register():
    rng, script = random.Random(1), Script()
    for _ in range(300):
        outputs = [rng.getrandbits(TOKEN.size) for _ in range(OUTPUTS)]
        registers = [rng.getrandbits(32) for _ in range(15)] + [rng.getrandbits(4)]
        inputs = {f"outputs__{number}": value for number, value in enumerate(outputs)}
        inputs |= {f"registers__{number}": value for number, value in enumerate(registers)}
        expected = {}
        for name, (width, choices) in TAPS.items():
            wires = [0, *(outputs[choice] for choice in choices)]
            source, number = rng.randrange(len(wires)), rng.randrange(16)
            inputs |= ports(name, source=source, register=number)
            guest = registers[number] | registers[FLAGS_REGISTER] << 32
            first_bit = 32 if name == "status" else 0
            wire, guest = ((token >> first_bit) % (1 << width) for token in (wires[source], guest))
            expected |= ports(name, wire=wire, guest=guest)
        script.clock(inputs, expected)
    script.check(ThreeTaps)
