"""The uncached half of the bus: the array, the profiler, the directory and the rest."""

from typing import Any

from amaranth import Cat, Module, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from systemorph.rtl.dna_fabric.registers import ADDRESS_BITS, FENCES, Register
from systemorph.rtl.dna_fabric.unit import broadcast
from systemorph.rtl.profiler.register_port import WISHBONE
from systemorph.rtl.soc.bus import BUS
from systemorph.rtl.soc.memory_map import NEAR_REGISTERS, RAM_BYTES, Device, System
from systemorph.rtl.wishbone import wishbone

_NEAR_BITS = (NEAR_REGISTERS - 1).bit_length()
_RAM_WORD_BITS = (RAM_BYTES // 4).bit_length()


class Devices(wiring.Component):
    """One access at a time waits in registers, so a write is acknowledged at once.

    After a write to the array's RUN or FILL, no access is taken until the array is done. That is
    how the core waits. `stored` has the word address of each store of the bus into RAM.
    """

    bus: Any
    array: Any
    array_busy: Signal
    profiler: Any
    directory: Any
    console: Any
    stored: Any
    running: Signal

    def __init__(self) -> None:
        super().__init__(
            {
                "bus": In(BUS),
                "array": Out(wishbone(ADDRESS_BITS)),
                "array_busy": In(1),
                "profiler": Out(WISHBONE),
                "directory": Out(broadcast({"write": 1, "context": 8, "address": 32})),
                "console": Out(stream.Signature(8)),
                "stored": In(stream.Signature(_RAM_WORD_BITS, always_ready=True)),
                "running": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        bus, array, profiler = self.bus, self.array, self.profiler
        held, done, writes, word, data = Signal(), Signal(), array.we, array.adr, array.dat_w
        chosen = {device: Signal(name=f"to_{device.name.lower()}") for device in Device}
        started = Signal()
        with m.If(~held & ~self.array_busy):
            m.d.sync += started.eq(0)
        with m.If(done):
            m.d.sync += [held.eq(0), array.stb.eq(0), *(each.eq(0) for each in chosen.values())]

        takes = Signal()
        is_clear = ~started | ~held & ~self.array_busy
        m.d.comb += takes.eq(bus.cyc & bus.stb & (~held | done & writes) & is_clear)
        m.d.comb += bus.ack.eq(takes & bus.we | done & ~writes)
        with m.If(takes):
            hits = {device: _is_in(bus.adr, device) for device in Device}
            to_array = hits[Device.ARRAY] | hits[Device.NEAR_ARRAY]
            number = Signal(ADDRESS_BITS)
            m.d.comb += number.eq(bus.adr)
            with m.If(hits[Device.NEAR_ARRAY] | hits[Device.SYSTEM]):
                m.d.comb += number.eq(bus.adr[:_NEAR_BITS])
            starts = number.matches(int(Register.RUN), int(Register.FILL))
            m.d.sync += [held.eq(1), writes.eq(bus.we), word.eq(number), data.eq(bus.dat_w)]
            m.d.sync += [chosen[device].eq(hit) for device, hit in hits.items()]
            m.d.sync += [array.stb.eq(to_array), started.eq(to_array & bus.we & starts)]

        def written(register: System) -> Value:
            return Value.cast(chosen[Device.SYSTEM] & writes & (word == register))

        touched = self._watch(m, written(System.TOUCHED))
        with m.If(written(System.RUNNING)):
            m.d.sync += self.running.eq(data)
        m.d.comb += [
            array.cyc.eq(array.stb),
            *(each.eq(chosen[Device.PROFILER]) for each in (profiler.cyc, profiler.stb)),
            *(profiler.we.eq(writes), profiler.adr.eq(word), profiler.dat_w.eq(data)),
            self.directory.write.eq(chosen[Device.DIRECTORY] & writes),
            *(self.directory.context.eq(word), self.directory.address.eq(data)),
            *(self.console.valid.eq(written(System.CONSOLE)), self.console.payload.eq(data)),
        ]
        with m.If(array.stb):
            m.d.comb += [done.eq(array.ack), bus.dat_r.eq(array.dat_r)]
        with m.Elif(profiler.stb):
            m.d.comb += [done.eq(profiler.ack), bus.dat_r.eq(profiler.dat_r)]
        with m.Else():
            m.d.comb += done.eq(held & (~self.console.valid | self.console.ready))
            with m.If(chosen[Device.SYSTEM] & (word == System.TOUCHED)):
                m.d.comb += bus.dat_r.eq(touched)
            with m.Elif(chosen[Device.SYSTEM] & (word == System.RUNNING)):
                m.d.comb += bus.dat_r.eq(self.running)
        return m

    def _watch(self, m: Module, clear: Value) -> Signal:
        """Fences keep the array's stores out of what regions rely on. Copies see the core's."""
        array, stored = self.array, self.stored
        bounds = [Signal(_RAM_WORD_BITS, name=f"fence{n}") for n in range(2 * FENCES)]
        for offset, bound in enumerate(bounds):
            with m.If(array.stb & array.we & (array.adr == Register.FENCE + offset)):
                m.d.sync += bound.eq(array.dat_w[2:])
        spans = zip(bounds[::2], bounds[1::2], strict=True)
        inside = Cat((start <= stored.payload) & (stored.payload < end) for start, end in spans)
        touched = Signal(FENCES)
        with m.If(clear):
            m.d.sync += touched.eq(0)
        with m.Elif(stored.valid):
            m.d.sync += touched.eq(touched | inside)
        return touched


def _is_in(word: Value, device: Device) -> Value:
    low = _NEAR_BITS if device in (Device.NEAR_ARRAY, Device.SYSTEM) else ADDRESS_BITS
    return word[low:] == device >> 2 + low
