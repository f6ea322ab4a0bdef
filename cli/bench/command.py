"""The `bench` command."""

from pathlib import Path
from typing import Annotated

import typer

from systemorph.sw.errors import InputError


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
            help="headline, single-path, 32-bit-port, caches, small, fpga, or all. Not in all are "
            "deep, and latency-10M, which is for programs that run far longer than the suite's. "
            "small, fpga and deep are those geometries, and 32-bit-port is paper with "
            "port_bits = 32; each builds its own simulator. May be repeated.",
            show_default="headline",
        ),
    ] = None,
    images: Annotated[
        bool,
        typer.Option(
            "--images",
            help="Measure from images and online, on an input that no image was made from. "
            "The suite gains the programs of bench/packaged, whose sources come from Debian.",
        ),
    ] = False,
    column: Annotated[
        list[str] | None,
        typer.Option(
            metavar="image:VARIANT | online:VARIANT",
            help="With --images, a column to measure; --variant gives both of its own. "
            "May be repeated.",
            show_default="image:deep image:fpga online:paper online:deep",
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
    from systemorph.cli.bench import images as from_images
    from systemorph.cli.bench import speedups
    from systemorph.cli.bench.speed import bench_speed
    from systemorph.cli.bench.suite import find_suite
    from systemorph.cli.setup.install import set_up_for

    names, variants = programs or (), variant or ["headline"]
    if column and not images:
        raise InputError("--column chooses among the columns of --images; add that")
    if speed or model_only:
        if isa != "arm":
            raise InputError("the host's time is measured on ARM; leave --isa out")
        if images:
            raise InputError("--images measures cycles, and --speed the host's time; choose one")
        print(bench_speed(find_suite(checkout, names), out, model_only), end="")
        return
    if images:
        if isa != "arm":
            raise InputError("the packaged programs are built for ARM; leave --isa out")
        columns = from_images.choose_columns(column or (), variant or ())
        image_rows = from_images.bench_images(checkout, names, out, columns, jobs)
        table, verified = from_images.tabulate(image_rows), [row.verified for row in image_rows]
    else:
        suite = find_suite(checkout, names)
        set_up_for(isa)
        rows = speedups.bench(suite, out, variants, jobs, isa)
        table, verified = speedups.tabulate(rows), [row.verified for row in rows]
    print(table, end="")
    if not all(verified):
        raise typer.Exit(1)
