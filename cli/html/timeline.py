"""A run from reset to exit: who had each cycle, and the life of each patch."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from systemorph.cli.html.chart import Scale, drawing, x_axis
from systemorph.cli.html.markup import Content, Markup, clip, tag
from systemorph.cli.html.page import key, name
from systemorph.sim.runtime.timeline import Mark
from systemorph.sw.optimiser.records import RegionRecord, Status
from systemorph.sw.toolchain.cxx_names import short_name

_WIDTH, _LEFT, _TOP, _BOTTOM, _ROW = 1100, 200, 14, 124, 20
_MOST_ROWS = 16
_MOST_MARKERS = 200


def timeline(marks: Sequence[Mark], regions: Sequence[RegionRecord]) -> Iterator[Content]:
    end = max(1, marks[-1].cycles)
    x, y = Scale(0, end, _LEFT, _WIDTH - 20), Scale(0, 1, _BOTTOM, _TOP)
    patches = [region for region in regions if region.patched_at is not None]
    longest = sorted(patches, key=lambda region: -region.cycles)[:_MOST_ROWS]
    rows = sorted(longest, key=lambda region: region.patched_at or 0)
    bottom = _BOTTOM + 8 + _ROW * len(rows)
    yield tag(
        "p",
        key("DAP", "dap"),
        key("DNA", "dna"),
        key("trap and stub", "overhead"),
        key("synthesis, or waiting for its turn", "waiting"),
        key("patch since taken out", "dna.past"),
        "▼ a patch goes live",
    )
    picture = drawing(
        "timeline",
        "The share of cycles on the DAP and on the DNA over time",
        _WIDTH,
        bottom + 42,
        x_axis(x, _TOP, bottom, "cycles of the accelerated run"),
        tag("rect.dap", x=x.start, y=_TOP, width=x.end - x.start, height=_BOTTOM - _TOP),
        _area("overhead", marks, [m.dna_cycles + m.overhead_cycles for m in marks], x, y),
        _area("dna", marks, [m.dna_cycles for m in marks], x, y),
        (tag("text.muted.end", f"{n:.0%}", x=_LEFT - 8, y=y(n) + 4) for n in (0, 0.5, 1)),
        tag("text.muted", "share of the cycles", x=0, y=y(0.5) + 4),
        (_marker(region, x) for region in patches[:_MOST_MARKERS]),
        (_life(region, x, _BOTTOM + 12 + _ROW * n) for n, region in enumerate(rows)),
    )
    yield tag("div.scroll", picture)


def _area(style: str, marks: Sequence[Mark], totals: Sequence[int], x: Scale, y: Scale) -> Markup:
    times = pairwise(mark.cycles for mark in marks)
    steps = "".join(
        f"V{y((after - before) / (end - start)):.1f}H{x(end):.1f}"
        for (start, end), (before, after) in zip(times, pairwise(totals), strict=True)
        if end > start
    )
    return tag(f"path.{style}", d=f"M{x.start} {y.start}{steps}V{y.start}Z")


def _story(region: RegionRecord) -> Markup:
    story = f"{name(short_name(region.function or 'loop'))} at {region.head:#x}: "
    if region.found_at != region.patched_at:
        story += f"synthesis from cycle {region.found_at:,}, "
    story += f"patched at {region.patched_at:,}"
    if region.ended_at is not None:
        story += f", {region.status} at {region.ended_at:,}"
    return tag("title", story)


def _marker(region: RegionRecord, x: Scale) -> Markup:
    at = f"{x(region.patched_at or 0):.1f}"
    return tag("path.marker", _story(region), d=f"M{at} {_TOP - 1}l-5-9h10z")


def _life(region: RegionRecord, x: Scale, top: float) -> Markup:
    found, patched = x(region.found_at), x(region.patched_at or 0)
    ended = x.end if region.ended_at is None else x(region.ended_at)
    style = "dna" if region.status is Status.PATCHED else "dna.past"
    return tag(
        "g",
        _story(region),
        tag("text", clip(short_name(region.function or "loop"), 18), x=0, y=top + 10),
        tag("text.muted.end", f"{region.head:#x}", x=_LEFT - 8, y=top + 10),
        tag("rect.waiting", x=found, y=top + 3, width=patched - found, height=6),
        tag(f"rect.{style}", x=patched, y=top, width=max(2, ended - patched), height=12, rx=2),
    )
