"""The `systemorph` command line."""

import gc
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import TYPE_CHECKING

from systemorph.sw.errors import SystemorphError
from systemorph.sw.processes.brief import run_briefly

if TYPE_CHECKING:
    import typer

_YOUNG_OBJECTS = 50_000  # between collections; with Python's 700, importing takes a third longer
_COMMANDS = (
    "sim",
    "map",
    "soc",
    "select",
    "cc",
    "run",
    "profile",
    "fpga",
    "bench",
    "sweep",
    "setup",
)


def make_app(arguments: Sequence[str] = ()) -> "typer.Typer":
    """With only what these arguments need."""
    import typer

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


def _run_cc(plan: str, command: Sequence[str]) -> None:
    run_briefly(lambda: import_module("systemorph.cli.cc.api").cc(plan, command))


def _run_command(arguments: Sequence[str]) -> None:
    from systemorph.sw.processes.signals import repeat_lost_interrupt

    sys.unraisablehook = repeat_lost_interrupt
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the others would only spin
    gc.set_threshold(_YOUNG_OBJECTS)
    try:
        make_app(arguments)()
    finally:
        gc.freeze()  # or Python searches every module for garbage as it exits


def main() -> None:
    try:
        match sys.argv[1:]:
            # A build starts `cc` for every file, and typer takes longer to load than all of it.
            case ["cc", "--plan", plan, "--", *command] if command:
                _run_cc(plan, command)
            case ["cc", option, "--", *command] if command and option.startswith("--plan="):
                _run_cc(option.removeprefix("--plan="), command)
            case arguments:
                _run_command(arguments)
    except SystemorphError as error:
        print(f"systemorph: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
