"""From Verilog to a netlist, and what that says of area."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from systemorph.cli.fpga import wrapper
from systemorph.cli.fpga.tools import run_yosys
from systemorph.cli.output import write_file
from systemorph.sim.harness.progress import progress
from systemorph.sw.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Part:
    name: str
    family: str
    options: tuple[str, ...]  # nextpnr's
    lut4: int
    block_rams: int
    multipliers: int


def _ecp5(size: int, lut4: int, block_rams: int, multipliers: int) -> Part:
    return Part(
        name=f"LFE5U-{size}F-6",
        family="ecp5",
        options=(f"--{size}k", "--package", "CABGA381", "--speed", "6"),
        lut4=lut4,
        block_rams=block_rams,
        multipliers=multipliers,
    )


ECP5_25K = _ecp5(25, 24288, 56, 28)
ECP5_85K = _ecp5(85, 83640, 208, 156)
ICE40_HX8K = Part(
    name="iCE40HX8K-CT256",
    family="ice40",
    options=("--hx8k", "--package", "ct256"),
    lut4=7680,
    block_rams=32,
    multipliers=0,
)

# Wide LUTs cost an ECP5 more LUT4s than they save.
_SYNTHESIS = {"ecp5": "synth_ecp5 -nowidelut", "ice40": "synth_ice40"}
# ABC's usual script reshapes logic for speed first, which wastes area on short pipeline stages.
_PLAIN_MAPPING = "scratchpad -set abc9.script +&st;&if,-W,300;&mfs"
_MUXES = Path(__file__).with_name("ecp5_muxes.v")
# A LUT4 costs 100. Where inputs repeat, a partial tree can come out with an undefined select.
_MUX_TREES = [
    "select *.interconnect",
    *("proc", "opt", "pmux2shiftx", "opt", "wreduce", "techmap", "opt -fast -mux_undef"),
    "muxcover -mux4=210 -mux8=400 -mux16=790 -nodecode -nopartial",
    "select *rotator",  # not optimised first, which would join its trees at their leaves
    *("proc", "techmap", "muxcover -mux4=210 -nodecode -nopartial"),
    "select -add *.interconnect",
    f"techmap -map {_MUXES.name}",
    "select -clear",
]
# The LUT4 sites that a cell takes. An ECP5's carry cell and LUT RAM are made of them.
_LUT4_SITES = {"LUT4": 1, "CCU2C": 2, "TRELLIS_DPR16X4": 6, "SB_LUT4": 1}


@dataclass(frozen=True, kw_only=True)
class Area:
    lut4: int  # as logic, carry chains and LUT RAM
    logic_lut4: int
    flip_flops: int
    block_rams: int
    multipliers: int


def synthesise(
    folder: Path,
    source: str,
    top: str,
    part: Part,
    *,
    by_module: bool = False,
    wrapped: bool = False,
    in_luts: Sequence[str] = (),
) -> Area:
    """Read `source` in `folder`, and write netlist.json and netlist.v there.

    `by_module` is for the fabric. ABC maps its interconnect and rotators poorly, and does far
    better on the rest a module at a time. If `wrapped`, on an ECP5, netlist.json has a
    register on each port. The area and netlist.v are always those of `top` alone.
    `in_luts` selects memories that are to leave block RAM.
    """
    flow = f"{_SYNTHESIS[part.family]} -top {top}"
    steps = [flow]
    if by_module:
        steps = [f"{flow} -noflatten", "flatten", "opt_clean"]
    if by_module and part.family == "ecp5":
        write_file(folder / _MUXES.name, _MUXES.read_bytes())
        steps = [f"hierarchy -top {top}", *_MUX_TREES, *steps]
    script = [
        f"read_verilog {source}",
        *(f'setattr -set ram_style "distributed" {memories}' for memories in in_luts),
        _PLAIN_MAPPING,
        *steps,
        "tee -q -o cells.json stat -json",
        "write_verilog -noattr netlist.v",
    ]
    if wrapped:
        name, text = wrapper.MODULE, wrapper.timing_wrapper((folder / source).read_text(), top)
        write_file(folder / f"{name}.v", text.encode())
        script += [f"read_verilog {name}.v", f"hierarchy -top {name}", "flatten", "opt_clean"]
    script.append("write_json netlist.json")
    with progress(f"Synthesising {top} for the {part.name}"):
        run_yosys("synthesis", script, folder)
    return _area(json.loads((folder / "cells.json").read_text())["design"]["num_cells_by_type"])


def check_fit(area: Area, part: Part) -> None:
    for what, needed, present in (
        ("LUT4s", area.lut4, part.lut4),
        ("flip-flops", area.flip_flops, part.lut4),
        ("block RAMs", area.block_rams, part.block_rams),
        ("multipliers", area.multipliers, part.multipliers),
    ):
        if needed > present:
            raise InputError(
                f"the design needs {needed:,} {what} and the {part.name} has {present:,}; "
                "choose a smaller design, or --no-route for the area alone"
            )


def _area(cells: Mapping[str, int]) -> Area:
    def count(*prefixes: str) -> int:
        return sum(number for cell, number in cells.items() if cell.startswith(prefixes))

    return Area(
        lut4=sum(sites * cells.get(cell, 0) for cell, sites in _LUT4_SITES.items()),
        logic_lut4=count("LUT4", "SB_LUT4"),
        flip_flops=count("TRELLIS_FF", "SB_DFF"),
        block_rams=count("DP16KD", "PDPW16KD", "SB_RAM40_4K"),
        multipliers=count("MULT18X18D"),
    )
