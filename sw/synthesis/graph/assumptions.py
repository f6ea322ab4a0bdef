"""What synthesis may know and assume. The hardware checks every assumption as it runs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from systemorph.sw.isa.instruction_set import InstructionSet, Read
from systemorph.sw.isa.ir import Instruction
from systemorph.sw.isa.location import Location
from systemorph.sw.synthesis.graph.dataflow import Site
from systemorph.sw.synthesis.graph.renaming import Renaming, renamed


class Wait(NamedTuple):
    """A load that was seen to read what a store wrote so many trips of the loop before."""

    load: Site
    store: Site
    trips: int


@dataclass(frozen=True)
class GuestView:
    """The guest's present state."""

    read: Read
    cycles: Callable[[Instruction], int]
    isa: InstructionSet
    renaming: Renaming = field(default_factory=dict)  # of the region's contexts so far
    spill_area: int | None = None  # its address


@dataclass(frozen=True)
class Feedback:
    """What the fabric's counters have taught so far. The sets hold the heads of bodies."""

    waits: frozenset[Wait] = frozenset()
    # Load only under the guest's own conditions, and assume nothing of where stores go.
    careful: frozenset[Location] = frozenset()
    in_order: frozenset[Location] = frozenset()  # no load passes a store of its own iteration
    no_tables: frozenset[Location] = frozenset()

    def about(self, head: Location, registers: Mapping[int, int]) -> "Assumptions":
        careful, in_order = head in self.careful, head in self.in_order
        return Assumptions(self.waits, careful, in_order, head not in self.no_tables, registers)


class Assumptions(NamedTuple):
    """The feedback on one body, and the registers last seen at its head, if any."""

    waits: frozenset[Wait]
    careful: bool
    in_order: bool
    tables: bool
    registers: Mapping[int, int]

    def renamed(self, renaming: Renaming) -> "Assumptions":
        return self._replace(registers=renamed(self.registers, renaming))
