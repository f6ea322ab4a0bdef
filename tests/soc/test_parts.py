"""The SoC's own parts in Amaranth's simulator."""

import random
from dataclasses import replace

import pytest
from amaranth import Module
from amaranth.lib import wiring
from amaranth.sim import Simulator

from systemorph.rtl.dna_fabric.geometry import FPGA
from systemorph.rtl.dna_fabric.registers import Register
from systemorph.rtl.soc.bridge import Bridge
from systemorph.rtl.soc.bus import Arbiter
from systemorph.rtl.soc.devices import Devices
from systemorph.rtl.soc.memory_map import UNTRANSLATED, Device, System, near, system
from systemorph.rtl.soc.ram import Ram
from systemorph.rtl.soc.uart import Uart
from systemorph.sw.soc import serial

SIZE = 256


def simulate(design, *benches):
    simulator = Simulator(design)
    simulator.add_clock(1e-6)
    for bench in benches:
        simulator.add_testbench(bench)
    simulator.run()


async def transfer(sim, bus, address, value=None, bursting=0, most=100):
    """Returns what was read, and the clocks that it took."""
    driven = {"cyc": 1, "stb": 1, "sel": 15, "adr": address // 4, "bursting": bursting}
    for name, level in (driven | {"we": value is not None, "dat_w": value or 0}).items():
        sim.set(getattr(bus, name), level)
    for clocks in range(1, most):
        *_, acknowledged, word = await sim.tick().sample(bus.ack, bus.dat_r)
        if acknowledged:
            sim.set(bus.cyc, 0)
            sim.set(bus.stb, 0)
            return word, clocks
    return None, most


@pytest.mark.parametrize(("divisor", "hosts_bit"), [(4, 4), (31, 30), (31, 32)])
def test_a_host_writes_and_reads_ram_over_the_line_and_a_cut_command_is_forgotten(
    divisor, hosts_bit
):
    m, patience = Module(), 30 * divisor
    m.submodules += (parts := [Uart(divisor), Bridge(patience), Ram(FPGA, SIZE)])
    uart, bridge, ram = parts
    wiring.connect(m, uart.received, bridge.received)
    wiring.connect(m, bridge.send, uart.send)
    wiring.connect(m, bridge.bus, ram.bus)
    content, heard = random.Random(divisor).randbytes(8), bytearray()
    (write,), (read,) = serial.writes(12, content), serial.reads(12, 8)

    async def speak(sim):
        for message in b"\xff" + write[:4], write + read:
            await sim.tick().repeat(patience + 10)
            for bit in (bit for byte in message for bit in f"1{byte:08b}0"[::-1]):
                sim.set(uart.rx, int(bit))
                await sim.tick().repeat(hosts_bit)

    async def listen(sim):
        for _ in range(200 * patience):
            await sim.tick()
            if not sim.get(uart.tx):
                await sim.tick().repeat(hosts_bit // 2)
                bits = []
                for _ in range(9):
                    await sim.tick().repeat(hosts_bit)
                    bits.append(sim.get(uart.tx))
                assert bits.pop()
                heard.append(sum(bit << n for n, bit in enumerate(bits)))
            if len(heard) == len(content):
                return

    simulate(m, speak, listen)
    assert serial.swapped(heard) == content


def test_masters_share_ram_and_a_burst_takes_a_clock_a_word():
    m = Module()
    m.submodules.arbiter, m.submodules.ram = arbiter, ram = Arbiter(3), Ram(FPGA, SIZE)
    wiring.connect(m, arbiter.bus, ram.bus)

    def master(number):
        async def bench(sim):
            rng, bus = random.Random(number), arbiter.masters[number]
            addresses = range(32 * number, 32 * number + 32, 4)
            for _ in range(5):
                words = [rng.getrandbits(32) for _ in addresses]
                for address, word in zip(addresses, words, strict=True):
                    await transfer(sim, bus, address, word)
                    await transfer(sim, bus, SIZE + address, 0)  # beyond the end
                burst = [
                    await transfer(sim, bus, at, None, at != addresses[-1]) for at in addresses
                ]
                assert [word for word, _ in burst] == words
                assert [clocks for _, clocks in burst[1:]] == [1] * 7
                await sim.tick().repeat(rng.randrange(1, 40))

        return bench

    simulate(m, *map(master, range(3)))


@pytest.mark.parametrize("port_bits", [32, 128])
def test_the_array_sees_the_buses_ram_and_its_contexts_where_the_directory_says(port_bits):
    ram, rng, line = Ram(replace(FPGA, port_bits=port_bits), SIZE), random.Random(0), port_bits // 8
    request, response = ram.array.request, ram.array.response
    memory, starts = bytearray(SIZE), {0: 64, 5: 16, FPGA.contexts - 1: 128}

    async def bench(sim):
        for context, start in starts.items():
            for name, value in {"write": 1, "context": context, "address": start}.items():
                sim.set(getattr(ram.directory, name), value)
            await sim.tick()
        due, answers = [], []
        for _ in range(300):
            at, context = line * rng.randrange(64 // line), rng.choice(list(starts))
            data, mask = rng.randbytes(line), rng.getrandbits(line)
            fields, place = rng.choice(
                [
                    ({"address": at}, at),
                    ({"address": UNTRANSLATED | at, "private": 1}, at),
                    ({"address": context << 14 | at, "private": 1}, starts[context] + at),
                    *[({"address": 4 * at, "write": 1}, 4 * at)] * 2,
                ]
            )
            sim.set(request.valid, 1)
            sim.set(
                request.payload, fields | {"mask": mask, "data": int.from_bytes(data, "little")}
            )
            stores = sim.get(request.ready) and "write" in fields
            if stores:
                for n in (n for n in range(line) if mask >> n & 1):
                    memory[place + n] = data[n]
            elif sim.get(request.ready):
                due.append(int.from_bytes(memory[place : place + line], "little"))
            await sim.tick()
            answers += [sim.get(response.payload)] * sim.get(response.valid)
            assert [sim.get(ram.stored.payload)] * sim.get(ram.stored.valid) == [place] * stores
        assert answers == due[: len(answers)] and len(answers) >= len(due) - 1 > 50
        sim.set(request.valid, 0)
        words = [(await transfer(sim, ram.bus, at))[0] for at in range(0, SIZE, 4)]
        assert b"".join(word.to_bytes(4, "little") for word in words) == memory

    simulate(ram, bench)


def test_the_core_waits_for_a_run_and_learns_of_its_own_stores_inside_a_fence():
    m = Module()
    m.submodules.devices = devices = Devices()
    m.d.comb += [devices.array.ack.eq(devices.array.stb), devices.array.dat_r.eq(devices.array.adr)]
    with m.If(devices.array.stb & (devices.array.adr == Register.RUN)):
        m.d.sync += devices.array_busy.eq(1)
    with m.If(devices.stored.valid):  # only so that the bench can end the run
        m.d.sync += devices.array_busy.eq(0)

    async def store(sim, address):
        sim.set(devices.stored.payload, address // 4)
        sim.set(devices.stored.valid, 1)
        await sim.tick()
        sim.set(devices.stored.valid, 0)

    async def bench(sim):
        bus, touched = devices.bus, system(System.TOUCHED)
        for offset, bound in enumerate((0x100, 0x110), start=4):
            assert (await transfer(sim, bus, near(Register.FENCE + offset), bound))[1] == 1
        await transfer(sim, bus, near(Register.RUN), 0)
        assert await transfer(sim, bus, near(3), most=20) == (None, 20)
        await store(sim, 0)
        assert (await transfer(sim, bus, near(3)))[0] == 3
        assert (await transfer(sim, bus, Device.ARRAY + 4 * Register.TOTALS))[0] == Register.TOTALS
        for address, bits in (0xFC, 0), (0x110, 0), (0x100, 4), (0x10C, 4):
            await store(sim, address)
            assert (await transfer(sim, bus, touched))[0] == bits
            await transfer(sim, bus, touched, 0)
            await sim.tick()

    simulate(m, bench)
