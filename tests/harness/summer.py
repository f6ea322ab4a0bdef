"""A tiny block for testing the harness."""

from dataclasses import replace
from pathlib import Path

from amaranth import Module, Signal
from amaranth.lib import wiring

from systemorph.sim.harness.block import Block, Shell


class Summer(wiring.Component):
    def __init__(self):
        super().__init__({"addend": wiring.In(32), "total": wiring.Out(32)})

    def elaborate(self, platform):
        m = Module()
        running_sum = Signal(32)
        m.d.sync += running_sum.eq(running_sum + self.addend)
        # An `always @*` whose inputs are all still at time 0, which Icarus can leave at X.
        with m.If(running_sum != 0):
            m.d.comb += self.total.eq(running_sum)
        return m


BARE = Block(name="summer", module="summer", make=Summer, sources=(Path(__file__),))


def shelled(name, scale):
    files = (Path(__file__).with_name("summer_shell.sv"),)
    shell = Shell(module="summer_shell", files=files, parameters={"SCALE": scale})
    return replace(BARE, name=name, shell=shell)


PAIR = (shelled("plain", 1), shelled("tripled", 3))
