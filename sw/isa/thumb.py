"""The Thumb instruction set of ARMv4T (ARM DDI 0029, chapter 5), in the order of its formats."""

from systemorph.sw.isa.builder import PC, SHIFTS, Alu, Builder, sign_extend
from systemorph.sw.isa.ir import LR, MASK, SP, Access, Cond, Const, Flags, Flow, Op, Reg
from systemorph.sw.isa.patterns import Table

THUMB = Table(index_mask=0xFC00)

_SHIFT_OPCODES = {2: Op.LSL, 3: Op.LSR, 4: Op.ASR, 7: Op.ROR}
_NEGATE, _MULTIPLY = 9, 13
_REGISTER_OFFSET_ACCESSES = (
    *(Access.WORD, Access.HALF, Access.BYTE, Access.SIGNED_BYTE),
    *(Access.WORD, Access.HALF, Access.BYTE, Access.SIGNED_HALF),
)


@THUMB.add("000 [0k] iiiii sss ddd", "000 [10] iiiii sss ddd")
def _shift_by_immediate(b: Builder, kind: int, amount: int, rs: int, rd: int) -> None:
    if amount or kind:
        b.emit(SHIFTS[kind], Reg(rd), Reg(rs), Const(amount or 32), flags=Flags.NZC)
    else:
        b.emit(Op.MOV, Reg(rd), Reg(rs), flags=Flags.NZ)


@THUMB.add("00011 i o nnn sss ddd")
def _add_subtract(b: Builder, immediate: int, subtract: int, n: int, rs: int, rd: int) -> None:
    b.alu(Alu.SUB if subtract else Alu.ADD, rd, Reg(rs), Const(n) if immediate else Reg(n), True)


@THUMB.add("001 oo ddd iiiiiiii")
def _alu_immediate(b: Builder, opcode: int, rd: int, value: int) -> None:
    b.alu((Alu.MOV, Alu.CMP, Alu.ADD, Alu.SUB)[opcode], rd, Reg(rd), Const(value), True)


@THUMB.add("010000 oooo sss ddd")
def _alu_register(b: Builder, opcode: int, rs: int, rd: int) -> None:
    if opcode in _SHIFT_OPCODES:
        b.emit(_SHIFT_OPCODES[opcode], Reg(rd), Reg(rd), Reg(rs), flags=Flags.NZC)
        b.internal_cycles = 1
    elif opcode == _NEGATE:
        b.alu(Alu.RSB, rd, Reg(rs), Const(0), True)
    elif opcode == _MULTIPLY:
        b.emit(Op.MUL, Reg(rd), Reg(rs), Reg(rd), flags=Flags.NZ)
    else:  # the rest share ARM's numbering
        b.alu(Alu(opcode), rd, Reg(rd), Reg(rs), True)


@THUMB.add("010001 [0o] h ssss ddd", "010001 [10] h ssss ddd")
def _high_register(b: Builder, opcode: int, high: int, rs: int, low: int) -> None:
    operation, rd = (Alu.ADD, Alu.CMP, Alu.MOV)[opcode], high << 3 | low
    b.alu(operation, rd, b.read(rd), b.read(rs), operation is Alu.CMP)


@THUMB.add("010001 11 0 ssss 000")
def _branch_and_exchange(b: Builder, rs: int) -> None:
    b.exchange(rs)


@THUMB.add("01001 ddd iiiiiiii")
def _load_literal(b: Builder, rd: int, words: int) -> None:
    b.pc_ahead -= b.address & 2
    b.transfer(True, Access.WORD, rd, PC, Const(4 * words))


@THUMB.add("0101 ooo mmm nnn ddd")
def _transfer_register(b: Builder, opcode: int, rm: int, rn: int, rd: int) -> None:
    b.transfer(opcode >= 3, _REGISTER_OFFSET_ACCESSES[opcode], rd, rn, Reg(rm))


@THUMB.add("[011b] l iiiii nnn ddd", "[1000] l iiiii nnn ddd")
def _transfer_immediate(b: Builder, kind: int, load: int, offset: int, rn: int, rd: int) -> None:
    access = {0b0110: Access.WORD, 0b0111: Access.BYTE, 0b1000: Access.HALF}[kind]
    b.transfer(bool(load), access, rd, rn, Const(offset * access.size))


@THUMB.add("1001 l ddd iiiiiiii")
def _transfer_stack(b: Builder, load: int, rd: int, words: int) -> None:
    b.transfer(bool(load), Access.WORD, rd, SP, Const(4 * words))


@THUMB.add("1010 s ddd iiiiiiii")
def _load_address(b: Builder, from_stack: int, rd: int, words: int) -> None:
    b.pc_ahead -= b.address & 2
    b.alu(Alu.ADD, rd, b.read(SP if from_stack else PC), Const(4 * words), False)


@THUMB.add("10110000 s iiiiiii")
def _adjust_stack(b: Builder, subtract: int, words: int) -> None:
    b.alu(Alu.SUB if subtract else Alu.ADD, SP, Reg(SP), Const(4 * words), False)


@THUMB.add("1011 l 10 r llllllll")
def _push_pop(b: Builder, load: int, link: int, registers: int) -> None:
    registers |= link << (PC if load else LR)
    b.block_transfer(bool(load), SP, registers, up=bool(load), pre_index=not load, write_back=True)


@THUMB.add("1100 l nnn rrrrrrrr")
def _block_transfer(b: Builder, load: int, rn: int, registers: int) -> None:
    b.block_transfer(bool(load), rn, registers, up=True, pre_index=False, write_back=True)


@THUMB.add("1101 [0ccc] iiiiiiii", "1101 [10cc] iiiiiiii", "1101 [110c] iiiiiiii")
def _conditional_branch(b: Builder, cond: int, offset: int) -> None:
    b.cond = Cond(cond)
    b.branch(2 * sign_extend(offset, 8))


@THUMB.add("11011111 cccccccc")
def _software_interrupt(b: Builder, comment: int) -> None:
    b.emit(Op.SOFTWARE_INTERRUPT, None, Const(comment))


@THUMB.add("11100 iiiiiiiiiii")
def _branch(b: Builder, offset: int) -> None:
    b.branch(2 * sign_extend(offset, 11))


@THUMB.add("11110 iiiiiiiiiii")
def _call_high(b: Builder, offset: int) -> None:
    b.emit(Op.MOV, Reg(LR), Const(b.pc + (sign_extend(offset, 11) << 12) & MASK))


@THUMB.add("11111 iiiiiiiiiii")
def _call_low(b: Builder, offset: int) -> None:
    target = b.compute(Op.ADD, Reg(LR), Const(2 * offset))
    b.emit(Op.MOV, Reg(LR), Const(b.address + 3 & MASK))
    b.jump(target, Flow.CALL)
