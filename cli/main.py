"""The `systemorph` command line."""

import sys

import typer

from systemorph.cli.bench.command import bench
from systemorph.cli.cc.command import cc
from systemorph.cli.fpga.command import fpga
from systemorph.cli.profile.command import profile
from systemorph.cli.run.command import run
from systemorph.cli.select.command import select
from systemorph.cli.setup.command import setup
from systemorph.cli.simulate.command import sim
from systemorph.cli.sweep.command import sweep
from systemorph.sw.errors import SystemorphError

app = typer.Typer(
    help="From a C program to a checked result on a processor, a profiler and an array.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (sim, select, cc, run, profile, fpga, bench, sweep, setup):
    app.command()(command)


def main() -> None:
    try:
        app()
    except SystemorphError as error:
        print(f"systemorph: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
