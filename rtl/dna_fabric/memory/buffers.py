"""The load lanes' line buffers, and the choice of what the port does in each clock.

A lane looks its address up in one clock, and takes the word in the next. A miss asks for its line
at once, so with memory that answers in a clock, one miss a clock costs nothing. Whether to stall
depends only on what the look-up left in registers, and on the response.
"""

from dataclasses import dataclass
from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.rtl.dna_fabric.memory.port import Port, line_bits, memory_port, private_reads
from systemorph.rtl.dna_fabric.memory.ranges import RANGE, within
from systemorph.rtl.dna_fabric.one_hot import encode
from systemorph.rtl.dna_fabric.registers import WINDOWS
from systemorph.rtl.dna_fabric.unit import add_memory


def fetch(geometry: Geometry) -> wiring.Signature:
    """A lane asks for a word address, until the array advances. `word` then comes with `arrives`.

    The array stalls until it has. With `prefetch` the lane names a `line` that it will soon want.
    """
    return wiring.Signature(
        {
            "valid": Out(1),
            "address": Out(30),
            "arrives": In(1),
            "word": In(32),
            "prefetch": Out(1),
            "line": Out(line_bits(geometry)),
        }
    )


def drain(geometry: Geometry) -> stream.Signature:
    """Committed stores to one line."""
    fields = {"line": line_bits(geometry), "mask": geometry.line_bytes, "data": geometry.port_bits}
    return stream.Signature(data.StructLayout(fields))


@dataclass(frozen=True)
class _Lookup:
    line: Value
    matches: Signal  # a bit for each way
    misses: Value


class Buffers(wiring.Component):
    """Any lane can hit in any buffer; a miss refills the lane's own, oldest line first (BLA).

    The port goes to the loader, else to a miss, else to a stream's prefetch, else to stores (BSA).
    """

    fetches: Any
    drain: Any
    private: Any
    memory: Any
    windows: Any
    running: Signal
    advance: Signal
    flush: Signal
    stall: Signal
    holding: Signal

    def __init__(self, geometry: Geometry) -> None:
        self._geometry = geometry
        self._ways = ways = geometry.load_lanes * geometry.buffer_lines
        self._word_bits = 30 - line_bits(geometry)
        self._tags = [
            Signal(line_bits(geometry), name=f"tag{way}", reset_less=True) for way in range(ways)
        ]
        self._present = Signal(ways, name="present")
        self._pending = Signal(ways, name="pending")  # asked for, and not yet answered
        super().__init__(
            {
                "fetches": In(fetch(geometry)).array(geometry.load_lanes),
                "drain": In(drain(geometry)),
                "private": In(private_reads(geometry)),
                "memory": Out(memory_port(geometry.port_bits)),
                "windows": In(RANGE).array(WINDOWS),
                "running": In(1),
                "advance": In(1),
                "flush": In(1),
                "stall": Out(1),
                "holding": Out(1),  # a request that memory has not yet taken
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        geometry, response = self._geometry, self.memory.response
        way_bits = (self._ways - 1).bit_length()
        m.submodules.port = port = Port(geometry.port_bits, way_bits + 1)
        wiring.connect(m, port.memory, wiring.flipped(self.memory))
        filled, is_private = port.answer_tag[:way_bits], port.answer_tag[way_bits]
        fills = response.valid & ~is_private
        m.d.comb += [
            self.holding.eq(port.holding),
            self.private.answered.eq(response.valid & is_private),
            self.private.data.eq(response.payload),
            self.private.settled.eq(port.settled),
        ]
        still_pending = Signal(self._ways)
        m.d.comb += still_pending.eq(self._pending & ~(fills << filled))
        m.d.sync += self._pending.eq(still_pending)

        lines = add_memory(m, "lines", geometry.port_bits, self._ways, "distributed")
        lanes = range(geometry.load_lanes)
        # A load that got no line before the array advanced keeps its lane's look-up until it has.
        retrying = [Signal(name=f"retrying{lane}") for lane in lanes]
        addresses = [Signal(30, name=f"address{lane}", reset_less=True) for lane in lanes]
        lookups = [
            self._look_up(
                m,
                f"lane{lane}",
                self.running & (retrying[lane] | asking.valid),
                Mux(retrying[lane], addresses[lane], asking.address)[self._word_bits :],
            )
            for lane, asking in enumerate(self.fetches)
        ]
        served, victim = self._arbitrate(m, port, lookups)

        for lane, (asking, lookup) in enumerate(zip(self.fetches, lookups, strict=True)):
            way = Signal(way_bits, name=f"way{lane}")
            buffered, waiting = Signal(name=f"buffered{lane}"), Signal(name=f"waiting{lane}")
            answered = waiting & fills & (filled == way)
            read = lines.read_port(domain="comb")
            line = Mux(waiting, response.payload, read.data)
            m.d.comb += [
                read.addr.eq(way),
                asking.arrives.eq(buffered | answered),
                asking.word.eq(line.word_select(Cat(addresses[lane][: self._word_bits], 0), 32)),
            ]
            with m.If(retrying[lane] | waiting & ~answered):
                m.d.comb += self.stall.eq(1)

            m.d.sync += [buffered.eq(0), waiting.eq(waiting & ~answered)]
            with m.If(self.advance & asking.valid):
                m.d.sync += addresses[lane].eq(asking.address)
            with m.If(retrying[lane] | self.advance & asking.valid):
                with m.If(lookup.misses):
                    asked = Cat(
                        served[other] & (other == lane or lookups[other].line == lookup.line)
                        for other in lanes
                    ).any()
                    m.d.sync += [way.eq(victim), waiting.eq(asked), retrying[lane].eq(~asked)]
                with m.Else():
                    on_its_way = (lookup.matches & still_pending).any()
                    m.d.sync += [way.eq(encode(lookup.matches)), retrying[lane].eq(0)]
                    m.d.sync += [waiting.eq(on_its_way), buffered.eq(~on_its_way)]
            with m.If(~self.running):
                m.d.sync += [retrying[lane].eq(0), waiting.eq(0), buffered.eq(0)]

        self._write_lines(m, lines.write_port(granularity=8), port.settled, fills, filled)
        with m.If(self.flush):
            m.d.sync += self._present.eq(0)
        return m

    def _look_up(self, m: Module, name: str, valid: Value, line: Value) -> _Lookup:
        matches = Signal(self._ways, name=f"{name}_matches")
        m.d.comb += matches.eq(Cat(tag == line for tag in self._tags) & self._present)
        return _Lookup(line, matches, valid & ~matches.any())

    def _arbitrate(self, m: Module, port: Port, lookups: list[_Lookup]) -> tuple[Signal, Signal]:
        """Use the port. Returns which lane's miss it serves, one-hot, and the way that it fills."""
        geometry, request, lanes = self._geometry, port.request, range(len(lookups))
        each = geometry.buffer_lines
        oldest = [Signal(range(each), name=f"oldest{lane}") for lane in lanes]
        # A line that is on its way has loads waiting for it, and cannot be replaced.
        has_room = Cat(
            ~self._pending.word_select(lane, each).bit_select(oldest[lane], 1) for lane in lanes
        )
        prefetcher, prefetch, prefetch_over = self._next_prefetch(m)
        served, filling = Signal(len(lookups)), Signal(len(lookups))
        line, victim = Signal(line_bits(geometry)), Signal(range(self._ways))

        with m.If(self.private.ask.valid):
            m.d.comb += [line.eq(self.private.ask.payload), request.payload.private.eq(1)]
        for lane, lookup in enumerate(lookups):
            with m.Elif(lookup.misses & has_room[lane]):
                m.d.comb += [line.eq(lookup.line), filling.eq(1 << lane)]
                m.d.comb += served[lane].eq(request.ready)
        with m.Elif(prefetch.misses & (prefetcher & has_room).any()):
            m.d.comb += [line.eq(prefetch.line), filling.eq(prefetcher)]
            m.d.comb += prefetch_over.eq(request.ready)
        with m.Else():
            m.d.comb += [line.eq(self.drain.payload.line), request.payload.write.eq(1)]
            m.d.comb += self.drain.ready.eq(request.ready)
        with m.If(~prefetch.misses):
            m.d.comb += prefetch_over.eq(1)
        m.d.comb += [
            request.valid.eq(~request.payload.write | self.drain.valid),
            request.payload.address.eq(line.shift_left(32 - len(line))),
            request.payload.mask.eq(self.drain.payload.mask),
            request.payload.data.eq(self.drain.payload.data),
            port.tag.eq(Cat(victim, request.payload.private)),
            self.private.ask.ready.eq(request.ready),
        ]

        for lane in lanes:
            with m.If(filling[lane]):
                m.d.comb += victim.eq(Cat(oldest[lane], Const(lane, 2)))
            with m.If(filling[lane] & request.ready):
                m.d.sync += oldest[lane].eq(oldest[lane] + 1)
                for way in range(lane * each, (lane + 1) * each):
                    with m.If(oldest[lane] == way % each):
                        m.d.sync += self._tags[way].eq(line)
                        m.d.sync += [self._present[way].eq(1), self._pending[way].eq(1)]
        return served, victim

    def _next_prefetch(self, m: Module) -> tuple[Signal, _Lookup, Signal]:
        """Keep each lane's latest prefetch. Returns one lane, its look-up, and when it is over."""
        lanes, bits = self._geometry.load_lanes, line_bits(self._geometry)
        wanted, prefetcher, over = Signal(lanes), Signal(lanes), Signal(name="prefetch_over")
        chosen = Signal(bits, name="prefetch_line")
        with m.If(wanted.any() & over):
            m.d.sync += wanted.eq(wanted & ~prefetcher)
        for lane, asking in reversed(list(enumerate(self.fetches))):
            line = Signal(bits, name=f"prefetch{lane}", reset_less=True)
            with m.If(asking.prefetch):
                m.d.sync += [wanted[lane].eq(1), line.eq(asking.line)]
            with m.If(wanted[lane]):
                m.d.comb += [prefetcher.eq(1 << lane), chosen.eq(line)]
        with m.If(~self.running):
            m.d.sync += wanted.eq(0)
        allowed = within(chosen.shift_left(self._word_bits), self.windows)
        lookup = self._look_up(m, "prefetch", wanted.any() & self.running & allowed, chosen)
        return prefetcher, lookup, over

    def _write_lines(
        self, m: Module, write: Any, settled: Signal, fills: Value, filled: Value
    ) -> None:
        """A store lands in its line a clock after it drains, while the queue still forwards it.

        If a response could want the RAM in that clock, the line is dropped instead.
        """
        store = self.drain.payload
        landing = Signal(len(store.mask))
        way, stored = Signal(range(self._ways)), Signal(len(store.data), reset_less=True)
        m.d.sync += landing.eq(0)
        lookup = self._look_up(m, "store", Const(1), store.line)
        with m.If(self.drain.valid):
            m.d.sync += [way.eq(encode(lookup.matches)), stored.eq(store.data)]
        with m.If(self.drain.valid & self.drain.ready):
            with m.If(~settled):
                m.d.sync += self._present.eq(self._present & ~lookup.matches)
            with m.Elif(~lookup.misses):
                m.d.sync += landing.eq(store.mask)
        with m.If(landing.any()):
            m.d.comb += [write.addr.eq(way), write.data.eq(stored), write.en.eq(landing)]
        with m.Else():
            m.d.comb += [write.addr.eq(filled), write.data.eq(self.memory.response.payload)]
            m.d.comb += write.en.eq(fills.replicate(len(landing)))
