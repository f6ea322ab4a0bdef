"""A bus master that a host drives over the serial line, in the protocol of LiteX's UARTBone.

A command is its code, a count of words, and the first word's address, which counts words. A write's
data follow, and a read's come back. Words are sent with their highest byte first.
"""

from enum import IntEnum
from typing import Any

from amaranth import Cat, Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from systemorph.rtl.soc.bus import BUS

MOST_WORDS = 255


class Command(IntEnum):
    WRITE = 1
    READ = 2


class Bridge(wiring.Component):
    """It forgets a command that has been cut short for `patience` clocks."""

    received: Any
    send: Any
    bus: Any

    def __init__(self, patience: int) -> None:
        self._patience = patience
        super().__init__(
            {
                "received": In(stream.Signature(8, always_ready=True)),
                "send": Out(stream.Signature(8)),
                "bus": Out(BUS),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        received, send, bus = self.received, self.send, self.bus
        words, byte, silence = Signal(8), Signal(2), Signal(range(self._patience + 1))
        m.d.comb += [bus.stb.eq(bus.cyc), bus.sel.eq(0xF), send.payload.eq(bus.dat_w[24:])]
        m.d.sync += silence.eq(silence + 1)
        with m.If(received.valid):
            m.d.sync += silence.eq(0)

        def listen() -> None:
            with m.If(silence == self._patience):
                m.next = "COMMAND"

        def collect(word: Signal, then: str) -> None:
            listen()
            with m.If(received.valid):
                m.d.sync += [word.eq(Cat(received.payload, word)), byte.eq(byte + 1)]
                with m.If(byte == 3):
                    m.next = then

        with m.FSM():
            with m.State("COMMAND"):
                m.d.sync += [bus.we.eq(received.payload == Command.WRITE), byte.eq(0)]
                with m.If(received.valid & received.payload.matches(*map(int, Command))):
                    m.next = "COUNT"
            with m.State("COUNT"):
                listen()
                with m.If(received.valid):
                    m.d.sync += words.eq(received.payload)
                    m.next = "ADDRESS"
            with m.State("ADDRESS"):
                collect(bus.adr, "NEXT")
            with m.State("NEXT"):
                with m.If(words == 0):
                    m.next = "COMMAND"
                with m.Elif(bus.we):
                    m.next = "DATA"
                with m.Else():
                    m.next = "TRANSFER"
            with m.State("DATA"):
                collect(bus.dat_w, "TRANSFER")
            with m.State("TRANSFER"):
                m.d.comb += bus.cyc.eq(1)
                with m.If(bus.ack):
                    m.d.sync += [bus.adr.eq(bus.adr + 1), words.eq(words - 1)]
                    m.d.sync += bus.dat_w.eq(bus.dat_r)
                    m.next = "ANSWER"
                    with m.If(bus.we):
                        m.next = "NEXT"
            with m.State("ANSWER"):
                m.d.comb += send.valid.eq(1)
                with m.If(send.ready):
                    m.d.sync += [bus.dat_w.eq(bus.dat_w << 8), byte.eq(byte + 1)]
                    with m.If(byte == 3):
                        m.next = "NEXT"
        return m
