"""The store queue: stores in program order, from their execution until they reach memory."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from systemorph.rtl.dna_fabric.buffers import DRAIN
from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.rtl.dna_fabric.unit import SERIAL_BITS, add_memory, broadcast

# Stores are numbered in program order. One whose predicate is false has an empty mask.
INSERT = broadcast({"valid": 1, "number": SERIAL_BITS, "address": 30, "mask": 4, "data": 32})

# The bytes of a word that the stores before `number` have written, in the same clock.
FORWARD = wiring.Signature(
    {"valid": Out(1), "number": Out(SERIAL_BITS), "address": Out(30), "mask": In(4), "data": In(32)}
)

_ENTRY = data.StructLayout({"address": 30, "mask": 4})


class StoreQueue(wiring.Component):
    """Lanes fill entries in any order while `advance` is high; `stall` says that one has no room.

    Stores before `committed` are drained, neighbours in one line together. `squash` drops the rest.
    """

    inserts: Any
    forwards: Any
    drain: Any
    advance: Signal
    committed: Signal
    squash: Signal
    stall: Signal
    empty: Signal

    def __init__(self, geometry: Geometry) -> None:
        self._depth = geometry.store_queue
        self._gathered = geometry.store_lanes
        super().__init__(
            {
                "inserts": In(INSERT).array(geometry.store_lanes),
                "forwards": In(FORWARD).array(geometry.load_lanes),
                "drain": Out(DRAIN),
                "advance": In(1),
                "committed": In(SERIAL_BITS),
                "squash": In(1),
                "stall": Out(1),
                "empty": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        depth = self._depth
        entries = add_memory(m, "entries", _ENTRY, depth)
        values = add_memory(m, "values", 32, depth)
        head = Signal(SERIAL_BITS)
        head_slot = head[: (depth - 1).bit_length()]
        # For each byte of a word, the entries that write it.
        covers = [Signal(depth, name=f"covers{byte}") for byte in range(4)]
        waiting = Signal(SERIAL_BITS)
        m.d.comb += [waiting.eq(self.committed - head), self.empty.eq(waiting == 0)]

        def read(source: Any, slot: Any) -> Any:
            port = source.read_port(domain="comb")
            m.d.comb += port.addr.eq(slot)
            return port.data

        def oldest(count: Value) -> Value:
            """The first `count` entries, with the head in bit 0."""
            ones = Const(-1, depth)
            return Mux(count >= depth, ones, ~(ones << count[: len(head_slot)]))[:depth]

        def in_place(from_head: Value) -> Value:
            return (Cat(from_head, from_head) << head_slot)[depth : 2 * depth]

        added: list[Any] = [0] * 4
        for insert in self.inserts:
            entry, value = entries.write_port(), values.write_port()
            for port in (entry, value):
                m.d.comb += [port.addr.eq(insert.number), port.en.eq(insert.valid & self.advance)]
            m.d.comb += [
                entry.data.eq(Cat(insert.address, insert.mask)),
                value.data.eq(insert.data),
            ]
            with m.If(insert.valid & ((insert.number - head)[:SERIAL_BITS] >= depth)):
                m.d.comb += self.stall.eq(1)
            for byte in range(4):
                added[byte] |= (entry.en & insert.mask[byte]) << entry.addr

        leaving = self._gather(
            m,
            waiting,
            [
                (read(entries, head + offset), read(values, head + offset))
                for offset in range(self._gathered)
            ],
        )
        staying = Signal(depth, init=Const(-1, depth).value)
        with m.If(self.squash):
            m.d.comb += staying.eq(in_place(oldest(waiting) & ~oldest(leaving)))
        with m.Elif(leaving.any()):
            m.d.comb += staying.eq(~in_place(oldest(leaving)))
        m.d.sync += head.eq(head + leaving)
        for byte in range(4):
            m.d.sync += covers[byte].eq(covers[byte] & staying | added[byte])

        addresses = [read(entries, slot).address for slot in range(depth)]
        for lane, forward in enumerate(self.forwards):
            older = Signal(depth, name=f"older{lane}")
            count = Signal(SERIAL_BITS, name=f"older_count{lane}")
            with m.If(forward.valid & Cat(covers).any()):
                m.d.comb += [
                    count.eq(forward.number - head),
                    older.eq(
                        Cat(address == forward.address for address in addresses)
                        & in_place(oldest(count))
                    ),
                ]
            for byte in range(4):
                port = values.read_port(domain="comb")
                writers = older & covers[byte]
                with m.If(writers.any()):
                    from_head = Signal(depth, name=f"writers{lane}_{byte}")
                    youngest = Signal(range(depth), name=f"youngest{lane}_{byte}")
                    m.d.comb += from_head.eq(Cat(writers, writers) >> head_slot)
                    for age in range(depth):
                        with m.If(from_head[age]):
                            m.d.comb += youngest.eq(age)
                    m.d.comb += [
                        port.addr.eq(head_slot + youngest),
                        forward.mask[byte].eq(1),
                        forward.data.word_select(byte, 8).eq(port.data.word_select(byte, 8)),
                    ]
        return m

    def _gather(self, m: Module, waiting: Signal, window: list[tuple[Any, Any]]) -> Signal:
        """Offer the oldest stores that share a line as one transfer. Returns how many leave."""
        taken = Signal(len(window))
        leaving = Signal(SERIAL_BITS)
        with m.If(waiting.any()):
            for offset, (entry, _) in reversed(list(enumerate(window))):
                with m.If((waiting > offset) & entry.mask.any()):
                    m.d.comb += self.drain.line.eq(entry.address[2:])
            fits = Signal(len(window))
            m.d.comb += fits.eq(
                Cat(
                    (waiting > offset)
                    & ((entry.mask == 0) | (entry.address[2:] == self.drain.line))
                    for offset, (entry, _) in enumerate(window)
                )
            )
            m.d.comb += taken.eq(fits & ~(fits + 1))

            masks = [Signal(16, name=f"gathered{offset}") for offset in range(len(window))]
            for offset, (entry, _) in enumerate(window):
                with m.If(taken[offset]):
                    m.d.comb += masks[offset].eq(entry.mask << Cat(Const(0, 2), entry.address[:2]))
            union: Any = 0
            for mask, (_, value) in zip(masks, window, strict=True):
                union |= mask
                for byte in range(16):
                    with m.If(mask[byte]):
                        m.d.comb += self.drain.data.word_select(byte, 8).eq(
                            value.word_select(byte % 4, 8)
                        )
            m.d.comb += [self.drain.mask.eq(union), self.drain.valid.eq(self.drain.mask.any())]
            with m.If(self.drain.ready | ~self.drain.valid):
                m.d.comb += leaving.eq(sum(taken[offset] for offset in range(len(window))))
        return leaving
