"""Calls and returns in a linked program that would arrive in the wrong state, run or not."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from enum import Enum
from typing import NamedTuple

import numpy as np

from systemorph.sw.toolchain.elf import Function, Program
from systemorph.sw.toolchain.jumps import Jump, Jumps, Value


class Defect(Enum):
    """Said of the culprit."""

    RETURN = "returns without BX"
    JUMP = "jumps without BX"
    UNTYPED = "lacks `.type name, %function`"


class Hazard(NamedTuple):
    """The culprit works only if its partner is in the state `thumb`, and the partner is not."""

    culprit: Function
    defect: Defect
    partner: Function
    thumb: bool
    certain: bool
    """False where a pointer is involved, which may never join the two."""


def find_hazards(program: Program) -> list[Hazard]:
    jumps = Jumps(program)
    branches, writes = list(jumps.branches()), list(jumps.writes_to_pc())
    hazards = [*_wrong_arrivals(program, jumps, branches, writes)]
    if returns := [j for j in writes if j.keeps_state and j.target is Value.RETURN_ADDRESS]:
        hazards += _wrong_returns(program, jumps, returns, [*branches, *writes, *jumps.exchanges()])
    return list(dict.fromkeys(hazards))


def _wrong_arrivals(
    program: Program, jumps: Jumps, branches: Sequence[Jump], writes: Sequence[Jump]
) -> Iterator[Hazard]:
    # ld gives a branch a veneer only if it knows its target for a function.
    for jump in branches:
        if (callee := _callee(program, jump)) and _arrives_wrongly(jumps, jump):
            yield Hazard(callee, Defect.UNTYPED, jump.function, not jump.thumb, certain=True)
    for jump in writes:
        if (callee := _callee(program, jump)) and _arrives_wrongly(jumps, jump):
            yield Hazard(jump.function, Defect.JUMP, callee, jump.thumb, certain=True)
        elif jump.target is Value.POINTER and jump.keeps_state:
            for callee in _pointed_to(program, jumps):
                if callee.thumb != jump.thumb:
                    yield Hazard(jump.function, Defect.JUMP, callee, jump.thumb, certain=False)


def _wrong_returns(
    program: Program, jumps: Jumps, returns: Sequence[Jump], others: Sequence[Jump]
) -> Iterator[Hazard]:
    """A return goes to whoever called the function, or one that ends in a jump to it."""
    arrivals: defaultdict[Function | None, list[Jump]] = defaultdict(list)
    for jump in others:
        callee = _callee(program, jump)
        if jump.target is Value.POINTER or callee not in (None, jump.function):
            arrivals[callee].append(jump)  # None stands for any pointer
    pointed_to = set(_pointed_to(program, jumps))

    for culprit, thumb in dict.fromkeys((each.function, each.thumb) for each in returns):
        reached: list[tuple[Function | None, bool]] = [(culprit, True)]
        for function, certain in reached:
            before: list[tuple[Function | None, bool]] = []
            for jump in arrivals[function]:
                if not jump.is_call:
                    before.append((jump.function, certain))
                elif jump.thumb != thumb:
                    yield Hazard(culprit, Defect.RETURN, jump.function, thumb, certain)
            if function in pointed_to:
                before.append((None, False))
            if function and (previous := jumps.runs_into(function)):
                before.append((previous, certain))
            reached += [each for each in dict.fromkeys(before) if each not in reached]


def _callee(program: Program, jump: Jump) -> Function | None:
    return program.function_at(jump.target) if isinstance(jump.target, int) else None


def _arrives_wrongly(jumps: Jumps, jump: Jump) -> bool:
    assert isinstance(jump.target, int)
    return jump.keeps_state and jumps.state_at(jump.target) == (not jump.thumb)


def _pointed_to(program: Program, jumps: Jumps) -> list[Function]:
    # A function at address 0 is a reset vector, and 0 is no pointer.
    functions = [function for function in program.functions if function.address]
    taken = np.isin([each.address | each.thumb for each in functions], jumps.pointers)
    return [function for function, found in zip(functions, taken, strict=True) if found]
