"""The one port to memory, which may take any time to accept a request or to answer it."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.rtl.dna_fabric.unit import add_memory

OUTSTANDING = 8  # reads; memory with a longer latency is not kept busy


def line_bits(geometry: Geometry) -> int:
    """Of the number of a line, which is one aligned transfer."""
    return 32 - (geometry.line_bytes - 1).bit_length()


def request_layout(port_bits: int) -> data.StructLayout:
    return data.StructLayout(
        {
            "address": 32,  # of the line's first byte
            "write": 1,
            "private": 1,  # configuration rather than the guest's data
            "mask": port_bits // 8,  # the bytes to write
            "data": port_bits,
        }
    )


def memory_port(port_bits: int) -> wiring.Signature:
    """Requests take effect in order. Each read gets a response, in a later clock and in order."""
    return wiring.Signature(
        {
            "request": Out(stream.Signature(request_layout(port_bits))),
            "response": In(stream.Signature(port_bits)),  # the array is always ready
        }
    )


def private_reads(geometry: Geometry) -> wiring.Signature:
    """The loader's share of the port. With `settled`, no read is outstanding after this clock."""
    return wiring.Signature(
        {
            "ask": Out(stream.Signature(line_bits(geometry))),
            "answered": In(1),
            "data": In(geometry.port_bits),
            "settled": In(1),
        }
    )


class Port(wiring.Component):
    """Passes `request` on in the same clock, and holds it if memory is not ready.

    So `request.ready` comes from registers. A read's `tag` comes back as `answer_tag`.
    """

    request: Any
    tag: Signal
    answer_tag: Signal
    settled: Signal
    holding: Signal
    memory: Any

    def __init__(self, port_bits: int, tag_bits: int) -> None:
        super().__init__(
            {
                "request": In(stream.Signature(request_layout(port_bits))),
                "tag": In(tag_bits),
                "answer_tag": Out(tag_bits),
                "settled": Out(1),
                "holding": Out(1),
                "memory": Out(memory_port(port_bits)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        request, outside, answered = self.request, self.memory.request, self.memory.response.valid
        asked, received = Signal(range(2 * OUTSTANDING)), Signal(range(2 * OUTSTANDING))
        outstanding = (asked - received)[: len(asked)]
        held = Signal.like(request.payload, reset_less=True)
        taken = request.valid & request.ready
        m.d.comb += [
            request.ready.eq(~self.holding & ~outstanding[-1]),
            outside.valid.eq(self.holding | taken),
            outside.payload.eq(Mux(self.holding, held, request.payload)),
            self.settled.eq(outstanding == answered),
            self.memory.response.ready.eq(1),
        ]
        m.d.sync += self.holding.eq(outside.valid & ~outside.ready)
        with m.If(~self.holding):
            m.d.sync += held.eq(request.payload)

        tags = add_memory(m, "tags", len(self.tag), OUTSTANDING, "distributed")
        write, read = tags.write_port(), tags.read_port(domain="comb")
        m.d.comb += [
            write.en.eq(taken & ~request.payload.write),
            write.addr.eq(asked),
            write.data.eq(self.tag),
            read.addr.eq(received + answered),
        ]
        # A stall hangs on the next answer's tag, so that has a register.
        m.d.sync += self.answer_tag.eq(Mux(self.settled, self.tag, read.data))
        with m.If(write.en):
            m.d.sync += asked.eq(asked + 1)
        with m.If(answered):
            m.d.sync += received.eq(received + 1)
        return m
