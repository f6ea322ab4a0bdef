"""Calls and returns that take ARMv4T more than one instruction to say."""

from collections.abc import Sequence

from systemorph.sw.isa.ir import LR, SP, Access, Const, Flow, Instruction, Op, Reg, Uop

_LINK = Reg(LR)
_CERTAIN = Flow.NEXT, Flow.CALL


def look_back(branch: Instruction) -> int:
    """How many of the instructions before it `flow_in_context` needs."""
    if branch.flow is Flow.CALL:
        return 0
    return 2 if branch.thumb and branch.uops[0].op is Op.EXCHANGE else 1


def flow_in_context(instruction: Instruction, before: Sequence[Instruction]) -> Flow:
    """Refine a branch's flow by the `look_back` instructions before it, the nearest first."""
    if instruction.flow in _CERTAIN or not before:
        return instruction.flow
    target = before[0].uops[0].target
    if type(target) is Reg and target.number == LR:
        link = Uop(Op.MOV, _LINK, (Const(instruction.address + instruction.size),))
        if before[0].uops == (link,):  # mov lr, pc; bx r3
            return Flow.CALL
    if instruction.thumb and instruction.uops[0].op is Op.EXCHANGE:
        source = instruction.uops[-1].sources[0]
        for earlier in before:  # pop {r1}; add sp, #8; bx r1
            if earlier.uops[-1].target != Reg(SP):
                break
            if any(
                uop.access is Access.BLOCK_WORD and uop.target == source for uop in earlier.uops
            ):
                return Flow.RETURN
    return instruction.flow
