"""Instructions as text, for people."""

from functools import cache

import capstone

from systemorph.sw.isa.ir import Const, Instruction, Op
from systemorph.sw.isa.riscv.builder import RiscvInstruction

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
        is_riscv = isinstance(instruction, RiscvInstruction)
        listing = _disassembler(is_riscv, instruction.thumb).disasm_lite(code, instruction.address)
        for _, _, mnemonic, operands in listing:
            jump = instruction.uops[-1]
            if is_riscv and jump.op is Op.JUMP and isinstance(target := jump.sources[0], Const):
                operands = ", ".join([*operands.split(", ")[:-1], hex(target.value)])  # no offset
            return f"{mnemonic} {operands}".strip()
    return f".inst {instruction.encoding:#0{2 + 2 * instruction.size}x}"


@cache
def _disassembler(is_riscv: bool, thumb: bool) -> capstone.Cs:
    if is_riscv:
        mode = capstone.CS_MODE_RISCV32 | capstone.CS_MODE_RISCVC
        return capstone.Cs(capstone.CS_ARCH_RISCV, mode)
    mode = capstone.CS_MODE_THUMB if thumb else capstone.CS_MODE_ARM
    return capstone.Cs(capstone.CS_ARCH_ARM, mode)
