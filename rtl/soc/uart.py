"""A serial line: eight bits, no parity, one stop bit."""

from typing import Any

from amaranth import Cat, Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.cdc import FFSynchronizer  # type: ignore[import-untyped]
from amaranth.lib.wiring import In, Out

LEAST_DIVISOR = 4
_FRAME_BITS = 10


class Uart(wiring.Component):
    """A bit lasts `divisor` clocks. A received byte is valid for one clock."""

    rx: Signal
    tx: Signal
    received: Any
    send: Any

    def __init__(self, divisor: int) -> None:
        self._divisor = divisor
        super().__init__(
            {
                "rx": In(1, init=1),
                "tx": Out(1, init=1),
                "received": Out(stream.Signature(8, always_ready=True)),
                "send": In(stream.Signature(8)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        self._receive(m)
        self._transmit(m)
        return m

    def _bit_clock(self, m: Module, name: str) -> tuple[Signal, Signal, Signal]:
        """The bits that are left of a frame, the clocks until the next, and whether that is now."""
        bits = Signal(range(_FRAME_BITS + 1), name=f"{name}_bits")
        wait, due = Signal(range(self._divisor), name=f"{name}_wait"), Signal(name=f"{name}_due")
        m.d.comb += due.eq(bits.any() & (wait == 0))
        m.d.sync += wait.eq(wait - 1)
        with m.If(due):
            m.d.sync += [bits.eq(bits - 1), wait.eq(self._divisor - 1)]
        return bits, wait, due

    def _receive(self, m: Module) -> None:
        line, payload = Signal(init=1), self.received.payload
        m.submodules.synchroniser = FFSynchronizer(self.rx, line, init=1)
        bits, wait, due = self._bit_clock(m, "rx")
        with m.If((bits == 0) & ~line):
            m.d.sync += [bits.eq(_FRAME_BITS), wait.eq(self._divisor // 2 - 1)]
        with m.If(due & (bits == _FRAME_BITS) & line):  # a glitch, not a start bit
            m.d.sync += bits.eq(0)
        with m.If(due & (bits > 1)):
            m.d.sync += payload.eq(Cat(payload[1:], line))
        m.d.sync += self.received.valid.eq(due & (bits == 1) & line)

    def _transmit(self, m: Module) -> None:
        frame = Signal(_FRAME_BITS - 1, init=-1)
        bits, wait, due = self._bit_clock(m, "tx")
        m.d.comb += [self.tx.eq(frame[0]), self.send.ready.eq(bits == 0)]
        with m.If(due):
            m.d.sync += frame.eq(Cat(frame[1:], 1))
        with m.If(self.send.valid & self.send.ready):
            m.d.sync += frame.eq(Cat(0, self.send.payload))
            m.d.sync += [bits.eq(_FRAME_BITS), wait.eq(self._divisor - 1)]
