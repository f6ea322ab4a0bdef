"""The `systemorph` command line."""

import sys
from collections.abc import Iterable
from importlib import import_module

import typer

from systemorph.sw.errors import SystemorphError

_COMMANDS = ("sim", "select", "cc", "run", "profile", "fpga", "bench", "sweep", "setup")


def make_app(commands: Iterable[str] = _COMMANDS) -> typer.Typer:
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

    @app.callback()
    def systemorph() -> None:
        """From a C program to a checked result on a processor, a profiler and an array."""

    for name in commands:
        package = "simulate" if name == "sim" else name
        app.command()(getattr(import_module(f"systemorph.cli.{package}.command"), name))
    return app


def main() -> None:
    # A build runs `cc` for every file, so a command loads no other.
    named = [word for word in sys.argv[1:2] if word in _COMMANDS]
    try:
        make_app(named or _COMMANDS)()
    except SystemorphError as error:
        print(f"systemorph: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
