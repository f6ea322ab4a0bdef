"""What a selection gives back."""

from dataclasses import dataclass

from systemorph.sw.selector.plan import Plan
from systemorph.sw.toolchain.gcc import Mode


@dataclass(frozen=True, slots=True)
class Figures:
    """Of one linked build. If a run was cut short, `cycles` is an estimate for the same work."""

    code_bytes: int
    cycles: int


@dataclass(frozen=True, kw_only=True, slots=True)
class ChosenFunction:
    """A function of the user's C files, as the linked program has it, with its clones."""

    file: str
    name: str
    mode: Mode
    code_bytes: int
    cycles: int
    pinned: str | None


@dataclass(frozen=True, kw_only=True)
class Selection:
    program: bytes
    """The linked ELF file."""
    plan: Plan
    functions: tuple[ChosenFunction, ...]
    """The busiest first."""
    fixed_files: tuple[str, ...]
    """Inputs that are not C, and were linked as they are."""

    budget_bytes: int
    smallest_bytes: int
    selected: Figures
    greedy: Figures
    all_arm: Figures
    all_thumb: Figures
    cycles_measured: bool

    predicted_cycles: int
    """The cost model's figure for the selected build."""
    optimality_gap: float
    """The share of `predicted_cycles` that HiGHS could not prove to be needed."""
    front: tuple[Figures, ...]
    """The trade between size and time that the search ended with, as the model predicts it."""
    warnings: tuple[str, ...]
