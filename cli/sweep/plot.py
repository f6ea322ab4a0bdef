"""sweep.svg: a panel for each program, with a bar for each configuration, all on one scale."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import geometric_mean

from systemorph.cli.html.chart import Scale
from systemorph.cli.html.markup import Content, tag
from systemorph.cli.output import write_file
from systemorph.cli.sweep.point import PointResult, PointStatus
from systemorph.cli.sweep.results import SweepRow

_Configuration = tuple[str, ...]
_Panel = dict[_Configuration, PointResult]

_COLUMNS, _PANEL, _BAR, _ROW, _MARGIN, _TOP, _LETTER = 4, 220, 150, 18, 16, 64, 7
_LONGEST_LABEL, _LONGEST_TITLE = 44, 27
COLOURS = ("#12917a", "#4878c4", "#e0902a", "#8a63d2", "#c9577d", "#76808f")
MUTED, _BAD = "#5d6776", "#c02b2b"


def write_plot(path: Path, rows: Sequence[SweepRow], synthesis_latency: int) -> None:
    panels: dict[str, _Panel] = defaultdict(dict)
    for row in rows:
        panels[row.point.program][row.point.configuration] = row.outcome
    configurations = list(dict.fromkeys(each for panel in panels.values() for each in panel))
    titled = list(panels.items())
    if len(panels) > 1 and (means := _means(list(panels.values()))):
        titled.append(("geometric mean", means))

    geometries = list(dict.fromkeys(geometry for geometry, *_ in configurations))
    labels = [_tail(" · ".join(filter(None, each)), _LONGEST_LABEL) for each in configurations]
    left = 2 * _MARGIN + _LETTER * max(map(len, labels), default=0)
    pitch = _ROW * len(configurations) + 2 * _ROW
    fastest = max([1.0, *(row.outcome.speedup or 0 for row in rows)])

    def panel(number: int, title: str, outcomes: _Panel) -> Iterator[Content]:
        start, top = left + number % _COLUMNS * _PANEL, _TOP + number // _COLUMNS * pitch
        x = Scale(0, fastest, start, start + _BAR)
        yield tag("text", _tail(title, _LONGEST_TITLE), x=start, y=top + 8, font_weight="bold")
        for line, (each, label) in enumerate(zip(configurations, labels, strict=True), start=1):
            y = top + _ROW * line
            if number % _COLUMNS == 0:
                yield tag("text", label, x=left - 10, y=y + 10, text_anchor="end")
            if each in outcomes:
                colour = COLOURS[geometries.index(each[0]) % len(COLOURS)]
                yield _bar(outcomes[each], x, y, colour)
        ends = f"M{x(1):.1f} {top + _ROW - 3}v{_ROW * len(configurations)}"
        yield tag("path", d=ends, stroke="black", stroke_dasharray="2 2")

    width = max(640, left + _PANEL * min(len(titled), _COLUMNS))
    height = _TOP + pitch * -(-len(titled) // _COLUMNS)
    remark = "Rows are geometry · profiler · budget. The dashed line is 1×. "
    remark += f"A synthesis takes {synthesis_latency:,} cycles."
    content = (panel(number, *each) for number, each in enumerate(titled))
    title = "Whole-program speed-up over the DAP alone"
    write_file(path, picture(title, remark, width, height, content))


def picture(title: str, remark: str, width: float, height: float, content: Content) -> bytes:
    svg = tag(
        "svg",
        tag("rect", width=width, height=height, fill="white"),
        tag("text", title, x=_MARGIN, y=26, font_size=16),
        tag("text", remark, x=_MARGIN, y=44, fill=MUTED),
        content,
        xmlns="http://www.w3.org/2000/svg",
        viewBox=f"0 0 {width} {height}",
        width=width,
        height=height,
        font_family="sans-serif",
        font_size=12,
    )
    return f"{svg}\n".encode()


def _means(panels: Sequence[_Panel]) -> _Panel:
    """Only where every program was verified: means over different programs would not compare."""
    verified = [
        {each: o.speedup for each, o in panel.items() if o.is_verified and o.speedup}
        for panel in panels
    ]
    shared = (each for each in verified[0] if all(each in of for of in verified))
    means = {each: geometric_mean(of[each] for of in verified) for each in shared}
    return {each: PointResult(status=PointStatus.VERIFIED, speedup=means[each]) for each in means}


def _bar(outcome: PointResult, x: Scale, y: float, colour: str) -> Iterator[Content]:
    speedup = outcome.speedup or 0
    if outcome.is_verified:
        yield tag("rect", x=x(0), y=y, width=x(speedup) - x(0), height=_ROW - 5, fill=colour)
        yield tag("text", f"{speedup:.2f}×", x=x(max(1, speedup)) + 5, y=y + 10)
    else:
        yield tag("text", outcome.status, x=x(1) + 5, y=y + 10, fill=_BAD)


def _tail(text: str, most: int) -> str:
    """Paths differ at their ends."""
    return text if len(text) <= most else "…" + text[1 - most :]
