from dataclasses import dataclass, field

from systemorph.sw.isa.location import Location
from systemorph.sw.optimiser.records import RegionRecord
from systemorph.sw.synthesis.graph.assumptions import Feedback
from systemorph.sw.synthesis.planning.planner import Plan


@dataclass(eq=False)
class Region:
    """A synthesised plan, from then until its patch is taken out."""

    plan: Plan
    feedback: Feedback  # that it was planned with
    registers: dict[int, int]
    record: RegionRecord
    contexts: dict[Location, int] = field(default_factory=dict)  # numbers, by head
    counters: dict[Location, list[int]] = field(default_factory=dict)  # as last read, by head
    last_entered: int = 0
