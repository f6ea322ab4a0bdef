"""The `soc` command."""

from pathlib import Path
from typing import Annotated

import typer

from systemorph.cli.arguments import split_sources_and_flags, split_words
from systemorph.cli.simulate import options


def soc(
    arguments: Annotated[
        list[str],
        typer.Argument(
            metavar="SOURCE... | ELF [-- FLAGS...]",
            help="C files, then GCC's flags; or one RV32IM program, linked for the SoC.",
        ),
    ],
    out: Annotated[
        Path, typer.Option(help="A folder for the report, and the files that load a board.")
    ] = Path("build/soc"),
    geometry: Annotated[
        str | None, typer.Option(help="The array, as for sim.", show_default="fpga")
    ] = None,
    image: Annotated[
        Path | None, typer.Option(help="One that `map` made, in place of making one.")
    ] = None,
    args: options.Arguments = "",
    training_args: options.TrainingArguments = None,
    max_cycles: options.MaxCycles = None,
    waves: Annotated[
        bool, typer.Option("--waves", help="Write waves.fst and waves.gtkw, of the array's run.")
    ] = False,
    waves_cycles: Annotated[
        str | None, typer.Option(metavar="FIRST:LAST", help="Record only these of its clocks.")
    ] = None,
) -> None:
    """Run a program on the RTL of a RISC-V system, with the array and without."""
    from systemorph.cli.setup.install import set_up_for
    from systemorph.cli.soc.api import run_soc

    inputs, flags = split_sources_and_flags(arguments)
    set_up_for("rv32im")  # for the firmware, if not for the program
    result = run_soc(
        inputs,
        out=out,
        flags=flags,
        geometry=geometry,
        image=image,
        arguments=split_words(args),
        training_arguments=None if training_args is None else split_words(training_args),
        max_cycles=max_cycles,
        waves=waves,
        waves_cycles=waves_cycles,
    )
    print(result.summary)
    print(f"Wrote {out / 'report.json'} and program.load", flush=True)
    if not result.verified:
        raise typer.Exit(1)
