"""`fpga` as a Python function."""

from dataclasses import asdict, dataclass
from pathlib import Path

from systemorph.cli.fpga import flow
from systemorph.cli.fpga.design import Design, write_sources
from systemorph.cli.fpga.flow import Area, Part
from systemorph.cli.fpga.routing import RoutedDesign, route_fabric, route_profiler
from systemorph.cli.fpga.tools import require
from systemorph.cli.output import prepare_folder, write_report
from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.sw.errors import InputError


@dataclass(frozen=True, kw_only=True)
class FpgaResult:
    sources: list[Path]
    part: Part
    area: Area
    placement: RoutedDesign | None


def build_for_fpga(
    design: Design, device: str, out: Path, *, route: bool = True, seed: int = 1
) -> FpgaResult:
    """Write the sources, the netlist, the tools' logs and report.json."""
    is_fabric = isinstance(design.parameters, Geometry)
    parts = {
        "ecp5": flow.ECP5_85K if is_fabric else flow.ECP5_25K,
        "ice40": flow.ICE40_HX8K,
    }
    if device not in parts:
        raise InputError(f"unknown device {device!r}; choose one of {', '.join(parts)}")
    if is_fabric and device == "ice40" and route:
        raise InputError("no iCE40 holds the fabric; use --device ecp5, or --no-route for its area")
    part = parts[device]
    require("yosys", *([f"nextpnr-{device}"] if route else []))
    prepare_folder(out)
    (out / "report.json").unlink(missing_ok=True)

    block, sources = design.block, write_sources(design, out)
    wrapped = is_fabric and device == "ecp5"
    area = flow.synthesise(
        out, sources[0].name, block.module, part, by_module=is_fabric, wrapped=wrapped
    )

    def report(placement: RoutedDesign | None) -> None:
        routed = asdict(placement) if placement else {"fmax_mhz": None, "logic_cells": None}
        about: dict[str, object] = {"block": block.name, "parameters": asdict(design.parameters)}
        about |= {"module": block.module, "part": part.name, "seed": seed}
        write_report(out, "fpga", about | asdict(area) | routed)

    report(None)  # the area is worth having even if routing fails or is given up
    placement = None
    if route:
        flow.check_fit(area, part)
        placement = (route_fabric if is_fabric else route_profiler)(out, part, seed)
        report(placement)
    return FpgaResult(sources=sources, part=part, area=area, placement=placement)


def summary(result: FpgaResult) -> str:
    area, part, placement = result.area, result.part, result.placement
    rows = {
        "Sources": ", ".join(map(str, result.sources)),
        "Part": part.name,
        "LUT4s": f"{area.lut4:,} of {part.lut4:,} ({area.logic_lut4:,} as logic)",
        "Flip-flops": f"{area.flip_flops:,}",
        "Block RAMs": f"{area.block_rams} of {part.block_rams}",
    }
    if area.multipliers:
        rows["Multipliers"] = f"{area.multipliers} of {part.multipliers}"
    if placement:
        share = placement.logic_cells / part.lut4
        rows["Logic cells"] = f"{placement.logic_cells:,} after packing ({share:.1%})"
    rows["Clock"] = f"{placement.fmax_mhz} MHz" if placement else "not routed"
    return "\n".join(f"{name:<12} {value}" for name, value in rows.items())
