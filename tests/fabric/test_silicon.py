"""The array through Yosys. Routing it takes long, and is left to `systemorph fpga`."""

import shutil

import pytest

from systemorph.cli.fpga import build_for_fpga
from systemorph.cli.fpga.design import Design
from systemorph.cli.fpga.flow import _MUX_TREES
from systemorph.cli.fpga.tools import run_yosys
from systemorph.rtl.dna_fabric.geometry import SMALL
from tests.guests import ROOT


def test_the_ecp5s_wide_multiplexer_picks_what_yosyss_does(tmp_path):
    shutil.copy(ROOT / "cli/fpga/ecp5_muxes.v", tmp_path)
    pins = [f".{pin}(data[{n}])" for n, pin in enumerate("ABCDEFGHIJKLMNOP")]
    pins += [f".{pin}(index[{n}])" for n, pin in enumerate("STUV")]
    (tmp_path / "top.v").write_text(f"""
        module top (input [15:0] data, input [3:0] index, output same);
          wire picked;
          \\$_MUX16_ mux ({", ".join(pins)}, .Y(picked));
          assign same = picked == data[index];
        endmodule
    """)
    script = [
        "read_verilog -icells top.v",
        "techmap -map ecp5_muxes.v",
        "select -assert-count 8 t:*LUT4*",
    ]
    script += ["read_verilog +/lattice/cells_sim_ecp5.v", "hierarchy -top top", "proc"]
    run_yosys("proof", [*script, "flatten -wb", "sat -verify -prove same 1 top"], tmp_path)
    assert "SUCCESS" in (tmp_path / "proof.log").read_text()


def test_a_multiplexer_with_repeated_inputs_keeps_its_selects(tmp_path):
    shutil.copy(ROOT / "cli/fpga/ecp5_muxes.v", tmp_path)
    (tmp_path / "top.v").write_text("""
        module \\top.interconnect (input [6:0] d, input [2:0] s, output y);
          assign y = s[2] ? s[1] ? s[0] ? d[6] : d[5] : s[0] ? d[4] : d[3]
                          : s[1] ? s[0] ? d[2] : d[1] : d[0];
        endmodule
    """)
    script = ["read_verilog top.v", *_MUX_TREES, "write_verilog -noattr mapped.v"]
    run_yosys("mapping", script, tmp_path)
    mapped = (tmp_path / "mapped.v").read_text()
    assert "LUT4" in mapped
    assert "1'hx" not in mapped


@pytest.mark.long
def test_the_small_array_leaves_room_to_route_on_an_ecp5(tmp_path):
    result = build_for_fpga(Design(SMALL), "ecp5", tmp_path, route=False)
    print(result.area)
    assert result.area.lut4 < 0.6 * result.part.lut4
