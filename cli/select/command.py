"""The `select` command."""

import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from systemorph.cli.arguments import split_sources_and_flags, split_words


def select(
    budget: Annotated[
        list[str],
        typer.Option(
            help="Bytes of code (9000, 9k), or a share of the way from the smallest build to the "
            "largest (30%). On a board, also one for each RAM that may hold code (iwram=8k)."
        ),
    ],
    out: Annotated[Path, typer.Option(help="A folder for program.elf, plan.json and the reports.")],
    arguments: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="SOURCE... [-- FLAGS...]",
            help="C files, with any assembly, objects or libraries; then GCC's flags.",
        ),
    ] = None,
    target: Annotated[
        str, typer.Option(help="The timing: dap, arm7tdmi, arm9, gba, or a board's TOML file.")
    ] = "dap",
    objective: Annotated[
        str, typer.Option(help="What to minimise: cycles, or an estimate of energy.")
    ] = "cycles",
    energy_table: Annotated[
        Path | None, typer.Option(help="A TOML file of picojoules by event, for that estimate.")
    ] = None,
    library: Annotated[
        str, typer.Option(help="Which build of the C library to link: auto, arm or thumb.")
    ] = "auto",
    build: Annotated[
        str | None, typer.Option(help="In place of sources, your own build: 'make CC={cc}'.")
    ] = None,
    elf: Annotated[Path | None, typer.Option(help="The program that --build makes.")] = None,
    compiler: Annotated[
        str, typer.Option(help="The GCC that {cc} stands for.")
    ] = "arm-none-eabi-gcc",
    section: Annotated[
        list[str] | None,
        typer.Option(help="The section that your linker script sends to a RAM: ram=.ramfunc."),
    ] = None,
    pin: Annotated[
        list[str] | None,
        typer.Option(help="Decide a function yourself: mix=arm, util.c:step=thumb, mix=arm@iwram."),
    ] = None,
    workload: Annotated[
        list[str] | None,
        typer.Option(
            help="One run among several: its weight, and variables to set (3:scene=2,map=@file) "
            "or its own arguments and input ('3: -- fast < input.txt')."
        ),
    ] = None,
    args: Annotated[
        str, typer.Option(metavar="WORDS", help="The program's arguments, quoted as for a shell.")
    ] = "",
    stdin: Annotated[Path | None, typer.Option(help="A file for its standard input.")] = None,
    host_folder: Annotated[
        Path | None, typer.Option(help="Let it use the files under this folder. None is changed.")
    ] = None,
    max_cycles: Annotated[
        int, typer.Option(min=1, help="Stop profiling a guest that runs for longer.")
    ] = 1_000_000_000,
    until: Annotated[
        str | None,
        typer.Option(
            metavar="SYMBOL[:N]",
            help="End each run when it gets here for the Nth time; on gba, frame:N counts frames.",
        ),
    ] = None,
    keys: Annotated[Path | None, typer.Option(help="On gba, a script of key presses.")] = None,
    save: Annotated[
        Path | None, typer.Option(help="On gba, a file that save memory starts from.")
    ] = None,
    heap: Annotated[
        str | None, typer.Option(metavar="SIZE", help="The program's heap.", show_default="16M")
    ] = None,
    paper_parameters: Annotated[
        bool, typer.Option("--paper-parameters", help="Search with Wu and Li's own settings.")
    ] = False,
) -> None:
    """Compile each function as ARM or Thumb, for the fastest program within a size budget."""
    from systemorph.cli.select.api import select as run_selector
    from systemorph.cli.select.summary import describe_builds, describe_modes

    # The user's build runs in a session of its own, which only our clean-up can stop.
    for number in signal.SIGTERM, signal.SIGHUP:
        if signal.getsignal(number) is signal.SIG_DFL:
            signal.signal(number, lambda received, _: sys.exit(128 + received))
    sources, flags = split_sources_and_flags(arguments or [])
    result = run_selector(
        sources,
        budget=",".join(budget),
        out=out,
        target=target,
        flags=flags,
        library=library,
        build=build,
        elf=elf,
        compiler=compiler,
        sections=section or (),
        pins=pin or (),
        workloads=workload or (),
        arguments=split_words(args),
        stdin=stdin,
        host_folder=host_folder,
        max_cycles=max_cycles,
        until=until,
        keys=keys,
        save=save,
        heap=heap,
        paper_parameters=paper_parameters,
        objective=objective,
        energy_table=energy_table,
    )
    print(*describe_modes(result.selection), *describe_builds(result.selection), sep="\n")
    files = [str(result.elf), *result.selection.link_files, "plan.json", "report.html"]
    print(f"Wrote {', '.join(files)} and report.json")
