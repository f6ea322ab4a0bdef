"""The selector's trade between size and cost."""

from collections.abc import Iterator, Mapping, Sequence

from systemorph.cli.html.chart import Scale, drawing, x_axis
from systemorph.cli.html.markup import Content, Markup, tag
from systemorph.sw.selector.result import Figures, FrontPoint

_WIDTH, _LEFT, _TOP, _BOTTOM = 620, 64, 26, 270
_LINE, _LETTER = 14, 7
_LEAST_REACH = 256  # bytes


def front(
    points: Sequence[FrontPoint], builds: Mapping[str, Figures], budget: int, unit: str = "cycles"
) -> Markup:
    """`points` are predicted and `builds` measured. The first build is the selected one."""
    costs = [point.cost for point in points] + [build.cost for build in builds.values()]
    x = _scale(_sizes_in_view(points, builds), _LEFT, _WIDTH - 16)
    y = _scale(costs, _BOTTOM, _TOP)
    # Points in one pixel are drawn once, which bounds the page however long the front is.
    pixels = {round(x(p.code_bytes)): y(p.cost) for p in sorted(points, key=_by_size)}
    steps = "".join(
        f"H{a}V{b:.0f}" if n else f"M{a} {b:.0f}" for n, (a, b) in enumerate(pixels.items())
    )
    limit = x(budget)
    return drawing(
        "front",
        f"Cost in {unit} against code size",
        _WIDTH,
        _BOTTOM + 42,
        x_axis(x, _TOP, _BOTTOM, "bytes of code"),
        (
            [
                tag("line.grid", x1=_LEFT - 4, x2=x.end, y1=at, y2=at),
                tag("text.muted.end", label, x=_LEFT - 8, y=at + 4),
            ]
            for at, label in y.ticks(6).items()
        ),
        tag("text.muted.end", unit, x=_LEFT - 8, y=12),
        [
            tag("rect.beyond", x=limit, y=_TOP, width=x.end - limit, height=_BOTTOM - _TOP),
            tag("text.muted.middle", "budget", x=min(limit, _WIDTH - 24), y=_TOP - 6),
        ]
        if limit <= x.end
        else tag("text.muted.end", f"budget, at {budget:,} →", x=x.end, y=_TOP - 6),
        tag("path.steps", d=steps),
        (tag("circle.dap", cx=a, cy=b, r=2.5) for a, b in pixels.items()),
        _builds(builds, x, y, unit),
    )


def _by_size(point: FrontPoint) -> tuple[int, int]:
    return point.code_bytes, -point.cost


def _sizes_in_view(points: Sequence[FrontPoint], builds: Mapping[str, Figures]) -> list[int]:
    """A build with a far larger C library would squeeze the whole front into one pixel."""
    selected, *others = (build.code_bytes for build in builds.values())
    near = [selected, *(point.code_bytes for point in points)]
    reach = max(near) + max(_LEAST_REACH, 3 * (max(near) - min(near)))
    return near + [size for size in others if size <= reach]


def _scale(values: Sequence[int], start: float, end: float) -> Scale:
    low, high = min(values), max(values)
    margin = max(1, 0.12 * (high - low))
    return Scale(max(0, low - margin), high + margin, start, end)


def _builds(builds: Mapping[str, Figures], x: Scale, y: Scale, unit: str) -> Iterator[Content]:
    """Labels point towards the middle, and stack where they would collide."""
    dots, taken = [], list[tuple[float, float]]()
    for number, (label, build) in enumerate(builds.items()):
        across, down = min(x(build.code_bytes), x.end), y(build.cost)
        title = tag("title", f"{label}: {build.code_bytes:,} bytes, {build.cost:,} {unit}")
        style, radius = ("overhead", 4) if number else ("dna", 6)
        dots.append(tag(f"circle.{style}", title, cx=across, cy=down, r=radius))
        if build.code_bytes > x.high:
            label += f", at {build.code_bytes:,} →"
        is_left, is_high = across < _WIDTH / 2, down < (_TOP + _BOTTOM) / 2
        left = across + 9 if is_left else across - 9 - _LETTER * len(label)
        line = down - 7
        while any(abs(left - a) < 10 * _LETTER and abs(line - b) < _LINE for a, b in taken):
            line += _LINE if is_high else -_LINE
        taken.append((left, line))
        yield tag("text", label, x=left, y=line)
    yield reversed(dots)
