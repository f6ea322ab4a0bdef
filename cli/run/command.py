"""The `run` command."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, BinaryIO, TextIO

import typer

from systemorph.cli.arguments import split_words
from systemorph.sw.errors import GuestError, InputError


def run(
    elf: Annotated[
        Path,
        typer.Argument(
            help="An ARM or RISC-V program, with semihosting or for a board; a .gba file."
        ),
    ],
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
    args: Annotated[
        str, typer.Option(metavar="'WORDS'", help="The guest's arguments, quoted as for a shell.")
    ] = "",
    stdin: Annotated[
        Path | None, typer.Option(help="A file for the guest's input.", show_default="our own")
    ] = None,
    heap: Annotated[
        str | None, typer.Option(metavar="SIZE", help="The guest's heap.", show_default="16M")
    ] = None,
    until: Annotated[
        str | None,
        typer.Option(metavar="SYMBOL[:N]", help="Stop at the Nth call; on gba also frame:N."),
    ] = None,
    keys: Annotated[Path | None, typer.Option(help="On gba, a script of key presses.")] = None,
    save: Annotated[
        Path | None, typer.Option(help="On gba, a file that save memory starts from.")
    ] = None,
    profile: Annotated[
        bool, typer.Option("--profile", help="Show each function's cycles and calls.")
    ] = False,
) -> None:
    """Run a program on the processor model alone, passing on its output and exit status."""
    from systemorph.cli.run.api import run_program
    from systemorph.cli.run.summary import summarise

    own_input = sys.stdin.buffer if sys.stdin else None
    with _open_input(stdin) if stdin else nullcontext(own_input) as guest_input:
        result = run_program(
            elf,
            target=target,
            caches=caches,
            out=out,
            max_cycles=max_cycles,
            host_folder=host_folder,
            stdin=guest_input,
            stdout_sink=lambda data: _pass_on(sys.stdout, data),
            stderr_sink=lambda data: _pass_on(sys.stderr, data),
            arguments=split_words(args),
            heap=heap,
            until=until,
            keys=keys,
            save=save,
            profile=profile,
        )
    for line in summarise(result):
        _pass_on(sys.stderr, f"{line}\n".encode(errors="replace"))
    if result.exit_code is None:
        raise GuestError(result.problem)
    raise typer.Exit(result.exit_code)


def _open_input(path: Path) -> BinaryIO:
    try:
        return path.open("rb")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def _pass_on(stream: TextIO | None, data: bytes) -> None:
    if stream:  # None if the shell closed it
        stream.buffer.write(data)
        stream.buffer.flush()
