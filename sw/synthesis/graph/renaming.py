"""Which of the array's registers holds each of the guest's.

The array has ARM's 15 registers. Of a guest with more, a region gets those that it uses. Its
contexts go on in one another with the registers as they are, so each extends the renaming so far.
"""

from collections.abc import Mapping

from systemorph.rtl.dna_fabric.words import FLAGS_REGISTER, FRAME_REGISTER
from systemorph.sw.hotpath.body import Body
from systemorph.sw.isa.instruction_set import InstructionSet
from systemorph.sw.isa.ir import Reg
from systemorph.sw.synthesis.errors import Limit, TooLargeError

Renaming = Mapping[int, int]
"""From the guest's number to the array's."""

UNCHANGED: Renaming = {number: number for number in range(FLAGS_REGISTER)}
# Any register may take the stack pointer's, since the hardware checks what is assumed of a frame.
_IN_ORDER_OF_USE = sorted(UNCHANGED, key=lambda number: number == FRAME_REGISTER)


def renamed(registers: Mapping[int, int], renaming: Renaming) -> dict[int, int]:
    """The values of the guest's registers, by the array's numbers."""
    return {renaming[each]: value for each, value in registers.items() if each in renaming}


def extend_renaming(so_far: Renaming, body: Body, isa: InstructionSet) -> Renaming:
    """Raises TooLargeError if the registers run out."""
    if (isa.flags_register, isa.stack_pointer) == (FLAGS_REGISTER, FRAME_REGISTER):
        return UNCHANGED
    instructions = [step.instruction for step in body.steps]
    uops = [uop for instruction in instructions for uop in instruction.uops]
    # Those written come first, since neighbouring registers have different write-back ports.
    operands = [uop.target for uop in uops] + [each for uop in uops for each in uop.sources]
    operands += [each for instruction in instructions for each in instruction.compares or ()]
    used = dict.fromkeys([*so_far, *(each.number for each in operands if isinstance(each, Reg))])
    if len(used) > len(UNCHANGED):
        raise TooLargeError(Limit.REGISTERS, len(used), len(UNCHANGED))
    renaming = dict(so_far)
    if isa.stack_pointer in used and FRAME_REGISTER not in so_far.values():
        renaming.setdefault(isa.stack_pointer, FRAME_REGISTER)
    free = [number for number in _IN_ORDER_OF_USE if number not in renaming.values()]
    return renaming | dict(zip([each for each in used if each not in renaming], free, strict=False))
