"""The page of `systemorph select`, and the selector's part of that of `sim`."""

from collections.abc import Iterator
from pathlib import Path

from systemorph.cli.html.front import front
from systemorph.cli.html.markup import Content, Markup, tag
from systemorph.cli.html.page import (
    alert,
    chip,
    key,
    meter,
    name,
    note,
    section,
    table,
    tile,
    write_page,
)
from systemorph.cli.select.summary import compared_builds
from systemorph.sw.selector.result import Selection
from systemorph.sw.toolchain.gcc import Mode

_MOST_WARNINGS = 10


def write_select_page(out: Path, subject: str, selection: Selection, target: str) -> None:
    selected, functions = selection.selected, selection.functions
    arm = sum(function.mode is Mode.ARM for function in functions)
    library = selection.plan.library
    linked = f", with the {library.label} C library" if library else ""
    how = "measured" if selection.cycles_measured else "estimated"
    gap = "the most that any other plan could save, by the cost model"
    tiles = tag(
        "div.tiles",
        tile("Bytes of code", f"{selected.code_bytes:,}", f"of {selection.budget_bytes:,} allowed"),
        tile("Cycles", f"{selected.cycles:,}", f"{how} on {name(target)}"),
        tile("Energy, estimated", f"{selected.cost:,} pJ", "which was minimised")
        if selection.minimises_energy
        else None,
        tile("ARM + Thumb", f"{arm:,} + {len(functions) - arm:,}", f"functions{linked}"),
        tile("Optimality gap", f"{selection.optimality_gap:.2%}", gap),
    )
    write_page(out, "select", subject, tiles, selection_sections(selection))


def selection_sections(selection: Selection) -> Iterator[Content]:
    builds, budget = compared_builds(selection), selection.budget_bytes
    is_energy = selection.minimises_energy
    costs = [">Estimated pJ", ">Energy"] if is_energy else [">Time"]
    rows = (
        (
            [f"{label} ", chip("over budget", "bad") if build.code_bytes > budget else None],
            f"{build.code_bytes:,}",
            f"{build.cycles:,}",
            *([f"{build.cost:,}"] if is_energy else []),
            f"{build.cost / max(1, selection.selected.cost) - 1:+z.1%}",
        )
        for label, build in builds.items()
    )
    legend = tag(
        "p", key("selected", "dna"), key("other builds", "overhead"), key("predicted front", "dap")
    )
    yield section(
        f"Size against {'energy' if is_energy else 'time'}",
        map(alert, selection.warnings[:_MOST_WARNINGS]),
        tag(
            "div.pair",
            tag(
                "figure",
                legend,
                front(selection.front, builds, budget, "pJ" if is_energy else "cycles"),
            ),
            tag("figure", table(["Build", ">Bytes", ">Cycles", *costs], rows)),
        ),
    )
    if selection.regions:
        uses = (
            (region, f"{use.code_bytes:,}", f"{use.budget_bytes:,}", f"{use.stack_bytes:,}")
            for region, use in selection.regions.items()
        )
        yield section("Memory", table(["Region", ">Code", ">Budget", ">Stack"], uses))
    yield _functions(selection)


def _functions(selection: Selection) -> Markup:
    rows = (
        (
            tag("code", name(function.name)),
            name(function.file),
            [
                chip(function.mode.label, "good" if function.mode is Mode.ARM else ""),
                f"in {function.region} " if function.region else None,
                f"pinned: {function.pinned}" if function.pinned else None,
            ],
            f"{function.code_bytes:,}",
            f"{function.cycles:,}",
            meter(function.cycles, selection.selected.cycles),
        )
        for function in selection.functions
    )
    fixed = name(", ".join(selection.fixed_files))
    return section(
        "Each function's mode",
        table(["Function", "File", "Mode and place", ">Bytes", ">Cycles", "Share"], rows),
        note(f"Linked as they are: {fixed}") if fixed else None,
    )
