"""The `sweep` command."""

import logging
import sys
from collections import Counter
from pathlib import Path
from typing import Annotated, Literal

import typer

from systemorph.cli.arguments import split_sources_and_flags, split_words
from systemorph.cli.simulate import options


def sweep(
    arguments: Annotated[
        list[str],
        typer.Argument(
            metavar="PROGRAM... [-- FLAGS...]",
            help="Each a whole program: one C file, or an ELF. Then GCC's flags.",
        ),
    ],
    out: Annotated[
        Path, typer.Option(help="A folder for sweep.csv and sweep.svg. Name it again to resume.")
    ],
    geometry: Annotated[
        list[str] | None,
        typer.Option(
            help="paper, small, fpga, deep or a TOML file. May be repeated.", show_default="paper"
        ),
    ] = None,
    profiler: Annotated[
        list[str] | None,
        typer.Option(help="A size, as for sim. May be repeated.", show_default="default"),
    ] = None,
    budget: Annotated[
        list[str] | None,
        typer.Option(help="For C files, as for sim. May be repeated.", show_default="50%"),
    ] = None,
    isa: options.Isa = "arm",
    vary: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=A,B",
            help="A further axis: a geometry's key, caches, regions or image. May be repeated.",
        ),
    ] = None,
    fpga: Annotated[
        Literal["area", "clock"] | None,
        typer.Option(
            help="Find each array's area on an ECP5, or its clock too, and plot the front."
        ),
    ] = None,
    args: options.Arguments = "",
    training_args: options.TrainingArguments = None,
    energy_table: options.EnergyTable = None,
    synthesis_latency: Annotated[int, typer.Option(min=0, help="As for sim.")] = 100_000,
    max_cycles: Annotated[
        int | None, typer.Option(min=1, help="As for sim.", show_default="200000000")
    ] = None,
    jobs: Annotated[
        int | None, typer.Option(min=1, help="Local processes.", show_default="one a core")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Simulate on this Dask cluster.")
    ] = None,
) -> None:
    """Simulate programs × geometries × profiler sizes × budgets, to a CSV file and a plot."""
    from systemorph.cli.select.api import DEFAULT_BUDGET
    from systemorph.cli.setup.install import set_up_for
    from systemorph.cli.simulate.api import is_source
    from systemorph.cli.sweep.api import sweep as run_sweep
    from systemorph.cli.sweep.axes import parse_axes

    logging.disable(logging.ERROR)  # Dask logs a traceback for what a point's message tells
    programs, flags = split_sources_and_flags(arguments)
    if any(map(is_source, programs)):
        set_up_for(isa)
    rows = run_sweep(
        programs,
        out=out,
        geometries=geometry or ["paper"],
        profilers=profiler or ["default"],
        budgets=budget or [DEFAULT_BUDGET],
        flags=flags,
        isa=isa,
        synthesis_latency=synthesis_latency,
        max_cycles=max_cycles,
        jobs=jobs,
        scheduler=scheduler,
        vary=parse_axes(vary or ()),
        fpga=fpga,
        arguments=split_words(args),
        training_arguments=None if training_args is None else split_words(training_args),
        energy_table=energy_table,
    )
    # A program that does not build fails at every point, and is named once.
    problems = {row.outcome.message: row for row in reversed(rows) if row.outcome.message}
    for message, row in reversed(problems.items()):
        print(f"{row.point.label}: {row.outcome.status}: {message}", file=sys.stderr)
    statuses = Counter(row.outcome.status for row in rows)
    print(", ".join(f"{count:,} {status}" for status, count in statuses.items()))
    print(f"Wrote {out / 'sweep.csv'}, sweep.svg{', front.svg' if fpga else ''} and report.json")
    if not all(row.outcome.is_verified for row in rows):
        raise typer.Exit(1)
