"""The `systemorph` command line."""

import sys

import typer

from systemorph.cli.commands.bench import bench
from systemorph.cli.commands.cc import cc
from systemorph.cli.commands.fpga import fpga
from systemorph.cli.commands.profile import profile
from systemorph.cli.commands.run import run
from systemorph.cli.commands.select import select
from systemorph.cli.commands.setup import setup
from systemorph.cli.commands.sim import sim
from systemorph.cli.commands.sweep import sweep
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
