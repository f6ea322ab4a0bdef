"""What synthesis may know and assume. The hardware checks every assumption as it runs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from systemorph.sw.isa.ir import Instruction
from systemorph.sw.synthesis.dataflow import Site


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
class Assumptions:
    waits: frozenset[Wait] = frozenset()
    # Load only under the guest's own conditions, and assume nothing of where stores go.
    careful: bool = False
    tables: bool = True
    registers: Mapping[int, int] = field(default_factory=dict, compare=False)  # seen at the head
