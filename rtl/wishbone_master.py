"""An adapter from the fabric's memory port to a Wishbone B4 classic bus."""

from typing import Any

from amaranth import Module, Mux
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from systemorph.rtl.dna_fabric.memory.port import memory_port
from systemorph.rtl.wishbone import wishbone


class WishboneMaster(wiring.Component):
    """Each request on `memory` is one transfer on `bus`, which is as wide and counts lines.

    A request is accepted only as it is acknowledged, so memory has every store once the fabric is
    no longer busy. A response comes from registers in the next clock, since it reaches the
    fabric's global stall. The fabric is always ready for it.
    """

    memory: Any
    bus: Any

    def __init__(self, port_bits: int) -> None:
        self._offset_bits = (port_bits // 8 - 1).bit_length()
        super().__init__(
            {
                "memory": In(memory_port(port_bits)),
                "bus": Out(wishbone(32 - self._offset_bits, port_bits, bytewise=True)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        request, response, bus = self.memory.request, self.memory.response, self.bus
        m.d.comb += [
            bus.cyc.eq(request.valid),
            bus.stb.eq(request.valid),
            bus.we.eq(request.payload.write),
            bus.adr.eq(request.payload.address[self._offset_bits :]),
            bus.sel.eq(Mux(request.payload.write, request.payload.mask, -1)),
            bus.dat_w.eq(request.payload.data),
            request.ready.eq(bus.ack),
        ]
        m.d.sync += [
            response.valid.eq(bus.stb & bus.ack & ~bus.we),
            response.payload.eq(bus.dat_r),
        ]
        return m
