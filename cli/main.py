"""The `systemorph` command line."""

import sys
from collections.abc import Sequence
from importlib import import_module

import typer

from systemorph.sw.errors import SystemorphError

_COMMANDS = ("sim", "select", "cc", "run", "profile", "fpga", "bench", "sweep", "setup")


def make_app(arguments: Sequence[str] = ()) -> typer.Typer:
    """With only what these arguments need, since a build starts `cc` for every file."""
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

    @app.callback()
    def systemorph() -> None:
        """From a C program to a checked result on a processor, a profiler and an array."""

    for name in [word for word in arguments[:1] if word in _COMMANDS] or _COMMANDS:
        package = "simulate" if name == "sim" else name
        command = getattr(import_module(f"systemorph.cli.{package}.command"), name)
        # The list of commands shows none of their options, which are slow to read.
        registered = (lambda: None) if arguments == ["--help"] else command
        app.command(name, help=command.__doc__)(registered)
    return app


def main() -> None:
    try:
        make_app(sys.argv[1:])()
    except SystemorphError as error:
        print(f"systemorph: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
