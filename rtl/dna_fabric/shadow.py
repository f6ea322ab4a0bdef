"""Copies of the guest's registers in small RAMs, one for each input that can read them.

On an FPGA such a RAM is a seventh of the size of a multiplexer over all the registers. But it takes
one write a clock, so a context waits until the copies have caught up.
"""

from typing import Any

from amaranth import Array, Module, Signal
from amaranth.lib import memory, wiring
from amaranth.lib.wiring import In, Out


class ShadowRegisters(wiring.Component):
    """`changed` marks registers that are written in this clock. None is copied while `frozen`.

    Unless `behind`, the copies equal the registers from the next clock on.
    """

    registers: Any
    changed: Signal
    frozen: Signal
    behind: Signal

    def __init__(self) -> None:
        # Left to itself, Yosys would rather build the multiplexers than so many RAMs.
        self._copies: Any = memory.Memory(
            shape=32, depth=16, init=[], attrs={"ram_style": "distributed"}
        )
        self._write = self._copies.write_port()
        super().__init__(
            {"registers": In(32).array(16), "changed": In(16), "frozen": In(1), "behind": Out(1)}
        )

    def read_port(self) -> Any:
        return self._copies.read_port(domain="comb")

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.copies = self._copies
        write, stale, rest = self._write, Signal(16), Signal(16)
        m.d.comb += rest.eq(stale)
        with m.If(~self.frozen & stale.any()):
            for number in reversed(range(16)):
                with m.If(stale[number]):
                    m.d.comb += write.addr.eq(number)
            m.d.comb += [
                write.en.eq(1),
                write.data.eq(Array(self.registers)[write.addr]),
                rest.eq(stale & (stale - 1)),
            ]
        m.d.comb += self.behind.eq(rest.any())
        m.d.sync += stale.eq(rest | self.changed)
        return m
