"""The model is only a guide: link what it proposes, and correct it until the real thing fits."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from systemorph.sw.selector.building.builder import Build, Builder
from systemorph.sw.selector.cost_model import CostModel
from systemorph.sw.selector.search.problem import Choices
from systemorph.sw.toolchain.gcc import BuildError

REPAIR_STEPS = (1, 1, 2, 4, 8, 16, 32, 64)
"""A limit moves by so many times the excess. Growth outruns an error that changes with every
build, but may leave bytes unspent. Each step costs a search and a link."""
_LEAST_GAIN = 1e-4  # of the cycles; less compiles files again for the last few bytes


@dataclass(frozen=True, eq=False)
class Proposal:
    """Linked builds within the budget, which have yet to be run."""

    found: Sequence[Build]
    greedy: Build | None
    bound: int | None
    """No build within the budget takes fewer cycles, if the model is right."""
    front: Sequence[tuple[int, int]] = ()
    by_file: Build | None = None


def link_choice(builder: Builder, model: CostModel, choice: Choices) -> Build | None:
    """None if GCC refuses this mix, as it may once inlining has moved assembly to another mode."""
    try:
        return builder.build(model.modes(choice, builder.free), model.library)
    except BuildError:
        return None


def link_within_budget(
    builder: Builder, model: CostModel, budget: int, choose: Callable[[int], Choices]
) -> Build | None:
    """Asks `choose` again, with its limit moved by the model's error, while a build is too big.

    A first build that is smaller than predicted gets one more try, if the spare bytes would pay.
    """
    limit, fitting, to_beat = budget, None, 0.0
    for attempt, step in enumerate(REPAIR_STEPS):
        choice = choose(limit)
        predicted, cycles = model.problem.cost(choice)
        if fitting and cycles > to_beat:
            break
        build = link_choice(builder, model, choice)
        if build is None:
            break
        if build.code_bytes <= budget:
            fitting, to_beat = build, cycles * (1 - _LEAST_GAIN)
            if attempt or build.code_bytes >= predicted:
                break
            limit += predicted - build.code_bytes
        elif fitting or predicted > limit:
            break
        else:
            limit = predicted - (build.code_bytes - budget) * step
    return fitting
