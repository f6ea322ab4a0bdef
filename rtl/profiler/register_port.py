"""The registers behind a Wishbone B4 classic port of 32 bits, with 32-bit granularity."""

from collections.abc import Mapping
from typing import Any

from amaranth import Elaboratable, Module, Signal, Value

from systemorph.rtl.profiler.registers import ADDRESS_BITS, Access, Register
from systemorph.rtl.wishbone import wishbone

WISHBONE = wishbone(ADDRESS_BITS)


class RegisterPort(Elaboratable):
    """Serves `bus`, one clock after each request unless `hold` is high.

    `stored` has a signal for each register that can be written, as wide as `widths` says. The
    owner puts a value into `shown` for each that can only be read. `accessed` pulses with the
    acknowledge, by when a written value is in place.
    """

    def __init__(self, bus: Any, widths: Mapping[Register, int]) -> None:
        self._bus = bus
        self.hold = Signal()
        self.stored = {
            register: Signal(
                widths[register],
                init=min(register.value.reset, (1 << widths[register]) - 1),
                name=register.name.lower(),
            )
            for register in Register
            if register.value.access != Access.READ
        }
        self.shown: dict[Register, Value] = {}
        self._address = Signal(ADDRESS_BITS, name="accessed_address")
        self._written = Signal(name="written")

    def accessed(self, register: Register) -> Value:
        """A pulse for a read of a read-only register, or a write of any other."""
        direction = ~self._written if register.value.access == Access.READ else self._written
        acknowledged: Value = self._bus.ack
        return acknowledged & direction & (self._address == register.address)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        bus = self._bus
        serving = bus.cyc & bus.stb & ~bus.ack & ~self.hold
        m.d.sync += [bus.ack.eq(serving), self._address.eq(bus.adr), self._written.eq(bus.we)]
        readable = {**self.stored, **self.shown}
        with m.Switch(bus.adr):
            for register in Register:
                if register.value.access != Access.WRITE:
                    with m.Case(register.address):
                        m.d.sync += bus.dat_r.eq(readable[register])
            with m.Default():
                m.d.sync += bus.dat_r.eq(0)
        for register, signal in self.stored.items():
            with m.If(serving & bus.we & (bus.adr == register.address)):
                m.d.sync += signal.eq(bus.dat_w)
        return m
