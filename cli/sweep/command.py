"""The `sweep` command."""

import logging
import sys
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from systemorph.cli.arguments import split_sources_and_flags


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
            help="paper, small, fpga or a TOML file. May be repeated.", show_default="paper"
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
    from systemorph.cli.sweep.api import sweep as run_sweep

    logging.disable(logging.ERROR)  # Dask logs a traceback for what a point's message tells
    programs, flags = split_sources_and_flags(arguments)
    rows = run_sweep(
        programs,
        out=out,
        geometries=geometry or ["paper"],
        profilers=profiler or ["default"],
        budgets=budget or [DEFAULT_BUDGET],
        flags=flags,
        synthesis_latency=synthesis_latency,
        max_cycles=max_cycles,
        jobs=jobs,
        scheduler=scheduler,
    )
    # A program that does not build fails at every point, and is named once.
    problems = {row.outcome.message: row for row in reversed(rows) if row.outcome.message}
    for message, row in reversed(problems.items()):
        print(f"{row.point.label}: {row.outcome.status}: {message}", file=sys.stderr)
    statuses = Counter(row.outcome.status for row in rows)
    print(", ".join(f"{count:,} {status}" for status, count in statuses.items()))
    print(f"Wrote {out / 'sweep.csv'}, sweep.svg and report.json")
    if not all(row.outcome.is_verified for row in rows):
        raise typer.Exit(1)
