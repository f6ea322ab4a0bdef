"""The 16-bit encodings, by quadrant (volume I, section 16.8). A hint does what it is encoded as."""

from systemorph.sw.isa.builder import sign_extend
from systemorph.sw.isa.ir import Access, Cond, Const, Op
from systemorph.sw.isa.patterns import Table
from systemorph.sw.isa.riscv.builder import RA, SP, ZERO, Builder, scattered
from systemorph.sw.isa.riscv.standard import BREAKPOINT

COMPRESSED = Table(index_mask=0xE003)

_FIRST = 8  # the register that a field of three bits counts from


@COMPRESSED.add("000 iiiiiiii ddd 00")
def _stack_address(b: Builder, offset: int, rd: int) -> None:
    if offset:
        b.operate_immediate(Op.ADD, _FIRST + rd, SP, scattered(offset, 5, 4, 9, 8, 7, 6, 2, 3))
    else:
        b.undefined()


@COMPRESSED.add("w 10 iii sss jj ddd 00")
def _transfer(b: Builder, store: int, high: int, rs1: int, low: int, rd: int) -> None:
    transfer = b.store if store else b.load
    transfer(Access.WORD, _FIRST + rd, _FIRST + rs1, scattered(high << 2 | low, 5, 4, 3, 2, 6))


@COMPRESSED.add("0 k 0 i ddddd jjjjj 01")
def _add_or_load_immediate(b: Builder, replaces: int, high: int, rd: int, low: int) -> None:
    b.operate_immediate(Op.ADD, rd, ZERO if replaces else rd, sign_extend(high << 5 | low, 6))


@COMPRESSED.add("k 01 iiiiiiiiiii 01")
def _jump(b: Builder, plain: int, offset: int) -> None:
    offset = scattered(offset, 11, 4, 9, 8, 10, 6, 7, 3, 2, 1, 5)
    b.jump(ZERO if plain else RA, sign_extend(offset, 12))


@COMPRESSED.add("011 i ddddd jjjjj 01")
def _upper_immediate_or_adjust_stack(b: Builder, high: int, rd: int, low: int) -> None:
    if not (value := high << 5 | low):
        b.undefined()
    elif rd == SP:
        b.operate_immediate(Op.ADD, SP, SP, sign_extend(scattered(value, 9, 4, 6, 8, 7, 5), 10))
    else:
        b.constant(rd, sign_extend(value, 6) << 12)


@COMPRESSED.add("100 0 0 k ddd iiiii 01")
def _shift_right(b: Builder, arithmetic: int, rd: int, amount: int) -> None:
    b.operate_immediate(Op.ASR if arithmetic else Op.LSR, _FIRST + rd, _FIRST + rd, amount)


@COMPRESSED.add("100 i 10 ddd jjjjj 01")
def _and_immediate(b: Builder, high: int, rd: int, low: int) -> None:
    b.operate_immediate(Op.AND, _FIRST + rd, _FIRST + rd, sign_extend(high << 5 | low, 6))


@COMPRESSED.add("100 0 11 ddd ff ttt 01")
def _operate(b: Builder, rd: int, kind: int, rs2: int) -> None:
    b.operate((Op.SUB, Op.XOR, Op.OR, Op.AND)[kind], _FIRST + rd, _FIRST + rd, _FIRST + rs2)


@COMPRESSED.add("11 k iii sss jjjjj 01")
def _branch(b: Builder, nonzero: int, high: int, rs1: int, low: int) -> None:
    offset = sign_extend(scattered(high << 5 | low, 8, 4, 3, 7, 6, 2, 1, 5), 9)
    b.branch(Cond.NE if nonzero else Cond.EQ, _FIRST + rs1, ZERO, offset)


@COMPRESSED.add("000 0 ddddd iiiii 10")
def _shift_left(b: Builder, rd: int, amount: int) -> None:
    b.operate_immediate(Op.LSL, rd, rd, amount)


@COMPRESSED.add("010 i ddddd jjjjj 10")
def _load_from_stack(b: Builder, high: int, rd: int, low: int) -> None:
    if rd:
        b.load(Access.WORD, rd, SP, scattered(high << 5 | low, 5, 4, 3, 2, 7, 6))
    else:
        b.undefined()


@COMPRESSED.add("100 k ddddd ttttt 10")
def _move_add_or_jump(b: Builder, second: int, rd: int, rs2: int) -> None:
    """C.MV or C.ADD; with no rs2, C.JR or C.JALR; with neither register, C.EBREAK."""
    if rs2:
        b.operate(Op.ADD, rd, rd if second else ZERO, rs2)
    elif rd:
        b.jump_register(RA if second else ZERO, rd, 0)
    elif second:
        b.emit(Op.SOFTWARE_INTERRUPT, Const(BREAKPOINT))
    else:
        b.undefined()


@COMPRESSED.add("110 iiiiii ttttt 10")
def _store_to_stack(b: Builder, offset: int, rs2: int) -> None:
    b.store(Access.WORD, rs2, SP, scattered(offset, 5, 4, 3, 2, 7, 6))
