"""The `map` command."""

from pathlib import Path
from typing import Annotated

import typer

from systemorph.cli.arguments import split_words
from systemorph.cli.simulate import options


def map(
    elf: Annotated[Path, typer.Argument(help="A linked program.")],
    out: Annotated[
        Path, typer.Option(help="A folder for program.dna, the reports and the graphs.")
    ] = Path("build/map"),
    geometry: options.Geometry = "paper",
    profiler: options.Profiler = "default",
    regions: options.Regions = "full",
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
    """Profile and optimise one run of a program, and write an image for `sim --image`."""
    from systemorph.cli.map.api import map_program

    result = map_program(
        elf,
        out=out,
        geometry=geometry,
        profiler=profiler,
        regions=regions,
        max_cycles=max_cycles,
        caches=caches,
        host_folder=host_folder,
        arguments=split_words(args),
        stdin=stdin,
        heap=heap,
        target=target,
        energy_table=energy_table,
        simulator=simulator,
    )
    print(result.summary)
    print(f"Wrote {result.image}, report.html, report.json, contexts.json and .dot files")
