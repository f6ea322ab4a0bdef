import json

import pytest

from systemorph.cli.fpga.flow import ECP5_25K, synthesise
from systemorph.cli.fpga.routing import place_and_route

# No path has a register at both ends, so unwrapped there would be nothing to time.
ADDER = """\
module adder(clk, rst, a, b, sum);
  input wire clk;
  input wire rst;
  input wire [63:0] a;
  input wire [63:0] b;
  output wire [63:0] sum;
  assign sum = rst ? 0 : a + b;
endmodule
"""


@pytest.mark.long
def test_paths_between_ports_are_timed_and_the_area_is_the_blocks_alone(tmp_path):
    (tmp_path / "adder.v").write_text(ADDER)
    area = synthesise(tmp_path, "adder.v", "adder", ECP5_25K, wrapped=True)
    assert area.flip_flops == 0 and "TRELLIS_FF" not in (tmp_path / "netlist.v").read_text()
    routed = place_and_route(tmp_path, ECP5_25K, clock_mhz=50)
    used = json.loads((tmp_path / "timing.json").read_text())["utilization"]
    assert used["TRELLIS_FF"]["used"] == 1 + 3 * 64
    assert routed.fmax_mhz < 250  # 64 bits of carry take over 4 ns
