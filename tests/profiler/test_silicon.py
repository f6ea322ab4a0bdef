"""The block after synthesis: its area, its clock and its netlist."""

import json

import pytest

from systemorph.cli.fpga import build_for_fpga
from systemorph.cli.fpga.design import Design
from systemorph.cli.fpga.flow import ICE40_HX8K
from systemorph.rtl.profiler.config import PRESETS
from tests.profiler.netlist import netlist_simulator
from tests.profiler.streams import check_accounting, check_counts_and_walks

pytestmark = pytest.mark.long

DEFAULT = PRESETS["default"]


def test_the_default_block_reaches_100_mhz_in_3000_luts_of_an_ecp5(tmp_path):
    build_for_fpga(Design(DEFAULT), "ecp5", tmp_path)
    report = json.loads((tmp_path / "report.json").read_text())
    assert report["lut4"] <= 3000
    assert report["fmax_mhz"] >= 100


def test_the_default_blocks_netlist_passes_the_tests_of_its_rtl(tmp_path):
    build_for_fpga(Design(DEFAULT), "ecp5", tmp_path, route=False)
    simulator = netlist_simulator(tmp_path, DEFAULT)
    check_counts_and_walks(simulator, DEFAULT)
    check_accounting(simulator, DEFAULT, 100_000)


def test_the_small_block_fits_a_third_of_an_hx8k(tmp_path):
    result = build_for_fpga(Design(PRESETS["small"]), "ice40", tmp_path)
    assert result.placement.logic_cells <= ICE40_HX8K.lut4 / 3
