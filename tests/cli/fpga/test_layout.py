"""Our annealer and router, judged by nextpnr, which refuses an illegal site or wire."""

import json
import re

import pytest

from systemorph.cli.fpga.flow import ECP5_85K, synthesise
from systemorph.cli.fpga.routing import place_and_route, route_fabric

pytestmark = pytest.mark.long

# Each kind of cell that the fabric has: block and LUT RAM, a multiplier, carries and wide LUTs.
MIXED = """\
module interconnect(input wire [255:0] words, input wire [3:0] index, output wire [15:0] word);
  assign word = words[16 * index +: 16];
endmodule
module mixed(clk, rst, write, address, data, sum);
  input wire clk;
  input wire rst;
  input wire write;
  input wire [9:0] address;
  input wire [15:0] data;
  output wire [31:0] sum;
  reg [15:0] block [0:1023], few [0:15], stored;
  reg [255:0] recent;
  reg [31:0] total;
  wire [15:0] chosen;
  interconnect chooser(recent, address[7:4], chosen);
  always @(posedge clk) begin
    if (write) begin
      block[address] <= data;
      few[address[9:6]] <= total[31:16];
      recent <= {recent, stored};
    end else stored <= block[address];
    total <= rst ? 0 : total + (chosen + stored & 16'hffff) * few[address[3:0]];
  end
  assign sum = total;
endmodule
"""


def test_a_design_with_every_kind_of_cell_is_legal_and_as_fast_as_nextpnr_makes_it(tmp_path):
    (tmp_path / "mixed.v").write_text(MIXED)
    synthesise(tmp_path, "mixed.v", "mixed", ECP5_85K, by_module=True, wrapped=True)
    direct = place_and_route(tmp_path, ECP5_85K, clock_mhz=50, options=["--write", "theirs.json"])
    # nextpnr times a carry chain as slower once it has read it back, so both sides are read back.
    options = ["--no-pack", "--no-place"]
    theirs = place_and_route(
        tmp_path, ECP5_85K, clock_mhz=50, options=options, source="theirs.json"
    )
    assert theirs.fmax_mhz < direct.fmax_mhz
    ours = route_fabric(tmp_path, ECP5_85K, seed=1)
    used = json.loads((tmp_path / "timing.json").read_text())["utilization"]
    assert all(used[cell]["used"] for cell in ("DP16KD", "MULT18X18D", "TRELLIS_RAMW"))
    assert ours.logic_cells == theirs.logic_cells
    assert ours.fmax_mhz >= 0.98 * theirs.fmax_mhz
    # The router ranks paths by its own delays, which must be near the ones that count.
    periods = re.findall(
        r": 0 wires overused, ([\d.]+) ns", (tmp_path / "pathfinder.log").read_text()
    )
    assert 1000 / min(map(float, periods)) == pytest.approx(ours.fmax_mhz, rel=0.1)
