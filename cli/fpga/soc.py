"""The SoC on a ULX3S with an ECP5-85F, from its Verilog to a bitstream."""

from dataclasses import asdict
from pathlib import Path

from systemorph.cli.fpga import flow
from systemorph.cli.fpga.api import FpgaResult
from systemorph.cli.fpga.routing import RoutedDesign, route_fabric
from systemorph.cli.fpga.tools import require, run_tool
from systemorph.cli.fpga.verilog import readable
from systemorph.cli.output import prepare_folder, write_file, write_report
from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.rtl.soc.vexriscv import vexriscv_verilog
from systemorph.sim.fabric.driver import fabric_block
from systemorph.sim.harness.block import verilog_file
from systemorph.sim.soc.driver import soc_block
from systemorph.sw.errors import ToolError

BITSTREAM = "soc.bit"
_MHZ, _BAUD = 40, 115_200  # the first is the PLL's, in ulx3s.v
_TOP = "ulx3s"
_BOARD = Path(__file__).with_name(_TOP)
# Each would take whole block RAMs, of which the part has too few.
_SMALL_MEMORIES = (
    *(f"soc.profiler.*.{unit}/m:*" for unit in ("hot", "queue", "head_table", "walker")),
    "VexRiscv/m:RegFile*",
)


def write_soc_sources(geometry: Geometry, out: Path) -> list[Path]:
    prepare_folder(out)
    texts = {
        f"{_TOP}.v": _BOARD.with_suffix(".v").read_text(),
        "soc.v": verilog_file(soc_block(geometry, round(_MHZ * 1e6 / _BAUD))).read_text(),
        "dna_fabric.v": readable(verilog_file(fabric_block(geometry, monitor=False)).read_text()),
        "VexRiscv.v": vexriscv_verilog(),
        f"{_TOP}.lpf": _BOARD.with_suffix(".lpf").read_text(),
    }
    for name, text in texts.items():
        write_file(out / name, text.encode())
    return [out / name for name in texts]


def build_soc_bitstream(geometry: Geometry, out: Path, *, route: bool, seed: int) -> FpgaResult:
    require("yosys", *["nextpnr-ecp5"] * route)
    sources, part = write_soc_sources(geometry, out), flow.ECP5_85K
    for stale in "report.json", BITSTREAM:
        (out / stale).unlink(missing_ok=True)
    verilog = " ".join(source.name for source in sources if source.suffix == ".v")
    area = flow.synthesise(out, verilog, _TOP, part, by_module=True, in_luts=_SMALL_MEMORIES)

    def report(placement: RoutedDesign | None) -> None:
        about = {"block": "soc", "parameters": asdict(geometry), "module": _TOP}
        routed = asdict(placement) if placement else {"fmax_mhz": None, "logic_cells": None}
        board = {"part": part.name, "seed": seed, "board_mhz": _MHZ}
        write_report(out, "fpga", {**about, **board, **asdict(area), **routed})

    report(placement := None)
    if route:
        flow.check_fit(area, part)
        report(placement := route_fabric(out, part, seed, pins=f"{_TOP}.lpf"))
        if placement.fmax_mhz < _MHZ:
            raise ToolError(
                f"it closes {placement.fmax_mhz} MHz and the board runs at {_MHZ}, so there is no "
                "bitstream; try another --seed, or a smaller --geometry"
            )
        run_tool("ecppack", ["--compress", "routed.config", BITSTREAM], out)
    return FpgaResult(sources=sources, part=part, area=area, placement=placement)
