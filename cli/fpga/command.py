"""The `fpga` command."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from systemorph.sw.errors import InputError


def fpga(
    block: Annotated[Literal["profiler", "fabric", "soc"], typer.Argument(help="What to build.")],
    out: Annotated[Path, typer.Option(help="A folder for the Verilog, logs and report.json.")],
    device: Annotated[Literal["ecp5", "ice40"], typer.Option(help="The FPGA family.")] = "ecp5",
    geometry: Annotated[
        str | None,
        typer.Option(
            help="The array: paper, small, fpga, deep or a file. Default: small; fpga in soc."
        ),
    ] = None,
    preset: Annotated[
        Literal["default", "small"] | None,
        typer.Option(help="The profiler's size. Without it: default on ecp5, small on ice40."),
    ] = None,
    changes: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="Change a parameter of the profiler."),
    ] = None,
    rvfi: Annotated[
        bool, typer.Option("--rvfi", help="Give the profiler a RISC-V RVFI port as its tap.")
    ] = False,
    monitor: Annotated[
        bool, typer.Option("--monitor", help="Have the fabric count its clocks by cause.")
    ] = False,
    verilog_only: Annotated[
        bool, typer.Option("--verilog-only", help="Write the Verilog and the C header, and stop.")
    ] = False,
    route: Annotated[
        bool, typer.Option(help="Place and route. Without, there is an area but no clock.")
    ] = True,
    seed: Annotated[int, typer.Option(min=1, max=2**31 - 1, help="The placer's seed.")] = 1,
) -> None:
    """Write a block as Verilog, and find its area and clock with Yosys and nextpnr."""
    from systemorph.cli.fpga.api import build_for_fpga, summary
    from systemorph.cli.fpga.design import Design, write_sources
    from systemorph.cli.fpga.soc import BITSTREAM, build_soc_bitstream, write_soc_sources
    from systemorph.cli.geometry_file import load_geometry
    from systemorph.cli.profiler_config import profiler_config

    if monitor and block != "fabric":
        raise InputError(f"--monitor is for the fabric, not the {block}")
    if block == "profiler":
        if geometry is not None:
            raise InputError("--geometry is for the fabric; the profiler has --preset and --set")
        size = preset or ("small" if device == "ice40" else "default")
        design = Design(profiler_config(size, changes or ()), rvfi)
    elif preset or changes or rvfi:
        raise InputError(f"--preset, --set and --rvfi are for the profiler, not the {block}")
    elif block == "soc":
        if device != "ecp5":
            raise InputError("no iCE40 holds the SoC; use --device ecp5")
        array = load_geometry("fpga" if geometry is None else geometry)
        if verilog_only:
            print(*write_soc_sources(array, out), sep="\n")
        else:
            print(summary(build_soc_bitstream(array, out, route=route, seed=seed)))
            print(f"Bitstream    {out / BITSTREAM if route else 'none'}")
        return
    else:
        design = Design(load_geometry("small" if geometry is None else geometry), monitor=monitor)
    if verilog_only:
        print(*write_sources(design, out), sep="\n")
    else:
        print(summary(build_for_fpga(design, device, out, route=route, seed=seed)))
