"""The load lanes' line buffers, and the one external port that fills them and drains stores."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.rtl.dna_fabric.unit import add_memory

LINE_BITS = 28

# One aligned 128-bit transfer a clock. A read is answered in the next.
PORT = wiring.Signature(
    {
        "valid": Out(1),
        "write": Out(1),
        "private": Out(1),  # the optimiser's memory rather than the guest's
        "line": Out(LINE_BITS),
        "write_data": Out(128),
        "write_mask": Out(16),
        "read_data": In(128),
    }
)

# A lane asks for a word address. It gets the word in the clock after the array advances.
# With `prefetch` it names a line that it will soon want.
FETCH = wiring.Signature(
    {
        "valid": Out(1),
        "address": Out(30),
        "word": In(32),
        "prefetch": Out(1),
        "line": Out(LINE_BITS),
    }
)

DRAIN = wiring.Signature(
    {"valid": Out(1), "line": Out(LINE_BITS), "data": Out(128), "mask": Out(16), "ready": In(1)}
)


class Buffers(wiring.Component):
    """Any lane can hit in any buffer; a miss refills the lane's own, oldest line first (BLA).

    One miss a clock costs nothing, since the line arrives as the word is due. Misses on several
    lines raise `stall`; streams avoid that by fetching ahead while the port is free. Stores (BSA)
    get the port when no load needs it, and update the buffers.
    """

    fetches: Any
    drain: Any
    port: Any
    port_taken: Signal
    running: Signal
    flush: Signal
    stall: Signal

    def __init__(self, geometry: Geometry) -> None:
        self._lanes = geometry.load_lanes
        self._lines = geometry.buffer_lines
        self._granted = Signal(name="granted")  # the prefetch in hand is issued, or needless
        super().__init__(
            {
                "fetches": In(FETCH).array(geometry.load_lanes),
                "drain": In(DRAIN),
                "port": Out(PORT),
                "port_taken": In(1),
                "running": In(1),
                "flush": In(1),
                "stall": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        ways = self._lanes * self._lines
        tags = [Signal(LINE_BITS, name=f"tag{way}", reset_less=True) for way in range(ways)]
        present = Signal(ways)
        lines = add_memory(m, "lines", 128, ways)

        def look_up(name: str, line: Any) -> tuple[Signal, Signal]:
            hit, found = Signal(name=f"{name}_hit"), Signal(range(ways), name=f"{name}_way")
            matches = Signal(ways, name=f"{name}_matches")
            m.d.comb += [
                matches.eq(Cat(tag == line for tag in tags) & present),
                hit.eq(matches.any()),
                found.eq(
                    Cat(
                        (matches & sum(1 << way for way in range(ways) if way >> bit & 1)).any()
                        for bit in range(len(found))
                    )
                ),
            ]
            return hit, found

        lookups = []
        for lane, fetch in enumerate(self.fetches):
            with m.If(fetch.valid):
                lookups.append(look_up(f"lane{lane}", fetch.address[2:]))
        misses = [fetch.valid & ~hit for fetch, (hit, _) in zip(self.fetches, lookups, strict=True)]

        # A transfer takes effect on the buffers in the next clock, when it lands.
        landing: Any = Signal(
            data.StructLayout({"line": LINE_BITS, "way": range(ways), "read": 1, "mask": 16})
        )
        landing_store = Signal(128, reset_less=True)
        landing_data = Mux(landing.read, self.port.read_data, landing_store)
        write = lines.write_port(granularity=8)
        m.d.comb += [
            write.addr.eq(landing.way),
            write.data.eq(landing_data),
            write.en.eq(landing.mask),
        ]
        m.d.sync += landing.mask.eq(0)

        requester, requested = self._next_prefetch(m)
        prefetch_misses = Signal()
        with m.If(requester.any()):
            m.d.comb += prefetch_misses.eq(~look_up("prefetch", requested)[0])

        filling, victim = Signal(), Signal(range(ways))
        oldest = [Signal(range(self._lines), name=f"oldest{lane}") for lane in range(self._lanes)]

        def fill(lane: int, line: Any) -> None:
            m.d.comb += [filling.eq(1), self.port.line.eq(line)]
            m.d.comb += victim.eq(lane * self._lines + oldest[lane])
            m.d.sync += oldest[lane].eq(oldest[lane] + 1)

        with m.If(self.port_taken):
            pass
        for lane, fetch in enumerate(self.fetches):
            with m.Elif(misses[lane]):
                fill(lane, fetch.address[2:])
        with m.Elif(prefetch_misses):
            m.d.comb += self._granted.eq(1)
            for lane in range(self._lanes):
                with m.If(requester[lane]):
                    fill(lane, requested)
        with m.Else():
            m.d.comb += [self.drain.ready.eq(1), self.port.line.eq(self.drain.line)]
        with m.If(~prefetch_misses):
            m.d.comb += self._granted.eq(1)

        with m.If(filling):
            m.d.comb += self.port.valid.eq(1)
            m.d.sync += present.bit_select(victim, 1).eq(1)
            m.d.sync += landing.eq(Cat(self.port.line, victim, 1, Const(0xFFFF, 16)))
            for way, tag in enumerate(tags):
                with m.If(victim == way):
                    m.d.sync += tag.eq(self.port.line)
        with m.Elif(self.drain.valid & self.drain.ready):
            m.d.comb += [self.port.valid.eq(1), self.port.write.eq(1)]
            hit, way_of_store = look_up("store", self.drain.line)
            m.d.sync += [
                landing.eq(Cat(self.drain.line, way_of_store, 0, Mux(hit, self.drain.mask, 0))),
                landing_store.eq(self.drain.data),
            ]
        m.d.comb += [
            self.port.write_data.eq(self.drain.data),
            self.port.write_mask.eq(self.drain.mask),
        ]
        with m.If(self.flush):
            m.d.sync += present.eq(0)

        for lane, (fetch, (_, found)) in enumerate(zip(self.fetches, lookups, strict=True)):
            with m.If(misses[lane] & (fetch.address[2:] != self.port.line)):
                m.d.comb += self.stall.eq(1)
            asked, address = Signal(name=f"asked{lane}"), Signal(30, name=f"address{lane}")
            read = lines.read_port(domain="comb")
            m.d.sync += asked.eq(fetch.valid)
            with m.If(fetch.valid):
                m.d.sync += [address.eq(fetch.address), read.addr.eq(found)]
            with m.If(asked):
                stored, landed = Signal(32), Signal(32)
                fresh = Signal(4)
                m.d.comb += [
                    stored.eq(read.data.word_select(address[:2], 32)),
                    landed.eq(landing_data.word_select(address[:2], 32)),
                    fresh.eq(
                        Mux(
                            landing.line == address[2:], landing.mask.word_select(address[:2], 4), 0
                        )
                    ),
                    fetch.word.eq(
                        Cat(
                            Mux(fresh[byte], landed, stored).word_select(byte, 8)
                            for byte in range(4)
                        )
                    ),
                ]
        return m

    def _next_prefetch(self, m: Module) -> tuple[Signal, Signal]:
        """Keep each lane's latest prefetch. Returns one lane, one-hot, and its line."""
        pending, requester = Signal(self._lanes), Signal(self._lanes)
        requested = Signal(LINE_BITS)
        with m.If(self.running):
            m.d.comb += requester.eq(pending & -pending)
        with m.If(self._granted):
            m.d.sync += pending.eq(pending & ~requester)
        for lane, fetch in enumerate(self.fetches):
            line = Signal(LINE_BITS, name=f"prefetch{lane}")
            with m.If(fetch.prefetch):
                m.d.sync += [pending[lane].eq(1), line.eq(fetch.line)]
            with m.If(requester[lane]):
                m.d.comb += requested.eq(line)
        with m.If(~self.running):
            m.d.sync += pending.eq(0)
        return requester, requested
