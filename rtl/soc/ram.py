"""The SoC's one RAM, with a port for the bus and a wide one for the array."""

from typing import Any

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.rtl.dna_fabric.memory.port import memory_port
from systemorph.rtl.dna_fabric.unit import add_memory, broadcast
from systemorph.rtl.dna_fabric.words import CONTEXT_WORDS, WORD_BYTES
from systemorph.rtl.soc.bus import BUS
from systemorph.rtl.soc.memory_map import UNTRANSLATED

_CONTEXT_BITS = (CONTEXT_WORDS * WORD_BYTES).bit_length() - 1


class Ram(wiring.Component):
    """The bus writes with no wait state and reads with one, or none within a burst.

    The array's data take a clock. Its private memory has 16 KB for each context, mostly unused, so
    a directory says where in RAM each lies, and those reads take two clocks each. `stored` gives
    the address of a store of the array's, a clock later.
    """

    bus: Any
    array: Any
    directory: Any
    stored: Any

    def __init__(self, geometry: Geometry, size: int) -> None:
        self._geometry, self._size = geometry, size
        self._address_bits = (size - 1).bit_length()
        super().__init__(
            {
                "bus": In(BUS),
                "array": In(memory_port(geometry.port_bits)),
                "directory": In(broadcast({"write": 1, "context": 8, "address": 32})),
                "stored": Out(stream.Signature(self._address_bits, always_ready=True)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        geometry = self._geometry
        lines = add_memory(
            m, "lines", geometry.port_bits, self._size // geometry.line_bytes, "block"
        )
        self._serve_bus(m, lines)
        self._serve_array(m, lines)
        return m

    def _port(self, m: Module, lines: Any, address: Value) -> tuple[Any, Any]:
        """A read and a write at one address are one port of a block RAM."""
        read, write = lines.read_port(), lines.write_port(granularity=8)
        line = Signal.like(read.addr)
        m.d.comb += line.eq(address[(self._geometry.line_bytes - 1).bit_length() :])
        m.d.comb += [read.addr.eq(line), write.addr.eq(line)]
        return read, write

    def _serve_bus(self, m: Module, lines: Any) -> None:
        bus, words = self.bus, self._geometry.port_bits // 32
        answering, lane = Signal(), Signal(range(words))
        asked = bus.cyc & bus.stb
        word = Signal(self._address_bits - 2)
        m.d.comb += word.eq(bus.adr + answering)
        read, write = self._port(m, lines, word << 2)
        m.d.sync += [answering.eq(asked & ~bus.we & (~answering | bus.bursting)), lane.eq(word)]
        m.d.comb += [
            bus.ack.eq(asked & (bus.we | answering)),
            bus.dat_r.eq(read.data.word_select(lane, 32)),
            write.data.eq(bus.dat_w.replicate(words)),
        ]
        with m.If(asked & bus.we & (bus.adr < self._size // 4)):
            m.d.comb += write.en.word_select(bus.adr[: len(lane)], 4).eq(bus.sel)

    def _serve_array(self, m: Module, lines: Any) -> None:
        request, response = self.array.request, self.array.response
        asked, payload = request.valid & request.ready, request.payload
        translating, private = Signal(), Signal(32)
        m.d.sync += [translating.eq(asked & payload.private), private.eq(payload.address)]
        m.d.comb += request.ready.eq(~translating)

        address = Mux(translating, self._translated(m, private), payload.address)
        read, write = self._port(m, lines, address)
        m.d.comb += [response.payload.eq(read.data), write.data.eq(payload.data)]
        with m.If(asked & payload.write):
            m.d.comb += write.en.eq(payload.mask)
        m.d.sync += [
            response.valid.eq(translating | asked & ~payload.write & ~payload.private),
            self.stored.valid.eq(asked & payload.write),
        ]
        m.d.comb += self.stored.payload.eq(private)

    def _translated(self, m: Module, address: Signal) -> Value:
        contexts, directory = self._geometry.contexts, self.directory
        starts = add_memory(m, "starts", self._address_bits, contexts, "distributed")
        write, read = starts.write_port(), starts.read_port(domain="comb")
        m.d.comb += [
            write.en.eq(directory.write),
            write.addr.eq(directory.context),
            write.data.eq(directory.address),
            read.addr.eq(address[_CONTEXT_BITS:]),
        ]
        return Mux(address & UNTRANSLATED, address, read.data + address[:_CONTEXT_BITS])
