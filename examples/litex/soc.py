"""A LiteX SoC with the profiler, for a ULX3S: `soc.py FIRMWARE.bin OUT` writes its Verilog."""

import argparse
from pathlib import Path

from litex.build.generic_platform import IOStandard, Pins, Subsignal
from litex.build.io import CRG
from litex.build.lattice import LatticeECP5Platform
from litex.soc.integration.common import get_mem_data
from litex.soc.integration.soc_core import SoCCore

from systemorph import PRESETS, add_litex_profiler

PINS = [
    ("clk25", 0, Pins("G2"), IOStandard("LVCMOS33")),
    ("serial", 0, Subsignal("tx", Pins("L4")), Subsignal("rx", Pins("M1")), IOStandard("LVCMOS33")),
]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("firmware")
parser.add_argument("out", type=Path)
parser.add_argument("--cpu-variant", default="standard")
parser.add_argument("--preset", default="default", choices=PRESETS)
options = parser.parse_args()

platform = LatticeECP5Platform("LFE5U-85F-6BG381C", PINS, toolchain="trellis")
soc = SoCCore(
    platform,
    clk_freq=25_000_000,
    cpu_type="vexriscv",
    cpu_variant=options.cpu_variant,
    cpu_reset_address=0x4000_0000,
    integrated_sram_size=0,
    integrated_main_ram_size=0x4000,
    integrated_main_ram_init=get_mem_data(options.firmware, endianness="little"),
    with_uart=False,
)
soc.crg = CRG(platform.request("clk25"))

# All that the profiler takes: the block, and a way for the host to reach the bus.
add_litex_profiler(soc, options.out, config=PRESETS[options.preset])
soc.add_uartbone(baudrate=1_000_000)

soc.build(build_dir=options.out, build_name="board", run=False)
