"""The options that `sim` shares with `map`, `soc` and `sweep`."""

from pathlib import Path
from typing import Annotated

import typer

Geometry = Annotated[str, typer.Option(help="The array: paper, small, fpga, deep or a TOML file.")]
Isa = Annotated[
    str, typer.Option(help="What sources are built for: arm, rv32i, rv32im, rv32imc or rv32imac.")
]
Profiler = Annotated[
    str, typer.Option(help="Its size: default, small, or changes such as edge_sets=64.")
]
Regions = Annotated[str, typer.Option(help="full, or single-path for the paper's one hot path.")]
MaxCycles = Annotated[
    int | None,
    typer.Option(min=1, help="Stop a guest that runs for longer.", show_default="200000000"),
]
Caches = Annotated[bool, typer.Option("--caches", help="Add 8 KB instruction and data caches.")]
HostFolder = Annotated[Path | None, typer.Option(help="Let the guest use files under this folder.")]
Arguments = Annotated[
    str, typer.Option(metavar="'WORDS'", help="The guest's arguments, quoted as for a shell.")
]
TrainingArguments = Annotated[
    str | None,
    typer.Option(
        metavar="'WORDS'", help="Its arguments while an image is made.", show_default="--args"
    ),
]
Stdin = Annotated[Path | None, typer.Option(help="A file for the guest's input.")]
Heap = Annotated[
    str | None, typer.Option(metavar="SIZE", help="The guest's heap.", show_default="16M")
]
Target = Annotated[
    str, typer.Option(help="dap, or a board's TOML file for its memory map and devices.")
]
EnergyTable = Annotated[
    Path | None, typer.Option(help="A TOML file of picojoules by event, for the energy estimate.")
]
Simulator = Annotated[str, typer.Option(help="verilator or icarus.")]
