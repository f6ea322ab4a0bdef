from dataclasses import dataclass, field

from systemorph.sw.isa.location import Location
from systemorph.sw.optimiser.records import RegionRecord
from systemorph.sw.synthesis.graph.assumptions import Feedback
from systemorph.sw.synthesis.planning.planner import Plan


@dataclass(eq=False, kw_only=True)
class Resident:
    """What the accounts know of a region, whether it was synthesised here or came in an image."""

    record: RegionRecord
    counters: dict[int, list[int]] = field(default_factory=dict)  # as last read, by context
    last_entered: int = 0
    stub_cycles: int = 0  # with its traps, in all


@dataclass(eq=False, kw_only=True)
class Region(Resident):
    """A synthesised plan, from then until its patch is taken out."""

    plan: Plan
    feedback: Feedback  # that it was planned with
    registers: dict[int, int]
    memory: dict[int, bytes] = field(default_factory=dict)  # what it relies on, by address
    heads: list[Location] = field(default_factory=list)  # that it was patched in at
    words: list[list[int]] = field(default_factory=list)  # of each context
    contexts: dict[Location, int] = field(default_factory=dict)  # numbers, by head
    savings: int | None = None  # of their counters, as last read
