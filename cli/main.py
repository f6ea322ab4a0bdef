"""The `systemorph` command line."""

import sys

import typer

from systemorph.sw.errors import SystemorphError

app = typer.Typer(
    help="From a C program to a checked result on a processor, a profiler and an array.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def main() -> None:
    try:
        app()
    except SystemorphError as error:
        print(f"systemorph: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
