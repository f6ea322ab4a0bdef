"""Which of the array's elements a context uses, and the wires between them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from systemorph.cli.html.chart import drawing
from systemorph.cli.html.dataflow import describe
from systemorph.cli.html.markup import Content, Markup, tag
from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.rtl.dna_fabric.topology import elements
from systemorph.sw.synthesis.mapping.listing import TaskLine

_COLUMNS, _ACROSS, _DOWN, _CELL_WIDTH, _CELL_HEIGHT, _MARGIN = 4, 46, 20, 42, 16, 10
_SEGMENT_WIDTH = _COLUMNS * _ACROSS + _MARGIN
_SEGMENTS_TOP = 30
_TABLE_LEFT, _TABLE_TOP = 36, 18
_COMMIT = "commit"


class _Corner(NamedTuple):
    x: float
    y: float


def placement(tasks: Sequence[TaskLine], geometry: Geometry, interval: int | None) -> Markup:
    return _timetable(tasks, geometry, interval) if geometry.shared else _floor(tasks, geometry)


def _floor(tasks: Sequence[TaskLine], geometry: Geometry) -> Markup:
    """Load lanes are above the segments; store lanes and the commit unit are below."""
    members: dict[int | None, list[str]] = defaultdict(list)
    for element in elements(geometry):
        members[element.segment].append(element.name)
    loads, sinks = members.pop(None), _sinks(geometry)
    height = 20 + _DOWN * -(-max(map(len, members.values())) // _COLUMNS)
    bottom = _SEGMENTS_TOP + height + 12
    width = max(geometry.segments * _SEGMENT_WIDTH, len(sinks) * _ACROSS)

    corners: dict[str, _Corner] = {}
    for names, top in ((loads, 2), (sinks, bottom)):
        left = (width - len(names) * _ACROSS) / 2
        corners |= {name: _Corner(left + n * _ACROSS, top) for n, name in enumerate(names)}
    for segment, names in members.items():
        for n, name in enumerate(names):
            left = (segment or 0) * _SEGMENT_WIDTH + 5 + n % _COLUMNS * _ACROSS
            corners[name] = _Corner(left, _SEGMENTS_TOP + 18 + n // _COLUMNS * _DOWN)

    places = [corners[task.unit] for task in tasks]
    labels = {corner: _short(name) for name, corner in corners.items()}
    idle = (_cell(label, at, "") for at, label in labels.items() if at not in places)
    links = [link for link in _links(tasks, places) if corners[_COMMIT] not in link]
    return drawing(
        "placement",
        "The elements in use",
        width,
        bottom + _CELL_HEIGHT + 2,
        (_frame(segment, height) for segment in range(geometry.segments)),
        tag("g.idle", idle),
        tag("path.wire.all", d="".join(_wire(*link) for link in links)),
        _nodes(tasks, places, labels),
    )


def _timetable(tasks: Sequence[TaskLine], geometry: Geometry, interval: int | None) -> Markup:
    """A column for each unit in use, and a row for each clock of the interval that has work."""
    in_use = {task.unit for task in tasks}
    units = [element.name for element in elements(geometry)] + _sinks(geometry)
    units = [unit for unit in units if unit in in_use]
    phases = [task.clock % interval if interval else task.clock for task in tasks]
    x = {unit: _TABLE_LEFT + n * _ACROSS for n, unit in enumerate(units)}
    y = {phase: _TABLE_TOP + n * _DOWN for n, phase in enumerate(sorted(set(phases)))}
    places = [_Corner(x[task.unit], y[phase]) for task, phase in zip(tasks, phases, strict=True)]
    labels = {
        at: f"×{places.count(at)}" if task.unit == _COMMIT else task.operation.split()[0]
        for task, at in zip(tasks, places, strict=True)
    }
    return drawing(
        "placement",
        "What each element does in each clock",
        _TABLE_LEFT + len(x) * _ACROSS,
        _TABLE_TOP + len(y) * _DOWN,
        tag("text.muted", "phase" if interval else "clock", x=16, y=12),
        (tag("text.muted.unit", _short(unit), x=x[unit] + _CELL_WIDTH / 2, y=12) for unit in x),
        (tag("text.muted", str(phase), x=16, y=top + 11.5) for phase, top in y.items()),
        _nodes(tasks, places, labels),
    )


def _sinks(geometry: Geometry) -> list[str]:
    return [*(f"st{lane}" for lane in range(geometry.store_lanes)), _COMMIT]


def _short(name: str) -> str:
    return name.replace("bridge", "br")


def _links(tasks: Sequence[TaskLine], places: Sequence[_Corner]) -> list[tuple[_Corner, _Corner]]:
    placed = zip(tasks, places, strict=True)
    return sorted({(places[n], at) for task, at in placed for n in task.sources + task.carried})


def _wire(source: _Corner, target: _Corner) -> str:
    start = f"{source.x + _CELL_WIDTH / 2:.0f} {source.y + _CELL_HEIGHT / 2:.0f}"
    return f"M{start}l{target.x - source.x:.0f} {target.y - source.y:.0f}"


def _nodes(
    tasks: Sequence[TaskLine], places: Sequence[_Corner], labels: Mapping[_Corner, str]
) -> Iterator[Markup]:
    """A cell for each place with work, which shows its tasks and wires when it is pointed at."""
    work: dict[_Corner, list[TaskLine]] = defaultdict(list)
    for task, at in zip(tasks, places, strict=True):
        work[at].append(task)
    links = _links(tasks, places)
    for at, own in work.items():
        duties = [f"clock {task.clock}: {describe(task)}" for task in own]
        wires = "".join(_wire(*link) for link in links if at in link)
        title = tag("title", "\n".join([own[0].unit, *duties]))
        yield tag("g.node", title, tag("path.wire", d=wires), _cell(labels[at], at, own[0].role))


@cache
def _cell(label: str, at: _Corner, style: str) -> Content:
    return (
        tag(f"rect.{style}", x=at.x, y=at.y, width=_CELL_WIDTH, height=_CELL_HEIGHT, rx=3),
        tag("text", label, x=at.x + _CELL_WIDTH / 2, y=at.y + 11.5),
    )


def _frame(segment: int, height: int) -> Iterator[Content]:
    left, width = segment * _SEGMENT_WIDTH + 1, _SEGMENT_WIDTH - 6
    yield tag("rect.frame", x=left, y=_SEGMENTS_TOP, width=width, height=height, rx=6)
    yield tag("text.muted", f"segment {segment}", x=left + width / 2, y=_SEGMENTS_TOP + 12)
