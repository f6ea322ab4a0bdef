"""The `select` command."""

from pathlib import Path
from typing import Annotated

import typer


def split_sources_and_flags(arguments: list[str]) -> tuple[list[Path], list[str]]:
    """The parser drops the `--`, but whatever starts with a dash can only have come after it."""
    count = next((i for i, word in enumerate(arguments) if word.startswith("-")), len(arguments))
    return [Path(word) for word in arguments[:count]], arguments[count:]


def select(
    arguments: Annotated[
        list[str],
        typer.Argument(
            metavar="SOURCE... [-- FLAGS...]",
            help="C files, with any assembly, objects or libraries; then GCC's flags.",
        ),
    ],
    budget: Annotated[
        str,
        typer.Option(
            help="Bytes of code (9000, 9k), or a share of the way "
            "from the smallest build to the largest (30%)."
        ),
    ],
    out: Annotated[Path, typer.Option(help="A folder for program.elf, plan.json and report.json.")],
    target: Annotated[str, typer.Option(help="The timing: dap or arm7tdmi.")] = "dap",
    library: Annotated[
        str, typer.Option(help="Which build of the C library to link: auto, arm or thumb.")
    ] = "auto",
    max_cycles: Annotated[
        int, typer.Option(min=1, help="Stop profiling a guest that runs for longer.")
    ] = 1_000_000_000,
    paper_parameters: Annotated[
        bool, typer.Option("--paper-parameters", help="Search with Wu and Li's own settings.")
    ] = False,
) -> None:
    """Compile each function as ARM or Thumb, for the fastest program within a size budget."""
    from systemorph.cli import select as selector

    sources, flags = split_sources_and_flags(arguments)
    result = selector.select(
        sources,
        budget=budget,
        out=out,
        target=target,
        flags=flags,
        max_cycles=max_cycles,
        library=library,
        paper_parameters=paper_parameters,
    )
    print(*selector.describe_modes(result.selection), sep="\n")
    print(*selector.describe_builds(result.selection), sep="\n")
    print(f"Wrote {result.elf}, plan.json and report.json")
