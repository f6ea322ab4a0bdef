"""The `bench` command."""

from pathlib import Path
from typing import Annotated

import typer


def bench(
    programs: Annotated[
        list[str] | None, typer.Argument(help="Names from the suite.", show_default="all")
    ] = None,
    out: Annotated[Path, typer.Option(help="A folder for report.json and results.md.")] = Path(
        "build/bench"
    ),
    variant: Annotated[
        list[str] | None,
        typer.Option(
            help="headline, single-path, latency-10M, 32-bit-port, caches, small, fpga, or all. "
            "small and fpga are those geometries, and 32-bit-port is paper with port_bits = 32; "
            "each builds its own simulator. May be repeated.",
            show_default="headline",
        ),
    ] = None,
    speed: Annotated[
        bool, typer.Option("--speed", help="Measure the host's time instead, beside its peers.")
    ] = False,
    model_only: Annotated[
        bool,
        typer.Option("--model-only", help="As --speed, but leave out sim and the harness."),
    ] = False,
    isa: Annotated[str, typer.Option(help="For the speed-ups: arm, or RISC-V as for sim.")] = "arm",
    jobs: Annotated[int, typer.Option(min=1, help="Programs to simulate at once.")] = 1,
    checkout: Annotated[Path, typer.Option(help="The folder with examples/ and bench/.")] = Path(),
) -> None:
    """Measure the array's speed-up on the kernels and the third-party programs."""
    from systemorph.cli.bench import speedups
    from systemorph.cli.bench.speed import bench_speed
    from systemorph.cli.bench.suite import find_suite
    from systemorph.cli.setup.install import set_up_for
    from systemorph.sw.errors import InputError

    suite = find_suite(checkout, programs or ())
    if speed or model_only:
        if isa != "arm":
            raise InputError("the host's time is measured on ARM; leave --isa out")
        print(bench_speed(suite, out, model_only), end="")
        return
    set_up_for(isa)
    rows = speedups.bench(suite, out, variant or ["headline"], jobs, isa)
    print(speedups.tabulate(rows), end="")
    if not all(row.verified for row in rows):
        raise typer.Exit(1)
