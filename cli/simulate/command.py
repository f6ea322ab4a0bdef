"""The `sim` command."""

from pathlib import Path
from typing import Annotated

import typer

from systemorph.cli.arguments import split_sources_and_flags, split_words
from systemorph.cli.simulate import options
from systemorph.sw.errors import GuestError


def sim(
    context: typer.Context,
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
    isa: options.Isa = "arm",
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
    image: Annotated[
        Path | None,
        typer.Option(help="Run from reset with the patches and geometry that `map` wrote here."),
    ] = None,
    geometry: options.Geometry = "paper",
    profiler: options.Profiler = "default",
    regions: options.Regions = "full",
    synthesis_latency: Annotated[
        int, typer.Option(min=0, help="Guest cycles that synthesising one region is taken to last.")
    ] = 100_000,
    max_cycles: options.MaxCycles = None,
    caches: options.Caches = False,
    host_folder: options.HostFolder = None,
    args: options.Arguments = "",
    stdin: options.Stdin = None,
    heap: options.Heap = None,
    target: options.Target = "dap",
    energy_table: options.EnergyTable = None,
    simulator: options.Simulator = "verilator",
) -> None:
    """Run a program while its hot loops are moved onto the array, and check the result."""
    from systemorph.cli.setup.install import set_up_for
    from systemorph.cli.simulate.api import DEFAULT_GEOMETRY, is_source, simulate

    source = context.get_parameter_source("geometry")
    inputs, flags = split_sources_and_flags(arguments)
    if any(map(is_source, inputs)):
        set_up_for(isa)
    result = simulate(
        inputs,
        out=out,
        budget=budget,
        flags=flags,
        isa=isa,
        image=image,
        geometry=DEFAULT_GEOMETRY if source and source.name == "DEFAULT" else geometry,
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
        energy_table=energy_table,
    )
    print(result.summary)
    print(f"Wrote {out / 'report.html'} and report.json", flush=True)
    if not result.verified:
        raise typer.Exit(1)
    if result.problem:
        raise GuestError(result.problem)
