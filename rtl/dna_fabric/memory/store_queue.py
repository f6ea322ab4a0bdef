"""The store queue: stores in program order, from their execution until they reach memory."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.rtl.dna_fabric.memory.buffers import drain
from systemorph.rtl.dna_fabric.memory.port import line_bits
from systemorph.rtl.dna_fabric.unit import add_memory
from systemorph.rtl.dna_fabric.words import SERIAL_BITS

_NUMBERED = {"valid": Out(1), "number": Out(SERIAL_BITS), "address": Out(30)}
# Stores are numbered in program order. One whose predicate is false has an empty mask.
INSERT = wiring.Signature({**_NUMBERED, "mask": Out(4), "data": Out(32)})
# The bytes of a word that the stores before `number` have written, in the same clock.
FORWARD = wiring.Signature({**_NUMBERED, "mask": In(4), "data": In(32)})

_ENTRY = data.StructLayout({"address": 30, "mask": 4})


def drain_width(geometry: Geometry) -> int:
    """The most stores in one transfer. With two, even one lane leaves the port time for loads."""
    return max(2, geometry.store_lanes)


class StoreQueue(wiring.Component):
    """Lanes fill entries in any order while `advance` is high; `stall` says that one has no room.

    Stores before `committed` are drained, neighbours in one line together, and are forwarded for
    one clock more. `squash` drops the rest.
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
        self._geometry = geometry
        self._depth = geometry.store_queue
        self._slot_bits = (self._depth - 1).bit_length()
        super().__init__(
            {
                "inserts": In(INSERT).array(geometry.store_lanes),
                "forwards": In(FORWARD).array(geometry.load_lanes),
                "drain": Out(drain(geometry)),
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
        values = [add_memory(m, f"bytes{byte}", 8, depth) for byte in range(4)]
        # Every load compares itself with all of these at once.
        addresses = [Signal(30, name=f"address{n}", reset_less=True) for n in range(depth)]
        # For each byte of a word, the entries that write it.
        covers = [Signal(depth, name=f"covers{byte}") for byte in range(4)]
        head, last_head, waiting = (
            Signal(SERIAL_BITS, name=name) for name in ("head", "last_head", "waiting")
        )
        # No more than `depth` stores wait, and a schedule has no more than that uncommitted.
        near = slice(self._slot_bits + 1)
        m.d.comb += waiting.eq((self.committed - head)[near])
        m.d.comb += self.empty.eq(self.committed[near] == head[near])

        def read(source: Any, slot: Any) -> Any:
            port = source.read_port(domain="comb")
            m.d.comb += port.addr.eq(slot)
            return port.data

        added: list[Any] = [0] * 4
        for insert in self.inserts:
            enters, slot = insert.valid & self.advance, insert.number[: self._slot_bits]
            contents = [insert.data.word_select(byte, 8) for byte in range(4)]
            for ram, content in zip(
                (entries, *values), (Cat(insert.address, insert.mask), *contents), strict=True
            ):
                port = ram.write_port()
                m.d.comb += [port.addr.eq(slot), port.en.eq(enters), port.data.eq(content)]
            with m.If(enters), m.Switch(slot):
                for number, address in enumerate(addresses):
                    with m.Case(number):
                        m.d.sync += address.eq(insert.address)
            with m.If(insert.valid & (insert.number - head)[self._slot_bits]):
                m.d.comb += self.stall.eq(1)
            entered = Signal(depth)
            with m.If(enters):
                m.d.comb += entered.eq(1 << slot)
            for byte in range(4):
                added[byte] |= entered & insert.mask[byte].replicate(depth)

        window = [
            (read(entries, slot), Cat(read(ram, slot) for ram in values))
            for slot in (head + n if n else head for n in range(drain_width(self._geometry)))
        ]
        m.d.sync += last_head.eq(head)
        self._gather(m, head, waiting, window)
        staying = Signal(depth)
        with m.If(self.squash):
            m.d.comb += staying.eq(self._between(head, self.committed))
        with m.Else():
            m.d.comb += staying.eq(~self._between(last_head, head))
        for byte in range(4):
            m.d.sync += covers[byte].eq(covers[byte] & staying | added[byte])

        wrapped = self._below(last_head)  # these are younger than all the others
        for lane, forward in enumerate(self.forwards):
            older = Signal(depth, name=f"older{lane}")
            with m.If(forward.valid & Cat(covers).any()):
                same_word = Cat(address == forward.address for address in addresses)
                m.d.comb += older.eq(same_word & self._between(last_head, forward.number))
            for byte in range(4):
                writers = older & covers[byte]
                by_age = Signal(2 * depth, name=f"writers{lane}_{byte}")
                m.d.comb += by_age.eq(Cat(writers, writers & wrapped))
                value = read(values[byte], _highest(by_age)[: self._slot_bits])
                with m.If(older.any() & writers.any()):
                    m.d.comb += forward.mask[byte].eq(1)
                    m.d.comb += forward.data.word_select(byte, 8).eq(value)
        return m

    def _beyond(self, first: Value, number: Value) -> Value:
        """Whether a store is too far after `first` for both to have entries."""
        return (number - first)[self._slot_bits : SERIAL_BITS].any()

    def _below(self, number: Value) -> Value:
        return ~(Const(-1, self._depth) << number[: self._slot_bits])[: self._depth]

    def _between(self, first: Value, end: Value) -> Value:
        """The entries of the stores from `first` up to `end`, in a ring."""
        wraps = first[self._slot_bits] != end[self._slot_bits]
        ring = self._below(first) ^ self._below(end) ^ wraps.replicate(self._depth)
        return ring | self._beyond(first, end).replicate(self._depth)

    def _gather(
        self, m: Module, head: Signal, waiting: Signal, window: list[tuple[Any, Any]]
    ) -> None:
        """Offer the oldest stores that share a line as one transfer."""
        store, word_bits = self.drain.payload, 30 - line_bits(self._geometry)
        present = [waiting > offset if offset else ~self.empty for offset in range(len(window))]
        line, merged = Signal(len(store.line)), Signal(len(store.data))
        m.d.comb += merged.eq(window[0][1].replicate(1 << word_bits))
        for offset, (entry, _) in reversed(list(enumerate(window))):
            with m.If(entry.mask.any() | (offset == len(window) - 1)):
                m.d.comb += line.eq(entry.address[word_bits:])

        taken: Any = 1
        union: Any = 0
        count: Any = 0
        for offset, (entry, value) in enumerate(window):
            taken &= present[offset]
            for earlier, _ in window[:offset]:
                same_line = entry.address[word_bits:] == earlier.address[word_bits:]
                taken &= (entry.mask == 0) | (earlier.mask == 0) | same_line
            mask = Signal(len(store.mask), name=f"gathered{offset}")
            with m.If(taken):
                m.d.comb += mask.eq(entry.mask << Cat(Const(0, 2), entry.address[:word_bits]))
            for byte in range(len(mask) if offset else 0):
                with m.If(mask[byte]):
                    m.d.comb += merged.word_select(byte, 8).eq(value.word_select(byte % 4, 8))
            union, count = union | mask, count + taken
        writes = (Cat(present) & Cat(entry.mask.any() for entry, _ in window)).any()
        m.d.comb += [store.line.eq(line), store.data.eq(merged)]
        m.d.comb += [store.mask.eq(union), self.drain.valid.eq(~self.empty & writes)]
        with m.If(~self.empty & (self.drain.ready | ~self.drain.valid)):
            m.d.sync += head.eq(head + count)


def _highest(bits: Value) -> Value:
    """The number of the highest bit that is set, by a tree. The width is a power of two."""
    if len(bits) == 2:
        return bits[1]
    low, high = bits[: len(bits) // 2], bits[len(bits) // 2 :]
    return Cat(Mux(high.any(), _highest(high), _highest(low)), high.any())
