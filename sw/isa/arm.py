"""The ARM instruction set of ARMv4T (ARM DDI 0029, chapter 4). Patterns leave out the condition."""

from systemorph.sw.isa.builder import ALU_OPCODES, PC, SHIFTS, Alu, Builder, sign_extend
from systemorph.sw.isa.ir import LR, MASK, Access, Const, Flags, Flow, Op, Operand, Reg
from systemorph.sw.isa.patterns import Table

ARM = Table(index_mask=0x0F90_0090)

# Opcode and S bit. The tests without S are left for the status transfers and BX.
_ALU_FORMS = ("[0ooos]", "[11oos]", "[10oo1]")
_ACCESSES = (Access.WORD, Access.HALF, Access.SIGNED_BYTE, Access.SIGNED_HALF)


def _rotated(value: int, rotation: int) -> int:
    return (value >> 2 * rotation | value << 32 - 2 * rotation) & MASK


def _immediate_shift(kind: int, amount: int, value: Operand) -> tuple[Op, tuple[Operand, ...]]:
    """An amount of 0 stands for 32, or for RRX."""
    if SHIFTS[kind] is Op.ROR and not amount:
        return Op.RRX, (value,)
    return SHIFTS[kind], (value, Const(amount or 32))


def _shifter_sets_carry(form: int, rd: int) -> bool:
    opcode = ALU_OPCODES[form >> 1]
    return bool(form & 1) and not opcode.is_arithmetic and (rd != PC or opcode.is_test)


def _alu_shifted(
    b: Builder, form: int, rn: int, rd: int, op: Op, sources: tuple[Operand, ...]
) -> None:
    opcode, set_flags = ALU_OPCODES[form >> 1], bool(form & 1)
    if opcode is Alu.MOV and rd != PC:
        b.emit(op, Reg(rd), *sources, flags=Flags.NZC if set_flags else Flags.NONE)
    else:
        flags = Flags.C if _shifter_sets_carry(form, rd) else Flags.NONE
        b.alu(opcode, rd, b.read(rn), b.compute(op, *sources, flags=flags), set_flags)


@ARM.add(*(f"001 {form} nnnn dddd rrrr iiiiiiii" for form in _ALU_FORMS))
def _alu_immediate(b: Builder, form: int, rn: int, rd: int, rotation: int, byte: int) -> None:
    value = _rotated(byte, rotation)
    if rotation and _shifter_sets_carry(form, rd):
        b.emit(Op.SET_CARRY, None, Const(value >> 31), flags=Flags.C)
    b.alu(ALU_OPCODES[form >> 1], rd, b.read(rn), Const(value), bool(form & 1))


@ARM.add(*(f"000 {form} nnnn dddd iiiii kk 0 mmmm" for form in _ALU_FORMS))
def _alu_shift_by_immediate(
    b: Builder, form: int, rn: int, rd: int, amount: int, kind: int, rm: int
) -> None:
    if amount or kind:
        _alu_shifted(b, form, rn, rd, *_immediate_shift(kind, amount, b.read(rm)))
    else:
        b.alu(ALU_OPCODES[form >> 1], rd, b.read(rn), b.read(rm), bool(form & 1))


@ARM.add(*(f"000 {form} nnnn dddd ssss 0 kk 1 mmmm" for form in _ALU_FORMS))
def _alu_shift_by_register(
    b: Builder, form: int, rn: int, rd: int, rs: int, kind: int, rm: int
) -> None:
    amount = b.read(rs)
    b.pc_ahead += 4  # the other operands are read a cycle later
    b.internal_cycles = 1
    _alu_shifted(b, form, rn, rd, SHIFTS[kind], (b.read(rm), amount))


@ARM.add("000000 a s dddd nnnn ssss 1001 mmmm")
def _multiply(b: Builder, accumulate: int, s: int, rd: int, rn: int, rs: int, rm: int) -> None:
    flags = Flags.NZ if s else Flags.NONE
    if PC in (rd, rs, rm) or (accumulate and rn == PC):
        b.undefined()
    elif accumulate:
        b.emit(Op.ADD, Reg(rd), b.compute(Op.MUL, Reg(rm), Reg(rs)), Reg(rn), flags=flags)
        b.internal_cycles = 1
    else:
        b.emit(Op.MUL, Reg(rd), Reg(rm), Reg(rs), flags=flags)


@ARM.add("00001 u a s hhhh llll ssss 1001 mmmm")
def _multiply_long(
    b: Builder, signed: int, accumulate: int, s: int, rd_high: int, rd_low: int, rs: int, rm: int
) -> None:
    if PC in (rd_high, rd_low, rs, rm):
        b.undefined()
        return
    high, low, factors = Reg(rd_high), Reg(rd_low), (Reg(rm), Reg(rs))
    high_op = Op.SMULH if signed else Op.UMULH
    b.internal_cycles = 1 + accumulate
    if accumulate:
        product_low = b.compute(Op.MUL, *factors)
        partial = b.compute(Op.ADD, b.compute(high_op, *factors), high)
        carry = b.compute(Op.CARRY, product_low, low)
        b.emit(Op.ADD, low, product_low, low)
        b.emit(Op.ADD, high, partial, carry)
    elif low in factors:
        product_high = b.compute(high_op, *factors)
        b.emit(Op.MUL, low, *factors)
        b.emit(Op.MOV, high, product_high)
    else:
        b.emit(Op.MUL, low, *factors)
        b.emit(high_op, high, *factors)
    if s:
        b.emit(Op.TEST64, None, low, high, flags=Flags.NZ)


def _single_transfer(b: Builder, form: int, rn: int, rd: int, offset: Operand, kind: int) -> None:
    """`form` is P, U, B, W and L; `kind` is the S and H bits of a halfword transfer, else 0."""
    access = Access.BYTE if form & 4 and not kind else _ACCESSES[kind]
    b.transfer(
        bool(form & 1),
        access,
        rd,
        rn,
        offset,
        up=bool(form & 8),
        pre_index=bool(form & 16),
        write_back=bool(form & 2),
    )


@ARM.add("010 pubwl nnnn dddd iiiiiiiiiiii")
def _transfer_immediate(b: Builder, form: int, rn: int, rd: int, offset: int) -> None:
    _single_transfer(b, form, rn, rd, Const(offset), 0)


@ARM.add("011 pubwl nnnn dddd iiiii kk 0 mmmm")
def _transfer_register(
    b: Builder, form: int, rn: int, rd: int, amount: int, kind: int, rm: int
) -> None:
    offset = b.read(rm)
    if amount or kind:
        op, sources = _immediate_shift(kind, amount, offset)
        offset = b.compute(op, *sources)
    _single_transfer(b, form, rn, rd, offset, 0)


@ARM.add("000 [pu1wl] nnnn dddd hhhh 1 [01] 1 llll", "000 [pu1w1] nnnn dddd hhhh 1 [1h] 1 llll")
def _halfword_immediate(
    b: Builder, form: int, rn: int, rd: int, high: int, kind: int, low: int
) -> None:
    _single_transfer(b, form, rn, rd, Const(high << 4 | low), kind)


@ARM.add("000 [pu0wl] nnnn dddd 0000 1 [01] 1 mmmm", "000 [pu0w1] nnnn dddd 0000 1 [1h] 1 mmmm")
def _halfword_register(b: Builder, form: int, rn: int, rd: int, kind: int, rm: int) -> None:
    _single_transfer(b, form, rn, rd, b.read(rm), kind)


@ARM.add("100 p u s w l nnnn rrrrrrrrrrrrrrrr")
def _block_transfer(
    b: Builder, p: int, u: int, s: int, w: int, load: int, rn: int, registers: int
) -> None:
    b.block_transfer(
        bool(load),
        rn,
        registers,
        up=bool(u),
        pre_index=bool(p),
        write_back=bool(w),
        privileged=bool(s),
    )


@ARM.add("101 l iiiiiiiiiiiiiiiiiiiiiiii")
def _branch(b: Builder, link: int, offset: int) -> None:
    if link:
        b.emit(Op.MOV, Reg(LR), Const(b.address + 4 & MASK))
    b.branch(4 * sign_extend(offset, 24), Flow.CALL if link else Flow.BRANCH)


@ARM.add("00010010 1111 1111 1111 0001 mmmm")
def _branch_and_exchange(b: Builder, rm: int) -> None:
    b.exchange(rm)


@ARM.add("00010 b 00 nnnn dddd 0000 1001 mmmm")
def _swap(b: Builder, byte: int, rn: int, rd: int, rm: int) -> None:
    if PC in (rn, rd, rm):
        b.undefined()
        return
    access = Access.BYTE if byte else Access.WORD
    old = b.compute(Op.LOAD, Reg(rn), access=access)
    b.emit(Op.STORE, None, Reg(rn), Reg(rm), access=access)
    b.emit(Op.MOV, Reg(rd), old)
    b.internal_cycles = 1


@ARM.add("00010 s 00 1111 dddd 000000000000")
def _read_status(b: Builder, saved: int, rd: int) -> None:
    if rd == PC:
        b.undefined()
    else:
        b.emit(Op.READ_STATUS, Reg(rd), Const(saved))


def _write_status(b: Builder, saved: int, fields: int, value: Operand) -> None:
    mask = sum(0xFF << 8 * byte for byte in range(4) if fields >> byte & 1)
    b.emit(Op.WRITE_STATUS, None, Const(saved), value, Const(mask))


@ARM.add("00010 s 10 ffff 1111 00000000 mmmm")
def _write_status_register(b: Builder, saved: int, fields: int, rm: int) -> None:
    _write_status(b, saved, fields, b.read(rm))


@ARM.add("00110 s 10 ffff 1111 rrrr iiiiiiii")
def _write_status_immediate(b: Builder, saved: int, fields: int, rotation: int, byte: int) -> None:
    _write_status(b, saved, fields, Const(_rotated(byte, rotation)))


@ARM.add("1111 cccccccccccccccccccccccc")
def _software_interrupt(b: Builder, comment: int) -> None:
    b.emit(Op.SOFTWARE_INTERRUPT, None, Const(comment))


@ARM.add("1110 ooo l nnnn dddd pppp --- 1 mmmm")
def _coprocessor_transfer(
    b: Builder, opcode: int, load: int, crn: int, rd: int, coprocessor: int, crm: int
) -> None:
    op = Op.FROM_COPROCESSOR if load else Op.TO_COPROCESSOR
    b.emit(op, None, *map(Const, (coprocessor, opcode, crn, crm, rd)))


@ARM.add("1110 oooo nnnn dddd pppp --- 0 mmmm")
def _coprocessor_operation(
    b: Builder, opcode: int, crn: int, crd: int, coprocessor: int, crm: int
) -> None:
    b.emit(Op.COPROCESSOR_OPERATION, None, *map(Const, (coprocessor, opcode, crn, crm, crd)))
