"""Whether an instruction in a simulator's log is a branch, a call or a return.

RISC-V is read from its encoding, with the link registers x1 and x5 as the RVFI adapter has them.
ARM is read from its disassembly, which serves every 32-bit architecture, Thumb-2 included.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from systemorph.sw.hotpath.tables import Kind

_LINKS = (1, 5)
# Where each bit of an offset lies in the encoding, from the offset's bit 1 up to its sign.
_B_OFFSET = (*range(8, 12), *range(25, 31), 7, 31)
_J_OFFSET = (*range(21, 31), 20, *range(12, 20), 31)
_CB_OFFSET = (3, 4, 10, 11, 2, 5, 6, 12)
_CJ_OFFSET = (3, 4, 5, 11, 2, 7, 6, 9, 10, 8, 12)

_CONDITION = r"(eq|ne|cs|hs|cc|lo|mi|pl|vs|vc|hi|ls|ge|lt|gt|le)?(\.[wn])?"
_CALL = re.compile(rf"blx?{_CONDITION} .*")
_RETURN = re.compile(
    rf"bx{_CONDITION} lr|(pop|ldm)\S* .*\bpc}}.*|mov\S* pc, lr|ldr\S* pc, \[sp\b.*|subs\S* pc, .*"
)
_BRANCH = re.compile(rf"(bx?{_CONDITION}|cbn?z|tb[bh]) .*|(?!str|cmp|cmn|tst|teq)\S+ pc, .*")
_DIRECT = re.compile(r"(?:b\S* |cbn?z \w+, )#?(0x[0-9a-f]+|\d+)")


class Ending(NamedTuple):
    """The last instruction of a block. With no `kind` it is no jump."""

    source: int
    following: int
    kind: Kind | None
    target: int | None = None
    """If the instruction holds it."""
    is_ambiguous: bool = False
    """Whether its encoding is no jump on some cores, so that it counts only when taken."""


def riscv_ending(address: int, word: int) -> Ending:
    following = address + (4 if word & 3 == 3 else 2)
    rd, rs1 = word >> 7 & 31, word >> 15 & 31

    def jump(kind: Kind, places: Sequence[int] = (), ambiguous: bool = False) -> Ending:
        bits = [word >> place & 1 for place in places]
        offset = sum(bit << n for n, bit in enumerate(bits, 1)) - (sum(bits[-1:]) << len(bits) + 1)
        target = address + offset & 0xFFFF_FFFF if places else None
        return Ending(address, following, kind, target, ambiguous)

    match word & 0x7F if word & 3 == 3 else word & 0xE003:
        case 0x63:
            return jump(Kind.BRANCH, _B_OFFSET)
        case 0x6F:
            return jump(Kind.CALL if rd in _LINKS else Kind.BRANCH, _J_OFFSET)
        case 0x67:
            plain = Kind.RETURN if rs1 in _LINKS else Kind.BRANCH
            return jump(Kind.CALL if rd in _LINKS else plain)
        case 0xC001 | 0xE001:
            return jump(Kind.BRANCH, _CB_OFFSET)
        case 0xA001:
            return jump(Kind.BRANCH, _CJ_OFFSET)
        case 0x2001:  # C.JAL, or on RV64 C.ADDIW
            return jump(Kind.CALL, _CJ_OFFSET, ambiguous=True)
        case 0x8002 if rd and not word & 0x7C:
            plain = Kind.RETURN if rd in _LINKS else Kind.BRANCH
            return jump(Kind.CALL if word & 0x1000 else plain)
        case 0xA002 if word & 0x1D00 == 0x1C00:  # CM.POPRET and CM.POPRETZ, or C.FSDSP
            return jump(Kind.RETURN, ambiguous=True)
        case 0xA002 if not word & 0x1C00:  # CM.JT and CM.JALT, or C.FSDSP
            return jump(Kind.CALL if word & 0x380 else Kind.BRANCH, ambiguous=True)
    return Ending(address, following, None)


def arm_ending(source: int, size: int, texts: Sequence[str]) -> Ending:
    """`texts` end with the instruction's own, after any that ran just before it."""
    before, text = ["", "", *texts[:-1]], texts[-1] if texts else ""
    kind = None
    if _CALL.fullmatch(text):
        kind = Kind.CALL
    elif _RETURN.fullmatch(text):
        kind = Kind.RETURN
    elif _BRANCH.fullmatch(text):
        # ARMv4T calls a pointer in two instructions, and Thumb returns in two or three.
        popped = before[-2] if before[-1].startswith("add sp, ") else before[-1]
        returns = text.startswith("bx ") and re.fullmatch(rf"pop {{.*\b{text[3:]}\b.*}}", popped)
        kind = Kind.RETURN if returns and size == 2 else Kind.BRANCH
    if kind is not None and re.fullmatch(rf"mov{_CONDITION} lr, pc", before[-1]):
        kind = Kind.CALL
    direct = _DIRECT.fullmatch(text) if kind is not None else None
    following = source + size
    if kind is Kind.CALL and source & 1:
        source = following - 2  # to the DAP, each half of Thumb's BL is an instruction
    return Ending(source, following, kind, int(direct[1], 0) if direct else None)
