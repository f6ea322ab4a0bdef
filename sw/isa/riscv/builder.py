"""The operations that RISC-V's two encodings share, as micro-ops.

x0 is never an operand: a read of it becomes the constant 0, and a write to it goes to a temporary.
"""

from dataclasses import dataclass

from systemorph.sw.isa.ir import (
    MASK,
    Access,
    Cond,
    Const,
    Flow,
    Instruction,
    Op,
    Operand,
    Reg,
    Temp,
    Uop,
)

ZERO, RA, SP = 0, 1, 2
_LINKS = (RA, 5)  # the registers that mark a jump as a call or a return
_SHIFTS = (Op.LSL, Op.LSR, Op.ASR)


def size_of(encoding: int) -> int:
    """In bytes, from the first of them."""
    return 4 if encoding & 3 == 3 else 2


def scattered(field: int, *positions: int) -> int:
    """An immediate. The field's bits, from the left, go to these positions."""
    return sum((field >> at & 1) << to for at, to in enumerate(reversed(positions)))


@dataclass(slots=True, unsafe_hash=True)
class RiscvInstruction(Instruction):
    @property
    def size(self) -> int:
        return size_of(self.encoding)

    @property
    def jump_bits(self) -> tuple[int, int]:
        return MASK & ~1, 0


class Builder:
    """Collects the micro-ops of one instruction."""

    def __init__(self, address: int, encoding: int) -> None:
        self.address = address
        self._encoding = encoding
        self._cond, self._flow = Cond.AL, Flow.NEXT
        self._compares: tuple[Operand, Operand] | None = None
        self._uops: list[Uop] = []

    def finish(self) -> Instruction:
        accesses = sum(uop.access is not None for uop in self._uops)
        return RiscvInstruction(
            *(self.address, self._encoding, False, self._cond, tuple(self._uops), self._flow),
            accesses=accesses,
            compares=self._compares,
        )

    def read(self, number: int) -> Operand:
        return Reg(number) if number else Const(0)

    def emit(self, op: Op, *sources: Operand, access: Access | None = None) -> None:
        self._uops.append(Uop(op, None, sources, access=access))

    def compute(self, op: Op, *sources: Operand, access: Access | None = None) -> Temp:
        result = Temp(len(self._uops))
        self._uops.append(Uop(op, result, sources, access=access))
        return result

    def write(self, rd: int, op: Op, *sources: Operand, access: Access | None = None) -> None:
        target = Reg(rd) if rd else Temp(len(self._uops))
        self._uops.append(Uop(op, target, sources, access=access))

    def undefined(self) -> None:
        self.emit(Op.UNDEFINED)

    def nothing(self) -> None:
        self.emit(Op.MOV, Const(0))

    def constant(self, rd: int, value: int) -> None:
        self.write(rd, Op.MOV, Const(value & MASK))

    def operate(self, op: Op, rd: int, rs1: int, rs2: int) -> None:
        b = self.read(rs2)
        if op in _SHIFTS:
            b = self.compute(Op.AND, b, Const(31))
        self.write(rd, op, self.read(rs1), b)

    def operate_immediate(self, op: Op, rd: int, rs1: int, value: int) -> None:
        self.write(rd, op, self.read(rs1), Const(value & MASK))

    def load(self, access: Access, rd: int, rs1: int, offset: int) -> None:
        self.write(rd, Op.LOAD, self._sum(rs1, offset), access=access)

    def store(self, access: Access, rs2: int, rs1: int, offset: int) -> None:
        self.emit(Op.STORE, self._sum(rs1, offset), self.read(rs2), access=access)

    def branch(self, cond: Cond, rs1: int, rs2: int, offset: int) -> None:
        self._cond, self._compares = cond, (self.read(rs1), self.read(rs2))
        self.jump(ZERO, offset)

    def jump(self, rd: int, offset: int) -> None:
        self._link_and_jump(rd, Const(self.address + offset & MASK), Flow.BRANCH)

    def jump_register(self, rd: int, rs1: int, offset: int) -> None:
        target = self._sum(rs1, offset)
        if target == Reg(rd):
            target = self.compute(Op.MOV, target)
        self._link_and_jump(rd, target, Flow.RETURN if rs1 in _LINKS else Flow.BRANCH)

    def return_from_trap(self) -> None:
        self.emit(Op.RETURN_FROM_EXCEPTION)
        self._flow = Flow.RETURN

    def _link_and_jump(self, rd: int, target: Operand, unless_call: Flow) -> None:
        if rd:
            self.constant(rd, self.address + size_of(self._encoding))
        self.emit(Op.JUMP, target)
        self._flow = Flow.CALL if rd in _LINKS else unless_call

    def _sum(self, rs1: int, offset: int) -> Operand:
        if not rs1:
            return Const(offset & MASK)
        return self.compute(Op.ADD, Reg(rs1), Const(offset & MASK)) if offset else Reg(rs1)
