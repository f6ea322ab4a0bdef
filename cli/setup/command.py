"""The `setup` command."""

from typing import Annotated

import typer


def setup(
    quiet: Annotated[
        bool, typer.Option("--quiet", help="Say nothing unless something is installed.")
    ] = False,
    tests: Annotated[
        bool, typer.Option("--tests", help="Also install what only the tests need.")
    ] = False,
    long_tests: Annotated[
        bool,
        typer.Option("--long-tests", help="Also install what only the long tests need."),
    ] = False,
    waves: Annotated[bool, typer.Option("--waves", help="Also install GTKWave.")] = False,
    gba: Annotated[
        bool, typer.Option("--gba", help="Also install libmgba, for Game Boy Advance games.")
    ] = False,
    riscv: Annotated[
        bool, typer.Option("--riscv", help="Also install GCC and picolibc for RISC-V.")
    ] = False,
) -> None:
    """Install the tools that are missing: Debian packages, and Verilator."""
    from systemorph.cli.setup.install import set_up

    tools = set_up(tests=tests, long_tests=long_tests, waves=waves, gba=gba, riscv=riscv)
    if not quiet:
        print(f"Ready: {', '.join(tools)}")
