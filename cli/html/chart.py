"""Scales and axes for the drawings."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from systemorph.cli.html.markup import Content, Markup, tag


@dataclass(frozen=True)
class Scale:
    """From values between `low` and `high` to pixels between `start` and `end`."""

    low: float
    high: float
    start: float
    end: float

    def __call__(self, value: float) -> float:
        return self.start + (value - self.low) / (self.high - self.low) * (self.end - self.start)

    def ticks(self, most: int) -> dict[float, str]:
        """Round whole values: their pixels, and their labels."""
        least = max(1, (self.high - self.low) / most)
        power = 10 ** math.floor(math.log10(least))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
        values = range(math.ceil(self.low / step) * step, math.floor(self.high) + 1, step)
        unit, prefix = next(
            (unit, prefix)
            for unit, prefix in ((10**9, "G"), (10**6, "M"), (10**3, "k"), (1, ""))
            if self.high >= 2 * unit <= 200 * step or unit == 1
        )
        return {self(value): f"{value / unit:,.12g}{prefix}" if value else "0" for value in values}


def drawing(kind: str, title: str, width: float, height: float, *content: Content) -> Markup:
    box = f"0 0 {width:.0f} {height:.0f}"
    return tag(f"svg.{kind}", content, viewBox=box, width=width, role="img", aria_label=title)


def x_axis(scale: Scale, top: float, bottom: float, title: str) -> Iterator[Content]:
    for x, label in scale.ticks(10).items():
        yield tag("line.grid", x1=x, x2=x, y1=top, y2=bottom + 4)
        yield tag("text.muted.middle", label, x=x, y=bottom + 17)
    yield tag("text.muted.middle", title, x=(scale.start + scale.end) / 2, y=bottom + 35)
