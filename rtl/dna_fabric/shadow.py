"""Copies of the guest's registers in small RAMs, one for each input that can read them.

On an FPGA such a RAM is a seventh of the size of a multiplexer over all the registers. But it takes
one write a clock, so a context waits until the copies have caught up. With a RAM for the even
registers and another for the odd ones it waits half as long.
"""

from typing import Any

from amaranth import Array, Cat, Module, Mux, Signal, Value
from amaranth.lib import memory, wiring
from amaranth.lib.wiring import In, Out

from systemorph.rtl.dna_fabric.one_hot import before, several
from systemorph.rtl.dna_fabric.words import FLAGS_REGISTER


class ShadowRegisters(wiring.Component):
    """`changed` marks registers that are written in this clock. None is copied while `frozen`.

    Unless `behind`, the copies equal the registers from the next clock on. The flags have none.
    """

    registers: Any
    changed: Signal
    frozen: Signal
    behind: Signal

    def __init__(self, ways: int) -> None:
        # Left to itself, Yosys would rather build the multiplexers than so many RAMs.
        self._ways: list[Any] = [
            memory.Memory(shape=32, depth=16 // ways, init=[], attrs={"ram_style": "distributed"})
            for _ in range(ways)
        ]
        self._reads: list[Any] = []
        super().__init__(
            {"registers": In(32).array(16), "changed": In(16), "frozen": In(1), "behind": Out(1)}
        )

    def read(self, number: Value) -> Value:
        way_bits = len(self._ways) - 1
        ports = [way.read_port(domain="comb") for way in self._ways]
        self._reads += [port.addr.eq(number[way_bits:]) for port in ports]
        return Mux(number[0], ports[-1].data, ports[0].data) if way_bits else ports[0].data

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.d.comb += self._reads
        for way, copies in enumerate(self._ways):
            m.submodules[f"copies{way}"] = copies
            numbers = range(way, FLAGS_REGISTER, len(self._ways))
            write = copies.write_port()
            stale, rest = (Signal(len(numbers), name=f"{name}{way}") for name in ("stale", "rest"))
            for entry in reversed(range(len(numbers))):
                with m.If(stale[entry]):
                    m.d.comb += write.addr.eq(entry)
            m.d.comb += [
                write.en.eq(~self.frozen & stale.any()),
                write.data.eq(Array(self.registers[number] for number in numbers)[write.addr]),
                rest.eq(stale),
            ]
            with m.If(write.en):
                m.d.comb += rest.eq(stale & before(stale))
            with m.If(Mux(self.frozen, stale.any(), several(stale))):
                m.d.comb += self.behind.eq(1)
            m.d.sync += stale.eq(rest | Cat(self.changed[number] for number in numbers))
        return m
