"""The adapter, between random requests and a Wishbone memory with random wait states."""

import random

import pytest
from amaranth.sim import Simulator

from systemorph.rtl.wishbone_master import WishboneMaster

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
