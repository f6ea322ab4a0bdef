"""The SoC's Wishbone bus, and the arbiter between its masters."""

from typing import Any

from amaranth import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from systemorph.rtl.wishbone import wishbone

# With `bursting`, a read of the next word follows this one at once: CTI 2 in Wishbone B4.
BUS = wiring.Signature({**wishbone(30, bytewise=True).members, "bursting": Out(1)})


class Arbiter(wiring.Component):
    """The bus stays with its last master until another asks. The lowest of those comes first."""

    masters: Any
    bus: Any

    def __init__(self, masters: int) -> None:
        super().__init__({"masters": In(BUS).array(masters), "bus": Out(BUS)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        bus, owner = self.bus, Signal(range(len(self.masters)))
        is_free = ~bus.cyc | bus.ack & ~bus.bursting
        for number, master in reversed(list(enumerate(self.masters))):
            m.d.comb += master.dat_r.eq(bus.dat_r)
            with m.If(owner == number):
                m.d.comb += master.ack.eq(bus.ack)
                for name, member in BUS.members.items():
                    if member.flow == Out:
                        m.d.comb += getattr(bus, name).eq(getattr(master, name))
            with m.If(is_free & master.cyc & (owner != number)):
                m.d.sync += owner.eq(number)
        return m
