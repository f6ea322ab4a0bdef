"""A bounded proof, by Yosys's own SAT solver, about the compressor and one symbolic edge."""

import pytest
from amaranth import Assert, Cat, Module, Mux, Signal
from amaranth.back import rtlil
from amaranth.lib import wiring
from amaranth.lib.wiring import In

from systemorph.cli.fpga.tools import run_yosys
from systemorph.rtl.profiler.compressor import Compressor
from systemorph.rtl.profiler.config import ProfilerConfig
from systemorph.sw.errors import ToolError

pytestmark = pytest.mark.long  # the first use of Yosys compiles it, which takes minutes

CLOCKS = 14
# The default's slots, with a window so short that several pass within the bound.
SIZES = {"address_bits": 8, "compressor_window": 4}


class Contract(wiring.Component):
    """The solver picks the watched edge once, and an edge, a gap or a flush in every clock.

    There are eight edges, twice as many as slots, which differ in each of their three addresses.
    """

    valid: In(1)
    flush: In(1)
    edge: In(3)
    choice: In(3)

    def __init__(self, config):
        self._config = config
        super().__init__()

    def elaborate(self, platform):
        m = Module()
        m.submodules.compressor = compressor = Compressor(self._config)
        edge, message = compressor.edge, compressor.message
        m.d.comb += [
            compressor.valid.eq(self.valid),
            compressor.flush.eq(self.flush),
            Cat(edge.block_start[0], edge.source[3], edge.target[-1]).eq(self.edge),
        ]
        started, chosen, watched = Signal(), Signal(3), Signal(3)
        m.d.comb += watched.eq(Mux(started, chosen, self.choice))
        m.d.sync += [started.eq(1), chosen.eq(watched)]

        name = Cat(message.edge.block_start[0], message.edge.source[3], message.edge.target[-1])
        sent = Mux(compressor.message_valid & (name == watched), message.amount, 0)
        owed = Signal(range(CLOCKS + 1))
        m.d.sync += owed.eq(owed + (self.valid & (self.edge == watched)) - sent)

        flushed_for = Signal(range(CLOCKS + 1))
        m.d.sync += flushed_for.eq(Mux(self.flush & ~self.valid, flushed_for + 1, 0))

        m.d.sync += Assert(sent <= owed)  # nothing is invented
        with m.If(self.flush & compressor.idle):
            m.d.sync += Assert(owed == 0)  # nothing is lost
        with m.If(flushed_for > self._config.compressor_depth):
            m.d.sync += Assert(compressor.idle)  # and a flush ends
        return m


def prove(config, folder):
    (folder / "contract.il").write_text(rtlil.convert(Contract(config)))
    script = [
        "read_rtlil contract.il",
        "prep -flatten -top top",
        "async2sync",
        "chformal -lower",
        "opt -full",
        f"sat -tempinduct-baseonly -maxsteps {CLOCKS} -set rst 0 -prove-asserts -verify",
    ]
    run_yosys("proof", script, folder)
    return (folder / "proof.log").read_text()


def test_the_compressor_neither_loses_nor_invents_a_count(tmp_path):
    log = prove(ProfilerConfig(**SIZES), tmp_path)
    assert f"proved base case for {CLOCKS} steps: SUCCESS" in log


def test_the_proof_finds_a_count_that_is_one_bit_too_narrow(tmp_path):
    class Narrow(ProfilerConfig):
        @property
        def amount_bits(self):
            return super().amount_bits - 1

    with pytest.raises(ToolError, match="proof did fail"):
        prove(Narrow(**SIZES), tmp_path)
