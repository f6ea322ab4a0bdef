"""The `fpga` command."""

from pathlib import Path
from typing import Annotated, Literal

import typer


def fpga(
    block: Annotated[Literal["profiler", "fabric"], typer.Argument(help="What to build.")],
    out: Annotated[Path, typer.Option(help="A folder for the Verilog, logs and report.json.")],
    device: Annotated[Literal["ecp5", "ice40"], typer.Option(help="The FPGA family.")] = "ecp5",
    route: Annotated[
        bool, typer.Option(help="Place and route. Without, there is an area but no clock.")
    ] = True,
    seed: Annotated[int, typer.Option(min=1, max=2**31 - 1, help="The placer's seed.")] = 1,
) -> None:
    """Write a block as Verilog, and find its area and clock with Yosys and nextpnr."""
    from systemorph.cli.fpga import build_for_fpga, choose_design, summary

    print(summary(build_for_fpga(choose_design(block), device, out, route=route, seed=seed)))
