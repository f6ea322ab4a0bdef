"""Knowing from the object code a loop that only waits, such as `while (!ready);` or `for (;;);`.

It stores nothing, and no round leaves the next a register. So each round does as the last did,
until an interrupt or a device changes what it reads. A state machine's dispatch looks alike, since
it would go round for ever in a state that it does not know. But that tests only registers, in turn.
"""

from collections.abc import Callable

from systemorph.sw.isa.ir import MASK, Cond, Const, Flow, Instruction, Op, Reg, Uop
from systemorph.sw.isa.location import Location

_LONGEST_LOOP = 16  # instructions; more finds longer ones, and makes each branch slower to read
_FLAGS = Reg(-1)

Fetch = Callable[[Location], Instruction | None]


def closes_wait_loop(jump: Instruction, fetch: Fetch) -> bool:
    target = _target(jump, {})
    if target is None or target > jump.location or jump.flow is Flow.CALL:
        return False
    instructions = _round(target, jump, fetch)
    if not instructions or _dispatches(instructions):
        return False
    inherited: set[object] = set()
    written: set[object] = set()
    for instruction in instructions:
        is_conditional = instruction.cond is not Cond.AL
        inherited |= {_FLAGS} - written if is_conditional else set()
        for uop in instruction.uops:
            if uop.op is Op.STORE:
                return False
            if not _copies_to_itself(uop):
                inherited |= set(uop.sources) - written
                written |= {uop.target, _FLAGS if uop.flags else None}
    return not any(isinstance(each, Reg) for each in inherited & written)


def _dispatches(instructions: list[Instruction]) -> bool:
    tests = sum(each.flow is not Flow.NEXT and each.cond is not Cond.AL for each in instructions)
    return tests > 1 and not any(each.accesses for each in instructions)


def _round(at: Location, last: Instruction, fetch: Fetch) -> list[Instruction]:
    """Through jumps and calls, and past conditional ones. Empty if that does not lead to `last`."""
    found: list[Instruction] = []
    known: dict[object, int] = {}
    while len(found) < _LONGEST_LOOP and (instruction := fetch(at)):
        found.append(instruction)
        if instruction.location == last.location:
            return found
        target = _target(instruction, known) if instruction.cond is Cond.AL else None
        if instruction.flow is Flow.NEXT or instruction.cond is not Cond.AL:
            at = instruction.following
        elif target is None:
            break
        else:
            at = target
    return []


def _target(instruction: Instruction, known: dict[object, int]) -> Location | None:
    """Where it jumps, if constants tell. `known` follows them, and so each return address."""
    mask, bits = instruction.jump_bits
    for uop in instruction.uops:
        values = [it.value if isinstance(it, Const) else known.get(it) for it in uop.sources]
        known.pop(uop.target, None)
        if None not in values:
            total = sum(filter(None, values)) & MASK
            if uop.op in (Op.MOV, Op.ADD):
                known[uop.target] = total
            elif uop.op in (Op.JUMP, Op.EXCHANGE):
                return Location(total & mask | bits if uop.op is Op.JUMP else total)
    return None


def _copies_to_itself(uop: Uop) -> bool:
    return uop.op is Op.MOV and uop.sources == (uop.target,) and not uop.flags
