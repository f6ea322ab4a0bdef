"""The `profile` command."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from systemorph.sw.errors import GuestError


def profile(
    elf: Annotated[Path, typer.Argument(help="A program linked with --specs=rdimon.specs.")],
    out: Annotated[Path, typer.Option(help="A folder for report.json.")],
    target: Annotated[str, typer.Option(help="The timing: dap or arm7tdmi.")] = "dap",
    threshold: Annotated[int, typer.Option(help="Back edges that make a loop hot.")] = 1024,
    ageing_period: Annotated[
        int | None,
        typer.Option(help="Branches between two halvings of all counts; 0 for never."),
    ] = None,
    max_cycles: Annotated[
        int, typer.Option(min=1, help="Profile no more than this many cycles.")
    ] = 1_000_000_000,
    simulator: Annotated[Literal["verilator", "icarus"], typer.Option()] = "verilator",
    waves: Annotated[bool, typer.Option("--waves", help="Also write waves.fst.")] = False,
) -> None:
    """Find a program's hot loops and their hot paths with the RTL profiler."""
    from systemorph.cli.profile import profile_program, summary
    from systemorph.sim.harness.build import Simulator

    result = profile_program(
        elf,
        out,
        target=target,
        threshold=threshold,
        ageing_period=ageing_period,
        max_cycles=max_cycles,
        simulator=Simulator(simulator),
        waves=waves,
    )
    print(summary(result))
    if result.run.fault:
        raise GuestError(f"the guest faulted at {result.run.fault}")
