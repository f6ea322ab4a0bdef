"""Each packaged program's speed-up from an image, on an input that it was not made from."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from statistics import geometric_mean

from systemorph.cli.bench.packaged import Built, Recipe, build, find_recipes
from systemorph.cli.bench.speedups import VARIANTS, choose_variants, measured
from systemorph.cli.bench.suite import markdown_table
from systemorph.cli.output import prepare_folder, write_file, write_report
from systemorph.sim.harness.progress import announce
from systemorph.sim.runtime.cosimulate import cosimulate
from systemorph.sim.runtime.settings import Settings
from systemorph.sim.runtime.training import train
from systemorph.sw.errors import GuestError
from systemorph.sw.optimiser.images.file import decode, encode


@dataclass(frozen=True, kw_only=True)
class ImageRow:
    """On the measuring input, but for `training_speedup`."""

    program: str
    kind: str
    archive: str | None
    variant: str
    verified: bool
    baseline_cycles: int
    cycles: int
    speedup: float
    array_share: float  # of the instructions
    image_bytes: int
    image_cycles: int
    training_speedup: float
    online_speedup: float


def bench_images(
    checkout: Path, names: Sequence[str], out: Path, variants: Sequence[str], jobs: int
) -> list[ImageRow]:
    """Writes report.json, results.md and the images into `out`."""
    recipes, variants = find_recipes(checkout, names), choose_variants(variants)
    prepare_folder(out)
    builds = {name: build(name, recipe, checkout) for name, recipe in recipes.items()}
    points = [(n, recipes[n], builds[n], variant, out) for variant in variants for n in recipes]
    rows: list[ImageRow] = []
    for row in measured(_measure, points, jobs):
        announce(f"{row.program} ({row.variant}): {row.speedup:.2f}x from its image")
        rows.append(row)
        write_report(out, "bench", {"image_rows": [asdict(row) for row in rows]})
        write_file(out / "results.md", tabulate(rows).encode())
    return rows


def _measure(name: str, recipe: Recipe, built: Built, variant: str, out: Path) -> ImageRow:
    settings = VARIANTS[variant](Settings(elf=built.elf, host_folder=built.tree, must_exit=True))
    image, trial, _ = train(replace(settings, arguments=recipe.training))
    if image is None:
        raise GuestError(f"{name} has no image: {trial.mismatch or trial.accelerated.problem}")
    content = encode(image)
    write_file(out / f"{name}-{variant}.dna", content)
    settings = replace(settings, arguments=recipe.measuring)
    shipped, online = cosimulate(replace(settings, image=decode(content))), cosimulate(settings)
    run = shipped.accelerated
    return ImageRow(
        program=name,
        kind=recipe.kind,
        archive=built.archive,
        variant=variant,
        verified=all(
            each.mismatch is None and each.accelerated.snapshot.exit_code == 0
            for each in (trial, shipped, online)
        ),
        baseline_cycles=shipped.baseline_cycles,
        cycles=run.cycles,
        speedup=shipped.speedup,
        array_share=run.ledger.dna_instructions / run.instructions,
        image_bytes=len(content),
        image_cycles=run.ledger.image_cycles,
        training_speedup=trial.speedup,
        online_speedup=online.speedup,
    )


def tabulate(rows: Sequence[ImageRow]) -> str:
    """Markdown: a table for each variant, with geometric means."""
    titles = ["Cycles", "Loading", "On the array", "online", "image", "image, training input"]
    tables = []
    for variant in dict.fromkeys(row.variant for row in rows):
        own = [row for row in rows if row.variant == variant]
        speedups = [(row.online_speedup, row.speedup, row.training_speedup) for row in own]
        lines = [
            [
                f"{row.program} ({row.kind})",
                *(f"{row.baseline_cycles:,}", f"{row.image_cycles:,}", f"{row.array_share:.0%}"),
                *(f"{figure:.2f}" for figure in figures),
            ]
            for row, figures in zip(own, speedups, strict=True)
        ]
        means = (f"**{geometric_mean(column):.2f}**" for column in zip(*speedups, strict=True))
        lines.append(["**mean**", "", "", "", *means])
        tables.append(markdown_table([f"Program, {variant}", *titles], lines))
    notes = [f"NOT VERIFIED: {row.program} ({row.variant})\n" for row in rows if not row.verified]
    return "\n".join([*tables, *notes])
