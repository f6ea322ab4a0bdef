"""What synthesis may know and assume. The hardware checks every assumption as it runs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from systemorph.sw.isa.ir import Instruction
from systemorph.sw.synthesis.graph.dataflow import Site


class Wait(NamedTuple):
    """A load that was seen to read what a store wrote `distance` iterations before."""

    load: Site
    store: Site
    distance: int


@dataclass(frozen=True)
class Guest:
    """The guest's present state."""

    read: Callable[[int, int], bytes | None]  # (address, size); None unless it is plain memory
    cycles: Callable[[Instruction], int]


@dataclass(frozen=True)
class Lessons:
    """What the fabric's counters have taught so far. The sets hold the heads of bodies."""

    waits: frozenset[Wait] = frozenset()
    # Load only under the guest's own conditions, and assume nothing of where stores go.
    careful: frozenset[int] = frozenset()
    in_order: frozenset[int] = frozenset()  # no load passes a store of its own iteration
    no_tables: frozenset[int] = frozenset()

    def about(self, head: int, registers: Mapping[int, int]) -> "Assumptions":
        return Assumptions(
            waits=self.waits,
            careful=head in self.careful,
            in_order=head in self.in_order,
            tables=head not in self.no_tables,
            registers=registers,
        )


@dataclass(frozen=True, kw_only=True)
class Assumptions:
    """The lessons for one body, and the registers last seen at its head, if any."""

    waits: frozenset[Wait] = frozenset()
    careful: bool = False
    in_order: bool = False
    tables: bool = True
    registers: Mapping[int, int] = field(default_factory=dict)
