"""From a folder's netlist.json to a routed design and its clock. Missing a clock is no error."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from systemorph.cli.fpga.flow import Part
from systemorph.cli.fpga.layout.stages import anneal, route
from systemorph.cli.fpga.tools import run_tool
from systemorph.sim.harness.progress import progress

# What nextpnr is asked for. The profiler must keep up with the DAP.
_PROFILER_MHZ, _FABRIC_MHZ = 100, 50


@dataclass(frozen=True, kw_only=True)
class RoutedDesign:
    fmax_mhz: float
    logic_cells: int  # LUT4 sites in use, with those that only pass a signal on


def route_profiler(folder: Path, part: Part, seed: int) -> RoutedDesign:
    # A block's ports are not pins. nextpnr-ice40 has no such mode, and picks pins itself.
    options = ["--out-of-context"] if part.family == "ecp5" else []
    return place_and_route(folder, part, clock_mhz=_PROFILER_MHZ, seed=seed, options=options)


def route_fabric(folder: Path, part: Part, seed: int, pins: str | None = None) -> RoutedDesign:
    """The netlist is in the wrapper of wrapper.py, or else has a file of `pins`.

    With those, routed.config is left for ecppack.
    """
    placed = folder / "placed.json"
    # This placer needs the least wire. The annealer sees to timing, so it need not.
    options = ["--placer", "static", "--no-tmdriv", "--no-route", "--write", placed.name]
    options += ["--lpf", pins] if pins else []
    with progress(f"Placing; see {folder}/place.log"):
        _nextpnr(folder, part, "netlist.json", _FABRIC_MHZ, seed, options, "place.log")
    design = json.loads(placed.read_text())
    (module,) = design["modules"].values()
    with progress(f"Refining the placement; see {folder}/anneal.log"):
        anneal(module, folder, seed)
    with progress(f"Routing; see {folder}/pathfinder.log"):
        route(module, folder)
    placed.write_text(json.dumps(design))
    # nextpnr checks each wire that it is given, routes what is left, and times the whole.
    options = ["--no-pack", "--no-place", *(["--textcfg", "routed.config"] if pins else [])]
    return place_and_route(
        folder, part, clock_mhz=_FABRIC_MHZ, seed=seed, options=options, source=placed.name
    )


def place_and_route(
    folder: Path,
    part: Part,
    *,
    clock_mhz: float,
    seed: int = 1,
    options: Sequence[str] = (),
    source: str = "netlist.json",
) -> RoutedDesign:
    options = ["--report", "timing.json", *options]
    with progress(f"Routing with nextpnr; see {folder}/route.log"):
        _nextpnr(folder, part, source, clock_mhz, seed, options, "route.log")
    report = json.loads((folder / "timing.json").read_text())
    cells = report["utilization"]["TRELLIS_COMB" if part.family == "ecp5" else "ICESTORM_LC"]
    slowest = min(clock["achieved"] for clock in report["fmax"].values())
    return RoutedDesign(fmax_mhz=round(slowest, 1), logic_cells=cells["used"])


def _nextpnr(
    folder: Path, part: Part, source: str, mhz: float, seed: int, options: list[str], log: str
) -> None:
    arguments = [*part.options, "--json", source, "--seed", str(seed), "--freq", str(mhz)]
    run_tool(f"nextpnr-{part.family}", [*arguments, "--timing-allow-fail", *options], folder, log)
