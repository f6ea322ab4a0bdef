"""Each program's speed-up from an image and online, on an input that no image was made from."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from enum import StrEnum
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

from systemorph.cli.bench.packaged import Recipe, build, find_recipes
from systemorph.cli.bench.speedups import VARIANTS, choose_variants, measured
from systemorph.cli.bench.suite import (
    GROUPS,
    THIRD_PARTY,
    TRAINING,
    SuiteProgram,
    choose_programs,
    find_suite,
    markdown_table,
)
from systemorph.cli.output import prepare_folder, write_file, write_report
from systemorph.sim.harness.progress import announce
from systemorph.sim.runtime.cosimulate import Comparison, cosimulate
from systemorph.sim.runtime.settings import Settings
from systemorph.sim.runtime.training import train
from systemorph.sw.energy.table import default_table
from systemorph.sw.errors import GuestError, InputError
from systemorph.sw.optimiser.images.file import decode, encode
from systemorph.sw.toolchain.gcc import build_uniform

_PUBLISHED = ("image:deep", "image:fpga", "online:paper", "online:deep")
_PAPER_VARIANT = "headline"  # a column goes by the name of its geometry


class Mode(StrEnum):
    IMAGE = "image"
    ONLINE = "online"


class Column(NamedTuple):
    mode: Mode
    variant: str

    def __str__(self) -> str:
        return f"{self.mode}, {'paper' if self.variant == _PAPER_VARIANT else self.variant}"


class _Subject(NamedTuple):
    name: str
    group: str
    settings: Settings  # with the measuring input
    training: tuple[str, ...]
    archive: str | None


@dataclass(frozen=True, kw_only=True)
class ImageRow:
    """A program in a column: on the measuring input, but for `training_speedup`."""

    program: str
    group: str
    archive: str | None
    mode: Mode
    variant: str
    verified: bool
    baseline_cycles: int
    cycles: int
    speedup: float
    array_share: float  # of the instructions
    baseline_energy_pj: int
    energy_pj: int
    dna_cycles: int
    dna_cycles_by_cause: dict[str, int]
    image_bytes: int | None = None
    image_cycles: int | None = None
    training_speedup: float | None = None

    @property
    def column(self) -> Column:
        return Column(self.mode, self.variant)


def choose_columns(names: Sequence[str], variants: Sequence[str]) -> list[Column]:
    """Those named as `image:fpga`, then both of each variant. With neither, the published ones."""
    columns = []
    for name in names or (() if variants else _PUBLISHED):
        mode, _, variant = name.partition(":")
        if mode.lower() not in list(Mode) or not variant:
            raise InputError(f"a column is image:VARIANT or online:VARIANT, not {name!r}")
        chosen = choose_variants([_PAPER_VARIANT if variant == "paper" else variant])
        columns += [Column(Mode(mode.lower()), each) for each in chosen]
    columns += [Column(mode, variant) for variant in choose_variants(variants) for mode in Mode]
    return list(dict.fromkeys(columns))


def bench_images(
    checkout: Path, names: Sequence[str], out: Path, columns: Sequence[Column], jobs: int
) -> list[ImageRow]:
    """Writes report.json, results.md, the images and the suite's ELF files into `out`."""
    programs = choose_programs(find_suite(checkout) | find_recipes(checkout), names)
    prepare_folder(out)
    subjects = [_build(name, program, checkout, out) for name, program in programs.items()]
    points = [(subject, column, out) for subject in subjects for column in columns]
    rows: list[ImageRow] = []
    for row in measured(_measure, points, jobs):
        announce(f"{row.program} ({row.column}): {row.speedup:.2f}x")
        rows.append(row)
        write_report(out, "bench", {"image_rows": [asdict(row) for row in rows]})
        write_file(out / "results.md", tabulate(rows).encode())
    return rows


def _build(name: str, program: SuiteProgram | Recipe, checkout: Path, out: Path) -> _Subject:
    if isinstance(program, Recipe):
        elf, tree, archive = build(name, program, checkout)
        settings = Settings(elf=elf, host_folder=tree, arguments=program.measuring)
        return _Subject(name, THIRD_PARTY, settings, program.training, archive)
    elf = out.absolute() / f"{name}.elf"
    build_uniform([program.source], elf, thumb=False)
    return _Subject(name, program.group, Settings(elf=elf), TRAINING, None)


def _measure(subject: _Subject, column: Column, out: Path) -> ImageRow:
    settings = VARIANTS[column.variant](replace(subject.settings, must_exit=True))
    if column.mode is Mode.ONLINE:
        return _row(subject, column, cosimulate(settings))
    image, trial, _ = train(replace(settings, arguments=subject.training))
    if image is None:
        cause = trial.mismatch or trial.accelerated.problem
        raise GuestError(f"{subject.name} has no image: {cause}")
    content = encode(image)
    write_file(out / f"{subject.name}-{column.variant}.dna", content)
    shipped = cosimulate(replace(settings, image=decode(content)))
    return replace(
        _row(subject, column, shipped),
        verified=_succeeded(trial) and _succeeded(shipped),
        image_bytes=len(content),
        image_cycles=shipped.accelerated.ledger.image_cycles,
        training_speedup=trial.speedup,
    )


def _row(subject: _Subject, column: Column, comparison: Comparison) -> ImageRow:
    run = comparison.accelerated
    return ImageRow(
        program=subject.name,
        group=subject.group,
        archive=subject.archive,
        mode=column.mode,
        variant=column.variant,
        verified=_succeeded(comparison),
        baseline_cycles=comparison.baseline_cycles,
        cycles=run.cycles,
        speedup=comparison.speedup,
        array_share=run.ledger.dna_instructions / run.instructions,
        baseline_energy_pj=round(default_table().price(comparison.baseline_events)),
        energy_pj=round(default_table().price(run.events)),
        dna_cycles=run.ledger.dna_cycles,
        dna_cycles_by_cause={cause.name.lower(): n for cause, n in sorted(run.spent.items())},
    )


def _succeeded(comparison: Comparison) -> bool:
    return comparison.mismatch is None and comparison.accelerated.snapshot.exit_code == 0


def tabulate(rows: Sequence[ImageRow]) -> str:
    """Markdown, with geometric means. Loading and the share are the first image column's.

    Each cell has the speed-up, and in brackets the estimated energy as a share of the plain run's.
    """
    columns = list(dict.fromkeys(row.column for row in rows))
    detailed = next((column for column in columns if column.mode == Mode.IMAGE), columns[0])
    cells = {(row.program, row.column): row for row in rows}

    def mean(names: Sequence[str], column: Column, form: str) -> str:
        if any((name, column) not in cells for name in names):
            return ""
        found = [cells[name, column] for name in names]
        energy = geometric_mean(row.energy_pj / row.baseline_energy_pj for row in found)
        return form.format(geometric_mean(row.speedup for row in found)) + f" ({energy:.0%})"

    lines = []
    for group in GROUPS:
        first = {row.program: row for row in reversed(rows) if row.group == group}
        for name in (names := sorted(first)):
            detail = cells.get((name, detailed))
            cycles = f"{(detail or first[name]).baseline_cycles:,}"
            loading = f"{detail.image_cycles:,}" if detail and detail.image_cycles else ""
            share = f"{detail.array_share:.0%}" if detail else ""
            speedups = (mean([name], column, "{:.2f}") for column in columns)
            lines.append([name, cycles, loading, share, *speedups])
        if names:
            means = (mean(names, column, "**{:.2f}**") for column in columns)
            lines.append([f"**{group}** ({len(names)})", "", "", "", *means])
    titles = ["Program", "Cycles", "Loading", "On the array", *map(str, columns)]
    notes = [f"NOT VERIFIED: {row.program} ({row.column})\n" for row in rows if not row.verified]
    return "\n".join([markdown_table(titles, lines), *notes])
