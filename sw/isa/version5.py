"""What ARMv5TE adds to both encodings (the ARM Architecture Reference Manual, ARM DDI 0100).

`UNCONDITIONAL` takes the place of the condition NV. Of Jazelle there is only `BXJ`, which is a
`BX` while Jazelle is off.
"""

from systemorph.sw.isa.builder import PC, Builder, sign_extend
from systemorph.sw.isa.ir import LR, MASK, Access, Const, Flow, Op, Operand, Reg, Temp
from systemorph.sw.isa.patterns import Table

ARM_ADDITIONS = Table(index_mask=0x0FF0_0090)
THUMB_ADDITIONS = Table(index_mask=0xFC00)
UNCONDITIONAL = Table(index_mask=0)

_HALF = Const(16)


def _call(b: Builder, target: Operand) -> None:
    b.emit(Op.MOV, Reg(LR), Const(b.address + (3 if b.thumb else 4) & MASK))
    b.jump(target, Flow.CALL, Op.EXCHANGE)


@ARM_ADDITIONS.add("00010010 1111 1111 1111 0011 mmmm")
@THUMB_ADDITIONS.add("010001 11 1 mmmm 000")
def _call_register(b: Builder, rm: int) -> None:
    _call(b, b.compute(Op.MOV, Reg(LR)) if rm == LR else b.read(rm))


@UNCONDITIONAL.add("101 h iiiiiiiiiiiiiiiiiiiiiiii")
def _call_thumb(b: Builder, half: int, offset: int) -> None:
    _call(b, Const(b.pc + 4 * sign_extend(offset, 24) + 2 * half + 1 & MASK))


@THUMB_ADDITIONS.add("11101 iiiiiiiiii 0")
def _call_arm_low(b: Builder, words: int) -> None:
    _call(b, b.compute(Op.BIC, b.compute(Op.ADD, Reg(LR), Const(4 * words)), Const(3)))


@ARM_ADDITIONS.add("00010010 1111 1111 1111 0010 mmmm")
def _branch_without_jazelle(b: Builder, rm: int) -> None:
    b.exchange(rm)


@UNCONDITIONAL.add("0101 - 101 ---- 1111 ------------", "0111 - 101 ---- 1111 ------- 0 ----")
def _preload(b: Builder) -> None:
    b.emit(Op.MOV, None, Const(0))


@ARM_ADDITIONS.add("00010110 1111 dddd 1111 0001 mmmm")
def _count_leading_zeros(b: Builder, rd: int, rm: int) -> None:
    if PC in (rd, rm):
        b.undefined()
    else:
        b.emit(Op.CLZ, Reg(rd), Reg(rm))


def _saturated(b: Builder, subtract: int, x: Operand, y: Operand) -> tuple[Temp, Temp]:
    """The saturated result and the wrapped one. Q is set if they differ."""
    saturated = b.compute(Op.SUB_SATURATED if subtract else Op.ADD_SATURATED, x, y)
    wrapped = b.compute(Op.SUB if subtract else Op.ADD, x, y)
    b.emit(Op.NOTE_SATURATION, None, saturated, wrapped)
    return saturated, wrapped


@ARM_ADDITIONS.add("00010 d s 0 nnnn dddd 0000 0101 mmmm")
def _saturating(b: Builder, double: int, subtract: int, rn: int, rd: int, rm: int) -> None:
    if PC in (rn, rd, rm):
        b.undefined()
        return
    operand = _saturated(b, False, Reg(rn), Reg(rn))[0] if double else Reg(rn)
    b.emit(Op.MOV, Reg(rd), _saturated(b, subtract, Reg(rm), operand)[0])


def _half(b: Builder, number: int, top: int) -> Temp:
    return b.compute(Op.ASR, Reg(number) if top else b.compute(Op.LSL, Reg(number), _HALF), _HALF)


@ARM_ADDITIONS.add("00010 oo 0 dddd nnnn ssss 1 y x 0 mmmm")
def _multiply_halves(
    b: Builder, opcode: int, rd: int, rn: int, rs: int, y: int, x: int, rm: int
) -> None:
    """By opcode: SMLAxy; SMLAWy, or SMULWy if x is set; SMLALxy; SMULxy."""
    accumulates = opcode in (0, 2) or (opcode == 1 and not x)
    if PC in (rd, rs, rm) or (accumulates and rn == PC):
        b.undefined()
        return
    if opcode == 1:
        op, amount = (Op.BIC, Const(0xFFFF)) if y else (Op.LSL, _HALF)
        product = b.compute(Op.SMULH, Reg(rm), b.compute(op, Reg(rs), amount))
    else:
        product = b.compute(Op.MUL, _half(b, rm, x), _half(b, rs, y))
    if opcode == 2:
        partial = b.compute(Op.ADD, b.compute(Op.ASR, product, Const(31)), Reg(rd))
        carry = b.compute(Op.CARRY, product, Reg(rn))
        b.emit(Op.ADD, Reg(rn), product, Reg(rn))
        b.emit(Op.ADD, Reg(rd), partial, carry)
    else:
        b.emit(
            Op.MOV, Reg(rd), _saturated(b, False, product, Reg(rn))[1] if accumulates else product
        )


def _transfer_pair(b: Builder, form: int, rn: int, rd: int, store: int, offset: Operand) -> None:
    """`form` is P, U, I and W."""
    pre_index, up = bool(form & 8), bool(form & 4)
    writes_back = bool(form & 1) or not pre_index
    loses_base = writes_back and (rn == PC or (not store and rn & ~1 == rd))
    if rd & 1 or rd == LR or loses_base or (form & 1 and not pre_index):
        b.undefined()
        return
    base = b.read(rn)
    moved = b.displace(base, offset, up)
    first = moved if pre_index else base
    accesses = [(Reg(rd), first), (Reg(rd + 1), b.compute(Op.ADD, first, Const(4)))]
    for register, address in accesses:
        if store:
            b.emit(Op.STORE, None, address, register, access=Access.BLOCK_WORD)
        else:
            b.emit(Op.LOAD, register, address, access=Access.BLOCK_WORD)
    if writes_back:
        b.emit(Op.MOV, Reg(rn), moved)


@ARM_ADDITIONS.add("000 [pu1w] 0 nnnn dddd hhhh 11 s 1 llll")
def _pair_immediate(
    b: Builder, form: int, rn: int, rd: int, high: int, store: int, low: int
) -> None:
    _transfer_pair(b, form, rn, rd, store, Const(high << 4 | low))


@ARM_ADDITIONS.add("000 [pu0w] 0 nnnn dddd 0000 11 s 1 mmmm")
def _pair_register(b: Builder, form: int, rn: int, rd: int, store: int, rm: int) -> None:
    _transfer_pair(b, form, rn, rd, store, b.read(rm))
