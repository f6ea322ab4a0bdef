"""Lazy Verilog reads Amaranth's private netlist, which any release may change."""

import re
from importlib.metadata import requires, version

from amaranth import Module
from amaranth.lib import wiring
from packaging.requirements import Requirement

from systemorph.sim.harness.lazy_netlist import LazyNetlist
from tests.guests import ROOT


class Accumulator(wiring.Component):
    addend: wiring.In(8)
    total: wiring.Out(8, init=5)

    def elaborate(self, platform):
        m = Module()
        m.d.sync += self.total.eq(self.total + self.addend)
        return m


def test_one_file_uses_private_modules():
    private = re.compile(r"amaranth[\w.]*(\._| import.*[ (]_)")
    sources = [path for part in ("rtl", "sw", "sim", "cli") for path in (ROOT / part).rglob("*.py")]
    users = [path for path in sources if private.search(path.read_text())]
    assert users == [ROOT / "sim/harness/lazy_netlist.py"]


def test_we_admit_only_the_release_series_that_is_tested():
    (bound,) = (
        each for each in map(Requirement, requires("systemorph")) if each.name == "amaranth"
    )
    major, minor = map(int, version("amaranth").split(".")[:2])
    assert version("amaranth") in bound.specifier
    assert not any(f"{major}.{other}" in bound.specifier for other in (minor - 1, minor + 1))


def test_ports_cells_and_nets_are_encoded_as_we_assume():
    nodes = {node.kind: node for node in LazyNetlist(Accumulator()).nodes.values()}
    assert (nodes["input"].name, nodes["output"].name) == ("addend", "total")
    assert (nodes["register"].width, nodes["register"].detail) == (8, 5)
    assert nodes["+"].inputs == ((*nodes["register"].output, 0), (*nodes["input"].output, 0))
