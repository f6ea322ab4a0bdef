"""The adapter, before a Wishbone memory with random wait states: alone, and behind the array."""

import random

import pytest
from amaranth import Module
from amaranth.lib import wiring
from amaranth.sim import Simulator

from systemorph.rtl.dna_fabric.words import Action, Unit
from systemorph.rtl.wishbone_master import WishboneMaster
from tests.fabric.array import IF_ZERO, PRIVATE, Array, Context, each_tiny, output

LINES, REQUESTS = 6, 200


def merged(old, new, mask):
    bits = sum(0xFF << 8 * byte for byte in range(mask.bit_length()) if mask >> byte & 1)
    return old & ~bits | new & bits


class Memory:
    """With no wait state it acknowledges in the clock of the strobe."""

    def __init__(self, bus, lines, rng):
        self._bus, self.lines, self._rng = bus, lines, rng
        self._transfer, self._waits = None, 0

    def serve(self, sim):
        bus = self._bus
        sim.set(bus.ack, 0)
        sim.set(bus.dat_r, self._rng.getrandbits(len(bus.dat_r)))
        asked = sim.get(bus.cyc) and sim.get(bus.stb)
        transfer = [sim.get(each) for each in (bus.adr, bus.we, bus.sel, bus.dat_w)]
        if self._transfer:
            assert asked and transfer == self._transfer
        elif asked:
            self._transfer, self._waits = transfer, self._rng.choice([0, 0, 1, 2, 7])
        else:
            return
        self._waits -= 1
        if self._waits < 0:
            line, writes, mask, data = transfer
            if writes:
                self.lines[line] = merged(self.lines[line], data, mask)
            else:
                sim.set(bus.dat_r, merged(0, self.lines[line], mask))
            sim.set(bus.ack, 1)
            self._transfer = None


@pytest.mark.parametrize("port_bits", [32, 64, 128])
def test_memory_has_a_write_as_it_is_accepted_and_a_read_is_answered_a_clock_later(port_bits):
    rng, size = random.Random(port_bits), port_bits // 8
    master = WishboneMaster(port_bits)
    request, response = master.memory.request, master.memory.response
    wanted = {rng.getrandbits(32) // size: rng.getrandbits(port_bits) for _ in range(LINES)}
    memory = Memory(master.bus, dict(wanted), rng)

    async def bench(sim):
        accepted, offered, answer = 0, None, None
        for _ in range(10 * REQUESTS):
            if offered is None and rng.random() < 0.7:
                offered = {"address": size * rng.choice(list(wanted)), "write": rng.getrandbits(1)}
                offered |= {"mask": rng.getrandbits(size), "data": rng.getrandbits(port_bits)}
                sim.set(request.payload, offered | {"private": rng.getrandbits(1)})
            sim.set(request.valid, offered is not None)
            memory.serve(sim)
            assert (sim.get(response.payload) if sim.get(response.valid) else None) == answer
            answer = None
            if offered and sim.get(request.ready):
                line = offered["address"] // size
                if offered["write"]:
                    wanted[line] = merged(wanted[line], offered["data"], offered["mask"])
                else:
                    answer = wanted[line]
                accepted, offered = accepted + 1, None
            assert memory.lines == wanted
            if accepted == REQUESTS:
                return
            await sim.tick()
        pytest.fail(f"only {accepted} requests were accepted")

    simulator = Simulator(master)
    simulator.add_clock(1e-6)
    simulator.add_testbench(bench)
    simulator.run()


class ArrayOnWishbone(Array):
    """The guest's bytes and the contexts are in one memory, as on a board."""

    def surround(self, fragment):
        self.master, top = WishboneMaster(self._geometry.port_bits), Module()
        top.submodules += fragment, self.master
        wiring.connect(top, self.fabric.memory, self.master.memory)
        return top

    def reset_memory(self):
        size = self._geometry.port_bits // 8
        content = self.memory.guest.ljust(PRIVATE, b"\0") + self.memory.private[PRIVATE:]
        lines = [content[start : start + size] for start in range(0, len(content), size)]
        lines = [int.from_bytes(line, "little") for line in lines]
        self.slave = Memory(self.master.bus, lines, random.Random(size))

    async def clock(self):
        self.trace.append({})
        assert len(self.trace) < 5000, "the run does not end"
        self.slave.serve(self._sim)
        await self._sim.tick()


@each_tiny
def test_the_array_loads_its_context_and_copies_halfwords_through_it(geometry):
    source, target, length = 2, 130, 100
    pointer = {"base": output("sma0"), "size": 1, "stores": 1}
    context = Context(geometry, commit=8, interval=2, stores=1).count("sma0", 3, -2)
    context.write(3, 1, "sma0").probe(0, 1, Action.EXIT, IF_ZERO | output("sma0"), stores=1)
    context.access(Unit.LOAD, 1, offset=source, **pointer)
    loaded = 1 + geometry.load_latency  # by when the pointer has moved on once
    context.access(Unit.STORE, loaded, offset=target + 2, value=output("ld0"), **pointer)
    array, before = ArrayOnWishbone(geometry), random.Random(1).randbytes(256)
    assert array.run([context.words()], {3: length}, memory=before)[3] == 0
    size = geometry.port_bits // 8
    after = b"".join(line.to_bytes(size, "little") for line in array.slave.lines)[: len(before)]
    assert after == before[:target] + before[source:][:length] + before[target + length :]
