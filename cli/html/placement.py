"""Which of the array's elements a context uses, and the wires between them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache

from systemorph.cli.html.chart import drawing
from systemorph.cli.html.dataflow import describe
from systemorph.cli.html.markup import Content, Markup, tag
from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.rtl.dna_fabric.topology import elements
from systemorph.sw.synthesis.mapping.listing import TaskLine

_COLUMNS, _ACROSS, _DOWN, _CELL_WIDTH, _CELL_HEIGHT, _MARGIN = 4, 46, 20, 42, 16, 10
_SEGMENT_WIDTH = _COLUMNS * _ACROSS + _MARGIN
_SEGMENTS_TOP = 30


def placement(tasks: Sequence[TaskLine], geometry: Geometry) -> Markup:
    """Load lanes are above the segments; store lanes and the commit unit are below."""
    members: dict[int | None, list[str]] = defaultdict(list)
    for element in elements(geometry):
        members[element.segment].append(element.name)
    loads = members.pop(None)
    height = 20 + _DOWN * -(-max(map(len, members.values())) // _COLUMNS)
    bottom = _SEGMENTS_TOP + height + 12
    width = max(geometry.segments * _SEGMENT_WIDTH, (geometry.store_lanes + 1) * _ACROSS)

    corners: dict[str, tuple[float, float]] = {}
    stores = [f"st{lane}" for lane in range(geometry.store_lanes)]
    for names, top in ((loads, 2), ([*stores, "commit"], bottom)):
        left = (width - len(names) * _ACROSS) / 2
        corners |= {name: (left + n * _ACROSS, top) for n, name in enumerate(names)}
    for segment, names in members.items():
        for n, name in enumerate(names):
            left = (segment or 0) * _SEGMENT_WIDTH + 5 + n % _COLUMNS * _ACROSS
            corners[name] = left, _SEGMENTS_TOP + 18 + n // _COLUMNS * _DOWN

    work: dict[str, list[TaskLine]] = defaultdict(list)
    for task in tasks:
        work[task.unit].append(task)
    links = sorted({(tasks[n].unit, t.unit) for t in tasks for n in t.sources + t.carried})

    def wire(source: str, target: str) -> str:
        (x1, y1), (x2, y2) = corners[source], corners[target]
        start = f"{x1 + _CELL_WIDTH / 2:.0f} {y1 + _CELL_HEIGHT / 2:.0f}"
        return f"M{start}l{x2 - x1:.0f} {y2 - y1:.0f}"

    def used(name: str) -> Markup:
        duties = [f"clock {task.clock}: {describe(task)}" for task in work[name]]
        wires = "".join(wire(*link) for link in links if name in link)
        title = tag("title", "\n".join([name, *duties]))
        cell = _cell(name, *corners[name], work[name][0].role)
        return tag("g.node", title, tag("path.wire", d=wires), cell)

    return drawing(
        "placement",
        "The elements in use",
        width,
        bottom + _CELL_HEIGHT + 2,
        (_frame(segment, height) for segment in range(geometry.segments)),
        tag("g.idle", (_cell(name, *corners[name], "") for name in corners if name not in work)),
        tag("path.wire.all", d="".join(wire(*link) for link in links if "commit" not in link)),
        [used(name) for name in corners if name in work],
    )


@cache
def _cell(name: str, x: float, y: float, style: str) -> Content:
    return (
        tag(f"rect.{style}", x=x, y=y, width=_CELL_WIDTH, height=_CELL_HEIGHT, rx=3),
        tag("text", name.replace("bridge", "br"), x=x + _CELL_WIDTH / 2, y=y + 11.5),
    )


def _frame(segment: int, height: int) -> Iterator[Content]:
    left, width = segment * _SEGMENT_WIDTH + 1, _SEGMENT_WIDTH - 6
    yield tag("rect.frame", x=left, y=_SEGMENTS_TOP, width=width, height=height, rx=6)
    yield tag("text.muted", f"segment {segment}", x=left + width / 2, y=_SEGMENTS_TOP + 12)
