"""front.svg: each configuration's time against its area, with the Pareto front of the two."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

from systemorph.cli.html.chart import Scale
from systemorph.cli.html.markup import Content, tag
from systemorph.cli.output import write_file
from systemorph.cli.sweep.plot import COLOURS, MUTED, picture
from systemorph.cli.sweep.results import SweepRow

_LEFT, _RIGHT, _TOP, _BOTTOM, _ROW, _LETTER = 80, 600, 70, 400, 18, 7
_PADDING = 0.06  # of the largest value, at each end of an axis


@dataclass(frozen=True, kw_only=True)
class Candidate:
    label: str
    lut4: int
    time: float  # the geometric mean over the programs: microseconds, or else cycles

    def beats(self, other: "Candidate") -> bool:
        ours, theirs = (self.lut4, self.time), (other.lut4, other.time)
        return ours != theirs and self.lut4 <= other.lut4 and self.time <= other.time


def candidates(rows: Sequence[SweepRow], in_seconds: bool) -> list[Candidate]:
    """By area. Only where every program has a time: other means would not compare."""
    has_budgets = len({row.point.budget for row in rows} - {""}) > 1
    has_profilers = len({row.point.profiler for row in rows}) > 1
    groups: dict[tuple[str, ...], list[SweepRow]] = defaultdict(list)
    budgets = dict.fromkeys(row.point.budget for row in rows if row.point.budget) or {"": None}
    for row in rows:
        geometry, profiler, budget, *options = row.point.configuration
        for each in [budget] if budget else budgets:  # an ELF is the same under all of them
            groups[geometry, profiler * has_profilers, each * has_budgets, *options].append(row)
    found, programs = [], len({row.point.program for row in rows})
    for words, group in groups.items():
        outcomes = [row.outcome for row in group if row.outcome.is_verified]
        measured = (o.seconds and 1e6 * o.seconds if in_seconds else o.cycles for o in outcomes)
        times = [time for time in measured if time]
        if len(times) == programs and (lut4 := outcomes[0].lut4):
            label = " · ".join(filter(None, words))
            found.append(Candidate(label=label, lut4=lut4, time=geometric_mean(times)))
    return sorted(found, key=lambda each: (each.lut4, each.time))


def pareto_front(designs: Sequence[Candidate]) -> list[Candidate]:
    return [each for each in designs if not any(other.beats(each) for other in designs)]


def write_front(path: Path, designs: Sequence[Candidate], in_seconds: bool) -> None:
    front, unit = pareto_front(designs), "µs" if in_seconds else "cycles"
    x = _scale([each.lut4 for each in designs], _LEFT, _RIGHT)
    y = _scale([each.time for each in designs], _BOTTOM, _TOP)

    def axes() -> Iterator[Content]:
        for at, label in x.ticks(8).items():
            yield tag("line", x1=at, x2=at, y1=_TOP, y2=_BOTTOM, stroke="#e3e6ea")
            yield tag("text", label, x=at, y=_BOTTOM + 16, text_anchor="middle", fill=MUTED)
        for at, label in y.ticks(8).items():
            yield tag("line", x1=_LEFT, x2=_RIGHT, y1=at, y2=at, stroke="#e3e6ea")
            yield tag("text", label, x=_LEFT - 6, y=at + 4, text_anchor="end", fill=MUTED)
        yield tag("text", "LUT4s", x=(_LEFT + _RIGHT) / 2, y=_BOTTOM + 34, text_anchor="middle")
        yield tag("text", unit, x=_LEFT - 6, y=_TOP - 6, text_anchor="end")

    def mark(number: int, each: Candidate, words: str) -> Iterator[Content]:
        colour = COLOURS[0] if each in front else MUTED
        yield tag("circle", cx=x(each.lut4), cy=y(each.time), r=4, fill=colour)
        yield tag("text", str(number), x=x(each.lut4) + 6, y=y(each.time) - 5, fill=colour)
        yield tag("text", words, x=_LEFT, y=_BOTTOM + 44 + _ROW * number, fill=colour)

    key = [
        f"{number}. {each.label}: {each.lut4:,} LUT4s, {each.time:,.0f} {unit}"
        for number, each in enumerate(designs, start=1)
    ]
    line = " ".join(f"{x(each.lut4):.1f},{y(each.time):.1f}" for each in front)
    content = (
        axes(),
        tag("polyline", points=line, fill="none", stroke=COLOURS[0]),
        (mark(n, *pair) for n, pair in enumerate(zip(designs, key, strict=True), start=1)),
    )
    width = max([_RIGHT + 40, *(_LEFT + _LETTER * len(words) for words in key)])
    remark = "Geometric means over the programs. The line joins the designs that no other beats."
    height = _BOTTOM + 60 + _ROW * len(key)
    write_file(path, picture("Time against area", remark, width, height, content))


def _scale(values: Sequence[float], start: float, end: float) -> Scale:
    low, high = min(values, default=0), max(values, default=1)
    return Scale(max(0, low - _PADDING * high), high + _PADDING * high, start, end)
