"""The `cc` command."""

from pathlib import Path
from typing import Annotated

import typer


def cc(
    command: Annotated[
        list[str],
        typer.Argument(metavar="-- COMPILER ARGUMENTS...", help="One command of your build."),
    ],
    plan: Annotated[Path, typer.Option(help="The plan.json that `select` wrote.")],
) -> None:
    """Run GCC, giving each function the mode and the memory region that a plan chose for it."""
    from systemorph.cli.cc.api import cc as run_compiler

    raise typer.Exit(run_compiler(plan, command))
