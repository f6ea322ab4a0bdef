"""The whole array in Amaranth's own simulator, which needs no build and shows every signal."""

from dataclasses import replace
from functools import cache

import pytest
from amaranth.hdl import Cat, Fragment
from amaranth.sim import Simulator

from systemorph.rtl.dna_fabric import words
from systemorph.rtl.dna_fabric.fabric import Fabric
from systemorph.rtl.dna_fabric.geometry import SMALL
from systemorph.rtl.dna_fabric.registers import Register
from systemorph.rtl.dna_fabric.topology import edge_sources, elements, write_port
from systemorph.rtl.dna_fabric.words import CONTEXT_WORDS, WORD_BYTES, Unit
from systemorph.sw.synthesis.image.configuration import pack_words
from tests.fabric.bench import time_fields
from tests.fabric.memory.model import Memory

# Between them, these two have each kind of element, multiplier, load and register copy.
TINY = replace(
    SMALL, segments=2, bridges=1, smas=1, amams=1, delays=2, probes=2, shadow_registers=0
)
TINY_SHARED = replace(
    TINY,
    slots=2,
    write_ports=2,
    multiplier_bits=32,
    load_latency=3,
    port_bits=64,
    shadow_registers=2,
)
each_tiny = pytest.mark.parametrize("geometry", [TINY, TINY_SHARED], ids=["unshared", "shared"])
ELEMENTS = {element.name: element for element in elements(TINY)}
ALWAYS = {"test": {"table": 0xF}}
IF_ZERO = {"test": {"table": 0b1010}}
PRIVATE = 0x230

_MOST_CLOCKS = 2000


class Context:
    """Configuration words for a tiny array, written by hand. Clocks are those of an iteration."""

    def __init__(self, geometry, commit, interval=100, **header):
        self._geometry, self._interval, self._entries = geometry, interval, []
        self._add(Unit.HEADER, 0, words.HEADER, commit, header | {"interval": interval})

    def _add(self, unit, index, layout, clock, fields):
        fields = fields | {"time": time_fields(clock, self._interval)}
        self._entries.append((unit, index, layout, fields))
        return self

    def element(self, name, layout, clock, **fields):
        return self._add(Unit.ELEMENT, ELEMENTS[name].index, layout, clock, fields)

    def count(self, name, register, step):
        """In clock 0, the element adds `step` to its last output, and at first to a register."""
        own = 1 + ELEMENTS[name].inputs[0].index(ELEMENTS[name].index)
        a = {"mode": words.Mode.CARRIED, "source": own, "register": register}
        b = {"mode": words.Mode.CONSTANT}
        return self.element(name, words.ALU, 0, a=a, b=b, constant=step % (1 << 32))

    def access(self, unit, clock, lane=0, position=0, stores=0, **fields):
        """`position` counts the stores before it, of the iteration's `stores`."""
        fields |= {"predicate": ALWAYS, "order": position - clock // self._interval * stores}
        return self._add(unit, lane, getattr(words, unit.name), clock, {"size": 2} | fields)

    def probe(self, number, clock, action, predicate=ALWAYS, **fields):
        fields |= {"action": action, "predicate": predicate}
        return self._add(Unit.PROBE, number, words.PROBE, clock, fields)

    def write(self, register, clock, value, **fields):
        """`value` is an element's name, or a constant."""
        constant = {"value": {"mode": words.Mode.CONSTANT}, "constant": value}
        fields |= {"value": output(value)} if isinstance(value, str) else constant
        port = write_port(self._geometry, register)
        return self._add(
            Unit.WRITE_BACK, port, words.WRITE_BACK, clock, fields | {"register": register}
        )

    def words(self):
        def order(entry):
            unit, index, _, fields = entry
            return unit.value, index, fields["time"]["phase"]

        return pack_words(sorted(self._entries, key=order))


def output(name):
    """An element of a tiny array, as an operand of a lane or of the commit unit."""
    return {"source": 1 + edge_sources(TINY).index(ELEMENTS[name].index)}


@cache
def array_of(geometry):
    """Tests share it, since making one takes longer than most runs."""
    return Array(geometry)


class Array:
    def __init__(self, geometry):
        self._geometry, self._has_run = geometry, False
        self.fabric = Fabric(geometry)
        top = Fragment.get(self.fabric, None)
        self.units = {name: part.origins[0] for part, name, _ in top.subfragments}
        self._simulator = Simulator(self.surround(top))
        self._simulator.add_clock(1e-6)
        self._simulator.add_testbench(self._bench)

    def surround(self, fragment):
        return fragment

    def play(self, host, contexts, *, memory=b"", signals=None, seed=0):
        """From reset, await `host()`, with `memory` as the guest's and its only window.

        `contexts` are lists of words. `trace` gets the values of `signals` in each clock.
        """
        private = bytearray(PRIVATE)
        for context in contexts:
            image = b"".join(word.to_bytes(WORD_BYTES, "little") for word in context)
            private += image.ljust(WORD_BYTES * CONTEXT_WORDS, b"\0")
        self.memory = Memory(self._geometry.port_bits, memory, private, seed)
        self.trace, self._signals, self._host = [], signals or {}, host
        if self._has_run:
            self._simulator.reset()
        self._has_run = True
        self._simulator.run()

    def run(self, contexts, registers, tables=(), **options):
        """Run the first context, and return the guest's registers. `trace` begins with the run."""
        results = []

        async def host():
            if tables:
                await self.write(Register.FILL, CONTEXT_WORDS * len(contexts))
                await self.wait()
            for register, value in registers.items():
                await self.write(register, value)
            self.trace.clear()
            await self.write(Register.RUN, 0)
            await self.wait()
            results.extend(map(self.get, self.units["commit"].registers))

        self.play(host, [*contexts, tables], **options)
        return results

    async def _bench(self, sim):
        self._sim, self.get, self.set = sim, sim.get, sim.set
        self.reset_memory()
        await self.write(Register.PRIVATE, PRIVATE)
        await self.write(Register.WINDOW + 1, len(self.memory.guest))
        await self._host()

    def reset_memory(self):
        self.set(self.fabric.memory.request.ready, 1)

    async def write(self, address, value):
        """Returns the clocks that it took."""
        self.set(self.fabric.bus.dat_w, value)
        return (await self.transfer(address, we=1))[1]

    async def read(self, address):
        return (await self.transfer(address, we=0))[0]

    async def transfer(self, address, we):
        """Returns what was read, and the clocks that it took."""
        bus, acknowledged, clocks = self.fabric.bus, False, 0
        for signal, value in ((bus.adr, address), (bus.we, we), (bus.cyc, 1), (bus.stb, 1)):
            self.set(signal, value)
        while not acknowledged:
            acknowledged, value, clocks = self.get(bus.ack), self.get(bus.dat_r), clocks + 1
            await self.clock()
        self.set(bus.cyc, 0)
        self.set(bus.stb, 0)
        return value, clocks

    async def wait(self):
        """Returns the clocks for which the array was busy."""
        before = len(self.trace)
        while self.get(self.fabric.busy):
            await self.clock()
        return len(self.trace) - before

    async def clock(self):
        request, response, memory = (
            self.fabric.memory.request,
            self.fabric.memory.response,
            self.memory,
        )
        assert len(self.trace) < _MOST_CLOCKS, "the run does not end"
        self.trace.append({name: self.get(signal) for name, signal in self._signals.items()})
        memory.clock(self.get(request.payload.as_value()) if self.get(request.valid) else None)
        await self._sim.tick()
        driven = memory.ready | memory.valid << 1 | memory.payload << 2
        self.set(Cat(request.ready, response.valid, response.payload), driven)
