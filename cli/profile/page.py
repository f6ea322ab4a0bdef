"""The page of `systemorph profile`."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from systemorph.cli.html.listing import Listings, blocks_from
from systemorph.cli.html.markup import Content, Markup, tag
from systemorph.cli.html.page import (
    alert,
    chip,
    console,
    fold,
    meter,
    more,
    name,
    note,
    section,
    share,
    table,
    tile,
    write_page,
)
from systemorph.cli.profile.report import ProfileResult, shape
from systemorph.sw.hotpath.path import Route
from systemorph.sw.toolchain.cxx_names import short_name
from systemorph.sw.toolchain.elf import Program

_MOST_LOOPS = 12  # with listings
_METHODS = {
    "method1": "method 1 (object code)",
    "method2": "method 2 (tables alone)",
    "net": "next executing tail",
    "software": "software profiler",
}


def write_profile_page(
    out: Path,
    source: Path | None,
    profile: ProfileResult,
    elf: Path | None,
    program: Program | None,
) -> None:
    """`source` is a trace or a port. `elf` gives source lines, and `program` disassembly too."""
    found = [_loops(profile), _paths(profile, elf, program)]
    if not profile.is_running:
        found.append(_accuracy(profile))
    write_page(
        out,
        "profile",
        ", ".join(path.name for path in (source, elf) if path),
        _tiles(profile),
        found if profile.findings.walked else section("Loops", "No loop reached the threshold."),
        console("Output", profile.guest.stdout) if profile.guest else None,
    )


def _tiles(profile: ProfileResult) -> Iterator[Content]:
    guest, counters = profile.guest, profile.findings.counters
    lost = f"{counters.evicted:,} evicted, {counters.dropped:,} dropped"
    tiles = [
        tile("Hot loops", f"{len(profile.findings.walked):,}", "heads at the threshold"),
        tile("Branches", f"{counters.events:,}", lost),
    ]
    yield [alert(f"Warning: {warning}") for warning in profile.warnings]
    if guest:
        tiles.append(tile("Cycles", f"{guest.cycles:,}", f"{guest.instructions:,} instructions"))
        if guest.software:
            added = f"{guest.software.cycles:,}"
            tiles.append(
                tile("Added by profiling in software", added, "cycles; hardware adds none")
            )
        yield [alert(f"Warning: {warning}") for warning in guest.warnings]
        if guest.fault:
            yield alert(f"The guest faulted at {guest.fault}")
        if guest.stopped_at:
            yield alert(f"Stopped by --max-cycles at {guest.stopped_at}")
    yield tag("div.tiles", tiles)


def _name(profile: ProfileResult, head: int) -> Content:
    function = profile.place(head).function
    return [
        tag("b", name(short_name(function or "loop"))),
        " ",
        tag("code", f"{profile.address(head):#x}"),
        chip("Thumb") if profile.is_thumb(head) else None,
    ]


def _loops(profile: ProfileResult) -> Markup:
    heads, walked = profile.findings.tables.heads, profile.findings.walked
    hottest = max(heads.values(), default=0)

    def row(head: int) -> list[Content]:
        place = profile.place(head)
        line = place.file and f"{name(PurePosixPath(place.file).name)}:{place.line}"
        count = heads[head]
        return [
            [_name(profile, head), " ", tag("span.muted", line)],
            shape(walked[head]),
            f"{count:,}",
            meter(count, hottest),
        ]

    return section("Loops", table(["Head", "Hot path", ">Back edges", ""], map(row, walked)))


def _routes(profile: ProfileResult, head: int) -> dict[Route, list[str]]:
    """Each distinct path from the head, and the methods that gave it."""
    finders = defaultdict(list)
    for method, route in profile.routes(head).items():
        finders[route].append(_METHODS.get(method, method))
    return finders


def _paths(profile: ProfileResult, elf: Path | None, program: Program | None) -> Markup:
    walked, exact = profile.findings.walked, profile.findings.exact
    routes = {head: _routes(profile, head) for head in list(walked)[:_MOST_LOOPS]}
    code = {
        route: blocks_from(program, route.blocks if program else map(profile.address, route.blocks))
        for finders in routes.values()
        for route in finders
    }
    listings = Listings(elf, program, code.values())

    def paths(head: int) -> Iterator[Content]:
        for route, methods in routes[head].items():
            title = shape(route)
            if exact:
                title += (
                    f", taken by {share(exact[head][route], exact[head].total())} of iterations"
                )
            yield tag("h3", title, map(chip, methods))
            yield listings.table(code[route])

    def heading(head: int) -> Content:
        count = len(routes[head])
        return [_name(profile, head), chip(f"{count} different paths" if count > 1 else "one path")]

    return section(
        "Hot paths by method",
        listings.advice() if elf else note("For names and source lines, give the ELF file too."),
        (fold(heading(head), paths(head), is_open=n == 0) for n, head in enumerate(routes)),
        more(len(walked) - _MOST_LOOPS),
    )


def _accuracy(profile: ProfileResult) -> Markup:
    rows = [
        (
            _METHODS[method],
            share(each.found, each.weight),
            share(each.right, each.weight),
            share(each.several_right, each.several_weight),
        )
        for method, each in profile.accuracy().items()
    ]
    headings = ["Method", ">Loop found", ">Right path", ">Among loops with several paths"]
    weights = note("As shares of the back edges of the ten hottest loops.")
    return section(
        "Against an exact profile",
        [weights, table(headings, rows)] if rows else note("The paths were too many to count."),
    )
