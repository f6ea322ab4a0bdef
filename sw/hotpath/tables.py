"""The profiler's two tables as plain values (Yoshida, figures 6 and 7).

Addresses are as the tap saw them: `Location`s on the DAP, and any numbers in a foreign trace.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from systemorph.rtl.profiler.events import Kind

__all__ = ["BranchTables", "Edge", "Kind", "backward_branches"]


@dataclass(frozen=True, slots=True)
class Edge:
    """One row of the extended branch table: a straight run of code and where it went next."""

    block_start: int  # BSA
    source: int  # BIA
    target: int  # BTA; the next address for a branch that was not taken
    kind: Kind
    count: int

    @property
    def backward(self) -> bool:
        return self.kind == Kind.BRANCH and self.target <= self.source


@dataclass(frozen=True, slots=True)
class BranchTables:
    edges: tuple[Edge, ...]
    heads: Mapping[int, int]  # loop head -> count of the backward branches to it


def backward_branches(events: NDArray[np.void]) -> NDArray[np.intp]:
    """The positions of the back edges among events with a `source`, a `target` and a `kind`."""
    return np.flatnonzero((events["kind"] == Kind.BRANCH) & (events["target"] <= events["source"]))
