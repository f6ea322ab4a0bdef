"""The `run` command."""

import sys
from pathlib import Path
from typing import Annotated, TextIO

import typer

from systemorph.sw.errors import GuestError


def run(
    elf: Annotated[Path, typer.Argument(help="A program linked with --specs=rdimon.specs.")],
    target: Annotated[
        str, typer.Option(help="The timing: dap, arm7tdmi, arm9, gba, or a board's TOML file.")
    ] = "dap",
    caches: Annotated[
        bool, typer.Option("--caches", help="Add the DAP's 8 KB instruction and data caches.")
    ] = False,
    out: Annotated[Path | None, typer.Option(help="A folder for report.json.")] = None,
    max_cycles: Annotated[
        int, typer.Option(min=1, help="Stop a guest that runs for longer.")
    ] = 1_000_000_000,
    host_folder: Annotated[
        Path | None, typer.Option(help="Let the guest read and write files under this folder.")
    ] = None,
) -> None:
    """Run a program on the processor model alone, passing on its output and exit status."""
    from systemorph.cli.run.api import run_program

    result = run_program(
        elf,
        target=target,
        caches=caches,
        out=out,
        max_cycles=max_cycles,
        host_folder=host_folder,
        stdin=sys.stdin.buffer if sys.stdin else None,
        stdout_sink=lambda data: _pass_on(sys.stdout, data),
        stderr_sink=lambda data: _pass_on(sys.stderr, data),
    )
    if result.exit_code is None:
        raise GuestError(result.problem)
    raise typer.Exit(result.exit_code)


def _pass_on(stream: TextIO | None, data: bytes) -> None:
    if stream:  # None if the shell closed it
        stream.buffer.write(data)
        stream.buffer.flush()
