"""A context's data-flow graph, with a row for each clock in which something starts."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from systemorph.cli.html.chart import drawing
from systemorph.cli.html.layers import arrange
from systemorph.cli.html.markup import Content, Markup, tag
from systemorph.sw.synthesis.mapping.listing import TaskLine
from systemorph.sw.synthesis.mapping.netlist import Role

_CARRIERS = (Role.DELAY, Role.BRIDGE)  # they compute nothing, and are drawn as part of a wire
_LEFT, _TOP, _ROW, _HEIGHT, _GAP, _WIRE, _LETTER = 40, 24, 48, 28, 10, 7, 6.1

_Point = tuple[int, int]  # a task, and a row: its own, or one that its value passes through


def describe(task: TaskLine) -> str:
    prefix = {Role.WRITE: "write ", Role.WRITE_ENABLE: "enable "}.get(task.role, "")
    return " ".join([prefix + task.operation, *task.fixed])


def dataflow(tasks: Sequence[TaskLine]) -> Markup:
    nodes = {n: task for n, task in enumerate(tasks) if _is_drawn(task)}
    clocks = sorted({task.clock for task in nodes.values()})
    own = {n: (n, clocks.index(task.clock)) for n, task in nodes.items()}
    wires = sorted({(own[a], own[n], late) for n in nodes for a, late in _inputs(tasks, n)})
    routes = [
        [*((source[0], row) for row in range(source[1], target[1])), target]
        for source, target, late in wires
        if not late and source[1] < target[1]
    ]
    edges = sorted({edge for route in routes for edge in pairwise(route)})
    boxes = {
        own[n]: _LETTER * max(len(describe(task)), len(task.unit)) + 12 for n, task in nodes.items()
    }
    widths = {point: float(_WIRE) for edge in edges for point in edge}
    widths |= {point: width + _GAP for point, width in boxes.items()}
    rows = [[point for point in widths if point[1] == row] for row in range(len(clocks))]
    x = {point: _LEFT + middle for point, middle in arrange(rows, edges, widths).items()}
    width = max((x[point] + widths[point] / 2 for point in x), default=_LEFT) + 24

    def curve(upper: _Point, lower: _Point) -> str:
        start, end = _top(upper[1]) + _HEIGHT, _top(lower[1])
        bend = (start + end) / 2
        path = f"M{x[upper]:.0f} {start}C{x[upper]:.0f} {bend} {x[lower]:.0f} {bend} "
        return path + f"{x[lower]:.0f} {end}" + ("" if lower in boxes else f"v{_HEIGHT}")

    def loop_back(source: _Point, target: _Point) -> str:
        """Out at the bottom, along the gap on the source's right, and in at the top."""
        side, end = x[source] + widths[source] / 2, x[target] + 8
        below, above = _top(source[1]) + _HEIGHT + 5, _top(target[1]) - 6
        return f"M{side - 14:.0f} {below - 5}v5H{side:.0f}V{above}H{end:.0f}v6"

    def box(n: int, task: TaskLine) -> Iterator[Content]:
        middle, top, wide = x[own[n]], _top(own[n][1]), boxes[own[n]]
        yield tag(f"rect.{task.role}", x=middle - wide / 2, y=top, width=wide, height=_HEIGHT, rx=5)
        yield tag("text", describe(task), x=middle, y=top + 12)
        yield tag("text.muted", task.unit, x=middle, y=top + 23)

    irregular = [(a, b, late) for a, b, late in wires if late or a[1] >= b[1]]
    return drawing(
        "dataflow",
        "The data-flow graph",
        width,
        _top(len(clocks)) - 12,
        tag("text.muted", "clock", x=16, y=12),
        (tag("text.muted", str(clock), x=16, y=_top(n) + 17) for n, clock in enumerate(clocks)),
        tag("path.wire", d="".join(curve(*edge) for edge in edges)),
        (tag("path.wire" + ".carried" * late, d=loop_back(a, b)) for a, b, late in irregular),
        (tag("g.node", box(n, task)) for n, task in nodes.items()),
    )


def _is_drawn(task: TaskLine) -> bool:
    if task.role is Role.WRITE_ENABLE:  # most writes have no condition
        return bool(task.sources or task.carried or task.fixed)
    return task.role not in _CARRIERS


def _top(row: int) -> int:
    return _TOP + _ROW * row


def _inputs(tasks: Sequence[TaskLine], line: int, late: bool = False) -> Iterator[tuple[int, bool]]:
    """The tasks that compute a line's inputs, and whether they do so an iteration earlier."""
    for sources, carried in ((tasks[line].sources, late), (tasks[line].carried, True)):
        for source in sources:
            if tasks[source].role in _CARRIERS:
                yield from _inputs(tasks, source, carried)
            else:
                yield source, carried
