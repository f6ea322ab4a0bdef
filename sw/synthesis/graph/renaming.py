"""Where the array holds each of the guest's registers.

The array has ARM's 15. Of a guest with more, a region gets those that it uses, and any beyond 15
are spilled to words of memory. Its contexts go on in one another with everything where it is, so
each extends the renaming so far.
"""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from systemorph.rtl.dna_fabric.words import FLAGS_REGISTER, FRAME_REGISTER
from systemorph.sw.hotpath.body import Body
from systemorph.sw.isa.instruction_set import FIRST_SPILL, InstructionSet
from systemorph.sw.isa.ir import Instruction, Reg
from systemorph.sw.synthesis.errors import Limit, TooLargeError

Renaming = Mapping[int, int]
"""From the guest's number to the array's, as a `Stub` has it."""

UNCHANGED: Renaming = {number: number for number in range(FLAGS_REGISTER)}
# Any register may take the stack pointer's, since the hardware checks what is assumed of a frame.
_IN_ORDER_OF_USE = sorted(UNCHANGED, key=lambda number: number == FRAME_REGISTER)


class Spills(NamedTuple):
    """What a body does with the spilled registers, by the array's numbers."""

    loaded: set[int]  # as an iteration begins
    stored: list[set[int]]  # after each step: what it writes, unless that is sure to be overwritten


def renamed(registers: Mapping[int, int], renaming: Renaming) -> dict[int, int]:
    """The values of those of the guest's registers that are not spilled, by the array's numbers."""
    held = (each for each in registers if renaming.get(each, FIRST_SPILL) < FIRST_SPILL)
    return {renaming[each]: registers[each] for each in held}


def extend_renaming(so_far: Renaming, body: Body, isa: InstructionSet, may_spill: bool) -> Renaming:
    if (isa.flags_register, isa.stack_pointer) == (FLAGS_REGISTER, FRAME_REGISTER):
        return UNCHANGED
    instructions = [step.instruction for step in body.steps]
    # Spilling costs least for what is only read. And neighbours have different write-back ports.
    writes = Counter(number for each in instructions for number in _written(each))
    used = [number for number, _ in writes.most_common()]
    used += [number for each in instructions for number in _read(each)]
    new = [number for number in dict.fromkeys(used) if number not in so_far]
    if len(so_far) + len(new) > len(UNCHANGED) and not may_spill:
        raise TooLargeError(Limit.REGISTERS, len(so_far) + len(new), len(UNCHANGED))
    places = *_IN_ORDER_OF_USE, *range(FIRST_SPILL, FIRST_SPILL + len(isa.registers))
    free = [place for place in places if place not in so_far.values()]
    if FRAME_REGISTER in free and isa.stack_pointer in new[: free.index(FRAME_REGISTER) + 1]:
        new.remove(isa.stack_pointer)
        new.insert(0, isa.stack_pointer)
        free.insert(0, free.pop(free.index(FRAME_REGISTER)))
    return {**so_far, **dict(zip(new, free, strict=False))}


def find_spills(body: Body, renaming: Renaming) -> Spills:
    """Backwards through the body. A guest that spills has no conditional writes."""
    spilled = {number: place for number, place in renaming.items() if place >= FIRST_SPILL}
    stored: list[set[int]] = [set() for _ in body.steps]
    live: dict[object, set[int]] = {}  # before each step: what may be read before it is written
    committed: dict[object, set[int]] = {}  # and what may last to a commit
    everything = set(spilled.values())
    for index, step in reversed(list(enumerate(body.steps))) if spilled else ():
        reads = {spilled[each] for each in _read(step.instruction) if each in spilled}
        writes = {spilled[each] for each in _written(step.instruction) if each in spilled}
        lasts = {place for each in step.successors for place in committed.get(each.to, everything)}
        read_later = {place for each in step.successors for place in live.get(each.to, ())}
        stored[index] = writes & lasts
        live[index], committed[index] = read_later - writes | reads, lasts - writes
    return Spills(live.get(0, set()), stored)


def _read(instruction: Instruction) -> list[int]:
    sources = [source for uop in instruction.uops for source in uop.sources]
    return [each.number for each in (*sources, *(instruction.compares or ())) if type(each) is Reg]


def _written(instruction: Instruction) -> list[int]:
    return [uop.target.number for uop in instruction.uops if type(uop.target) is Reg]
