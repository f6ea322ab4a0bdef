"""The SoC's parts, joined. The core and the array are Verilog modules beside this one."""

from dataclasses import replace
from typing import Any

from amaranth import ClockSignal, Instance, Module, Mux, ResetSignal, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.fifo import SyncFIFO
from amaranth.lib.wiring import In, Out

from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.rtl.profiler.config import PRESETS
from systemorph.rtl.profiler.rvfi import RvfiProfiler
from systemorph.rtl.soc.bridge import Bridge
from systemorph.rtl.soc.bus import BUS, Arbiter
from systemorph.rtl.soc.devices import Devices
from systemorph.rtl.soc.memory_map import RAM_BYTES
from systemorph.rtl.soc.ram import Ram
from systemorph.rtl.soc.uart import Uart
from systemorph.rtl.soc.vexriscv import Core

PROFILER = replace(PRESETS["small"], address_bits=(RAM_BYTES - 1).bit_length(), ram_latency=2)

_CONSOLE_BYTES = 64  # that a program can print without waiting for the line
_PATIENCE_BITS = 10_000  # a tenth of a second at 115,200 baud


class Soc(wiring.Component):
    """A bit on the serial line lasts `divisor` clocks. The last two outputs are for lamps."""

    rx: Signal
    tx: Signal
    running: Signal
    array_busy: Signal

    def __init__(self, geometry: Geometry, divisor: int) -> None:
        self._geometry, self._divisor = geometry, divisor
        super().__init__(
            {"rx": In(1, init=1), "tx": Out(1, init=1), "running": Out(1), "array_busy": Out(1)}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.core = core = Core()
        m.submodules.bridge = bridge = Bridge(_PATIENCE_BITS * self._divisor)
        m.submodules.arbiter = arbiter = Arbiter(3)
        m.submodules.ram = ram = Ram(self._geometry, RAM_BYTES)
        m.submodules.devices = devices = Devices()
        m.submodules.profiler = profiler = RvfiProfiler(PROFILER)
        for master, port in zip(
            (bridge.bus, core.data, core.instructions), arbiter.masters, strict=True
        ):
            wiring.connect(m, master, port)
        wiring.connect(m, core.rvfi, profiler.rvfi)
        wiring.connect(m, devices.profiler, profiler.bus)
        wiring.connect(m, devices.directory, ram.directory)
        self._decode(m, arbiter.bus, ram.bus, devices)
        self._serial(m, bridge, devices.console)
        m.submodules.array = Instance(
            "dna_fabric",
            ("i", "clk", ClockSignal()),
            ("i", "rst", ResetSignal()),
            ("i", "interrupt", 0),
            ("o", "busy", self.array_busy),
            *_ports("bus", devices.array),
            *_ports("memory", ram.array),
        )
        m.d.comb += [
            devices.array_busy.eq(self.array_busy),
            core.running.eq(devices.running),
            core.invalidate.valid.eq(ram.stored.valid),
            core.invalidate.payload.eq(ram.stored.payload),
            self.running.eq(devices.running),
        ]
        return m

    def _decode(self, m: Module, bus: Any, ram: Any, devices: Devices) -> None:
        is_io = bus.adr[-1]
        for slave, is_chosen in (ram, ~is_io), (devices.bus, is_io):
            for name, member in BUS.members.items():
                if member.flow == Out:
                    m.d.comb += getattr(slave, name).eq(getattr(bus, name))
            m.d.comb += slave.stb.eq(bus.stb & is_chosen)
        m.d.comb += bus.ack.eq(ram.ack | devices.bus.ack)
        m.d.comb += bus.dat_r.eq(Mux(is_io, devices.bus.dat_r, ram.dat_r))
        m.d.sync += [devices.stored.valid.eq(ram.ack & ram.we), devices.stored.payload.eq(ram.adr)]

    def _serial(self, m: Module, bridge: Bridge, console: Any) -> None:
        m.submodules.uart = uart = Uart(self._divisor)
        m.submodules.console = queue = SyncFIFO(width=8, depth=_CONSOLE_BYTES)
        wiring.connect(m, uart.received, bridge.received)
        wiring.connect(m, console, queue.w_stream)
        m.d.comb += [uart.rx.eq(self.rx), self.tx.eq(uart.tx)]
        with m.If(bridge.send.valid):
            wiring.connect(m, bridge.send, uart.send)
        with m.Else():
            wiring.connect(m, queue.r_stream, uart.send)


def _ports(name: str, ours: Any) -> list[tuple[str, str, Value]]:
    """Of an instance, from the interface that they join."""
    return [
        ("i" if member.flow == Out else "o", "__".join([name, *path]), Value.cast(value))
        for path, member, value in ours.signature.flatten(ours)
    ]
