"""The `sim` command."""

from pathlib import Path
from typing import Annotated

import typer

from systemorph.cli.arguments import split_sources_and_flags, split_words
from systemorph.sw.errors import GuestError


def sim(
    arguments: Annotated[
        list[str],
        typer.Argument(
            metavar="SOURCE... | ELF [-- FLAGS...]",
            help="C files, then GCC's flags; or one linked program, which runs as it is.",
        ),
    ],
    out: Annotated[Path, typer.Option(help="A folder for the report and the build.")] = Path(
        "build/sim"
    ),
    budget: Annotated[
        str | None,
        typer.Option(
            help="Bytes of code (9000, 9k), or a share as for select.", show_default="50%"
        ),
    ] = None,
    waves: Annotated[
        bool, typer.Option("--waves", help="Write waves.fst, and waves.gtkw for GTKWave.")
    ] = False,
    waves_cycles: Annotated[
        str | None, typer.Option(metavar="FIRST:LAST", help="Record only these guest cycles.")
    ] = None,
    waves_region: Annotated[
        str | None,
        typer.Option(metavar="HEAD|FUNCTION", help="Record only this region's runs on the array."),
    ] = None,
    geometry: Annotated[
        str, typer.Option(help="The array: paper, small, fpga or a TOML file.")
    ] = "paper",
    profiler: Annotated[
        str, typer.Option(help="Its size: default, small, or changes such as edge_sets=64.")
    ] = "default",
    regions: Annotated[
        str, typer.Option(help="full, or single-path for the paper's one hot path.")
    ] = "full",
    synthesis_latency: Annotated[
        int, typer.Option(min=0, help="Guest cycles that synthesising one region is taken to last.")
    ] = 100_000,
    max_cycles: Annotated[
        int | None,
        typer.Option(min=1, help="Stop a guest that runs for longer.", show_default="200000000"),
    ] = None,
    caches: Annotated[
        bool, typer.Option("--caches", help="Add 8 KB instruction and data caches.")
    ] = False,
    host_folder: Annotated[
        Path | None,
        typer.Option(help="Let the guest use files under this folder."),
    ] = None,
    args: Annotated[
        str, typer.Option(metavar="'WORDS'", help="The guest's arguments, quoted as for a shell.")
    ] = "",
    stdin: Annotated[Path | None, typer.Option(help="A file for the guest's input.")] = None,
    heap: Annotated[
        str | None, typer.Option(metavar="SIZE", help="The guest's heap.", show_default="16M")
    ] = None,
    target: Annotated[
        str, typer.Option(help="dap, or a board's TOML file for its memory map and devices.")
    ] = "dap",
    simulator: Annotated[str, typer.Option(help="verilator or icarus.")] = "verilator",
) -> None:
    """Run a program while its hot loops are moved onto the array, and check the result."""
    from systemorph.cli.simulate.api import simulate

    inputs, flags = split_sources_and_flags(arguments)
    result = simulate(
        inputs,
        out=out,
        budget=budget,
        flags=flags,
        geometry=geometry,
        profiler=profiler,
        regions=regions,
        synthesis_latency=synthesis_latency,
        max_cycles=max_cycles,
        caches=caches,
        host_folder=host_folder,
        arguments=split_words(args),
        stdin=stdin,
        heap=heap,
        target=target,
        simulator=simulator,
        waves=waves,
        waves_cycles=waves_cycles,
        waves_region=waves_region,
    )
    print(result.summary)
    print(f"Wrote {out / 'report.html'} and report.json", flush=True)
    if not result.verified:
        raise typer.Exit(1)
    if result.problem:
        raise GuestError(result.problem)
