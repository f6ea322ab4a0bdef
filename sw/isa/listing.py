"""Instructions as text, for people."""

from functools import cache

from capstone import CS_ARCH_ARM, CS_MODE_ARM, CS_MODE_THUMB, Cs

from systemorph.sw.isa.ir import Instruction, Op

_CALL_HALVES = {
    0b11110: "bl (first half)",
    0b11111: "bl (second half)",
    0b11101: "blx (second half)",
}


def disassemble(instruction: Instruction) -> str:
    """The assembly text, or the raw encoding if it is undefined."""
    if instruction.uops[0].op is not Op.UNDEFINED:
        if instruction.thumb and instruction.encoding >> 11 in _CALL_HALVES:
            return _CALL_HALVES[instruction.encoding >> 11]
        code = instruction.encoding.to_bytes(instruction.size, "little")
        listing = _disassembler(instruction.thumb).disasm_lite(code, instruction.address)
        for _, _, mnemonic, operands in listing:
            return f"{mnemonic} {operands}".strip()
    return f".inst {instruction.encoding:#0{2 + 2 * instruction.size}x}"


@cache
def _disassembler(thumb: bool) -> Cs:
    return Cs(CS_ARCH_ARM, CS_MODE_THUMB if thumb else CS_MODE_ARM)
