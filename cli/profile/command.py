"""The `profile` command."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from systemorph.sw.errors import GuestError, InputError


def profile(
    out: Annotated[Path, typer.Option(help="A folder for the reports.")],
    elf: Annotated[
        Path | None,
        typer.Argument(
            help="A program to run; with --trace or --serial, only the source of names."
        ),
    ] = None,
    trace: Annotated[
        Path | None,
        typer.Option(
            help="A CSV file of branches (source, target and maybe kind), or QEMU's or Spike's "
            "log of instructions; - for a log on standard input."
        ),
    ] = None,
    serial: Annotated[
        str | None,
        typer.Option(
            metavar="PORT", help="Read the block of a running system, through its UARTBone bridge."
        ),
    ] = None,
    baud: Annotated[
        int | None, typer.Option(help="The serial port's speed.", show_default="115200")
    ] = None,
    address: Annotated[
        int | None,
        typer.Option(
            parser=lambda text: int(text, 0),
            metavar="ADDRESS",
            help="Where that system has the block.",
            show_default="0x90000000",
        ),
    ] = None,
    timeout: Annotated[
        float | None, typer.Option(help="Seconds to wait for each answer.", show_default="1")
    ] = None,
    seconds: Annotated[
        float | None, typer.Option(help="First empty that block, and let it count for so long.")
    ] = None,
    hexadecimal: Annotated[
        bool, typer.Option("--hex", help="The trace's addresses are hexadecimal even without 0x.")
    ] = False,
    software: Annotated[
        bool, typer.Option("--software", help="Also run the paper's software profiler on the DAP.")
    ] = False,
    target: Annotated[str, typer.Option(help="The processor's timing.")] = "dap",
    changes: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="Change a parameter of the block."),
    ] = None,
    threshold: Annotated[int, typer.Option(help="Back edges that make a loop hot.")] = 1024,
    ageing_period: Annotated[
        int, typer.Option(help="Branches between two halvings of all counts; 0 for never.")
    ] = 1 << 22,
    max_cycles: Annotated[
        int, typer.Option(min=1, help="Run the program for no more than this many cycles.")
    ] = 1_000_000_000,
    simulator: Annotated[Literal["verilator", "icarus"], typer.Option()] = "verilator",
    waves: Annotated[bool, typer.Option("--waves", help="Also write waves.fst.")] = False,
) -> None:
    """Find the hot loops and hot paths of a program, a trace or a running system."""
    from systemorph.cli.profile import api
    from systemorph.cli.profile.report import summary
    from systemorph.cli.profiler_config import profiler_config
    from systemorph.sim.harness.build import Simulator

    line: dict[str, Any] = {
        "baud": baud,
        "address": address,
        "timeout": timeout,
        "seconds": seconds,
    }
    line = {name: value for name, value in line.items() if value is not None}
    if serial is not None:
        if trace or software or changes or waves:
            raise InputError("--serial simulates nothing: drop --trace, --software, --set, --waves")
        result = api.profile_serial(
            serial, out, elf=elf, threshold=threshold, ageing_period=ageing_period, **line
        )
    else:
        if line:
            raise InputError(f"--{next(iter(line))} needs --serial")
        if trace and software:
            raise InputError("--software needs a program that runs, and not a --trace")
        if trace:
            run = partial(api.profile_trace, trace, elf=elf, hexadecimal=hexadecimal)
        elif elf:
            run = partial(
                api.profile_program, elf, target=target, max_cycles=max_cycles, software=software
            )
        else:
            raise InputError("name an ELF file to run, a trace with --trace, or a --serial port")
        result = run(
            out,
            config=profiler_config("default", changes or ()),
            threshold=threshold,
            ageing_period=ageing_period,
            simulator=Simulator(simulator),
            waves=waves,
        )
    print(summary(result))
    for warning in result.guest.warnings if result.guest else result.warnings:
        print(f"WARNING: {warning}")
    if result.guest and result.guest.fault:
        raise GuestError(f"the guest faulted at {result.guest.fault}")
