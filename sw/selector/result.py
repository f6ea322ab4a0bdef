"""What a selection gives back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from systemorph.sw.selector.plan import Plan
from systemorph.sw.toolchain.gcc import Mode


@dataclass(frozen=True, slots=True)
class Figures:
    """Of one linked build. If a run was cut short, `cycles` is an estimate for the same work."""

    code_bytes: int
    cycles: int
    energy_pj: int | None = None
    """An estimate, made only if it is the objective."""

    @property
    def cost(self) -> int:
        return self.cycles if self.energy_pj is None else self.energy_pj


class FrontPoint(NamedTuple):
    code_bytes: int
    cost: int


@dataclass(frozen=True, kw_only=True, slots=True)
class ChosenFunction:
    """A function of the user's sources, as the linked program has it, with its clones."""

    file: str
    name: str
    mode: Mode
    region: str | None
    code_bytes: int
    cycles: int
    pinned: str | None
    energy_pj: int | None = None


@dataclass(frozen=True, slots=True)
class RegionUse:
    budget_bytes: int
    code_bytes: int
    stack_bytes: int
    """The depth measured, if the stack is in this region."""


@dataclass(frozen=True, kw_only=True)
class Selection:
    program: bytes
    """The linked ELF file."""
    plan: Plan
    link_files: Mapping[str, str] = field(default_factory=dict)
    """By name, the linker script and start-up code that we wrote for a board."""
    functions: tuple[ChosenFunction, ...]
    """The busiest first."""
    fixed_files: tuple[str, ...]
    """Inputs that are neither C nor C++, and were linked as they are."""

    budget_bytes: int
    smallest_bytes: int
    selected: Figures
    greedy: Figures | None
    """`sim` does without it."""
    by_file: Figures | None
    """With budgets for regions: the best build that decides each file as a whole."""
    as_given: Figures | None
    """With the user's own build: that, with no plan but the pins."""
    all_arm: Figures
    all_thumb: Figures
    cycles_measured: bool
    runs_end_at: tuple[str, ...]
    """For firmware that never exits, the places that we chose."""
    regions: Mapping[str, RegionUse]

    predicted_cost: int
    """The cost model's figure for the selected build: cycles, or picojoules."""
    optimality_gap: float
    """The share of `predicted_cost` that HiGHS could not prove to be needed."""
    front: tuple[FrontPoint, ...]
    """The trade between size and cost that the search ended with, as the model predicts it."""
    warnings: tuple[str, ...]

    @property
    def minimises_energy(self) -> bool:
        return self.selected.energy_pj is not None
