"""The 32-bit encodings, in the order of the manual's listing (volume I, chapter 24)."""

from systemorph.sw.isa.builder import sign_extend
from systemorph.sw.isa.ir import MASK, Access, Cond, Const, Op, Operand
from systemorph.sw.isa.patterns import Table
from systemorph.sw.isa.riscv.builder import Builder, scattered

STANDARD = Table(index_mask=0x707F)

ENVIRONMENT_CALL, BREAKPOINT = range(2)
"""The operand of a `SOFTWARE_INTERRUPT`."""

# Each by funct3.
_CONDITIONS = {0: Cond.EQ, 1: Cond.NE, 4: Cond.LT, 5: Cond.GE, 6: Cond.CC, 7: Cond.CS}
_LOADS = {0: Access.SIGNED_BYTE, 1: Access.SIGNED_HALF, 2: Access.WORD}
_LOADS |= {4: Access.BYTE, 5: Access.HALF}
_STORES = (Access.BYTE, Access.HALF, Access.WORD)
_OPERATIONS = (Op.ADD, Op.LSL, Op.LESS, Op.LESS_UNSIGNED, Op.XOR, Op.LSR, Op.OR, Op.AND)
_ALTERNATIVES = {0: Op.SUB, 5: Op.ASR}
_MULTIPLIES = {0: Op.MUL, 1: Op.SMULH, 3: Op.UMULH}
_MULTIPLIES |= {4: Op.DIVIDE, 5: Op.DIVIDE_UNSIGNED, 6: Op.REMAINDER, 7: Op.REMAINDER_UNSIGNED}
_CSR_WRITE, _CSR_SET = 1, 2

_ATOMIC_OPERATIONS = (Op.ADD, Op.XOR, Op.OR, Op.AND)


@STANDARD.add("iiiiiiiiiiiiiiiiiiii ddddd 0 k 10111")
def _upper_immediate(b: Builder, value: int, rd: int, is_absolute: int) -> None:
    b.constant(rd, (value << 12) + (0 if is_absolute else b.address))


@STANDARD.add("iiiiiiiiiiiiiiiiiiii ddddd 1101111")
def _jump(b: Builder, offset: int, rd: int) -> None:
    b.jump(rd, sign_extend(scattered(offset, 20, *range(10, 0, -1), 11, *range(19, 11, -1)), 21))


@STANDARD.add("iiiiiiiiiiii sssss 000 ddddd 1100111")
def _jump_register(b: Builder, offset: int, rs1: int, rd: int) -> None:
    b.jump_register(rd, rs1, sign_extend(offset, 12))


@STANDARD.add("iiiiiii ttttt sssss [00f] jjjjj 1100011", "iiiiiii ttttt sssss [1ff] jjjjj 1100011")
def _branch(b: Builder, high: int, rs2: int, rs1: int, kind: int, low: int) -> None:
    offset = scattered(high << 5 | low, 12, *range(10, 0, -1), 11)
    b.branch(_CONDITIONS[kind], rs1, rs2, sign_extend(offset, 13))


@STANDARD.add("iiiiiiiiiiii sssss [f0f] ddddd 0000011", "iiiiiiiiiiii sssss [010] ddddd 0000011")
def _load(b: Builder, offset: int, rs1: int, kind: int, rd: int) -> None:
    b.load(_LOADS[kind], rd, rs1, sign_extend(offset, 12))


@STANDARD.add("iiiiiii ttttt sssss [00f] jjjjj 0100011", "iiiiiii ttttt sssss [010] jjjjj 0100011")
def _store(b: Builder, high: int, rs2: int, rs1: int, kind: int, low: int) -> None:
    b.store(_STORES[kind], rs2, rs1, sign_extend(high << 5 | low, 12))


@STANDARD.add("iiiiiiiiiiii sssss [ff0] ddddd 0010011", "iiiiiiiiiiii sssss [f11] ddddd 0010011")
def _operate_immediate(b: Builder, value: int, rs1: int, kind: int, rd: int) -> None:
    b.operate_immediate(_OPERATIONS[kind], rd, rs1, sign_extend(value, 12))


@STANDARD.add(
    "[0000000] iiiii sssss [f01] ddddd 0010011", "[0100000] iiiii sssss [101] ddddd 0010011"
)
def _shift_immediate(b: Builder, other: int, amount: int, rs1: int, kind: int, rd: int) -> None:
    b.operate_immediate((_ALTERNATIVES if other else _OPERATIONS)[kind], rd, rs1, amount)


@STANDARD.add(
    "[0000000] ttttt sssss fff ddddd 0110011",
    "[0100000] ttttt sssss [000] ddddd 0110011",
    "[0100000] ttttt sssss [101] ddddd 0110011",
)
def _operate(b: Builder, other: int, rs2: int, rs1: int, kind: int, rd: int) -> None:
    b.operate((_ALTERNATIVES if other else _OPERATIONS)[kind], rd, rs1, rs2)


@STANDARD.add("------------ ----- 00- ----- 0001111", "0001000 00101 00000 000 00000 1110011")
def _fence_or_wait(b: Builder) -> None:
    """Memory is always in order, fetch sees every store, and `WFI` may end at any time."""
    b.nothing()


@STANDARD.add("00000000000 k 00000 000 00000 1110011")
def _call_environment(b: Builder, kind: int) -> None:
    b.emit(Op.SOFTWARE_INTERRUPT, Const(kind))


@STANDARD.add("0011000 00010 00000 000 00000 1110011")
def _return_from_trap(b: Builder) -> None:
    b.return_from_trap()


@STANDARD.add("cccccccccccc sssss i [01] ddddd 1110011", "cccccccccccc sssss i [1f] ddddd 1110011")
def _access_csr(b: Builder, csr: int, rs1: int, immediate: int, kind: int, rd: int) -> None:
    operand = Const(rs1) if immediate else b.read(rs1)
    before = b.compute(Op.READ_STATUS, Const(csr))
    if kind == _CSR_WRITE:
        b.emit(Op.WRITE_STATUS, Const(csr), operand, Const(MASK))
    elif rs1:
        b.emit(Op.WRITE_STATUS, Const(csr), Const(MASK if kind == _CSR_SET else 0), operand)
    b.write(rd, Op.MOV, before)


@STANDARD.add("0000001 ttttt sssss fff ddddd 0110011")
def _multiply_divide(b: Builder, rs2: int, rs1: int, kind: int, rd: int) -> None:
    if kind in _MULTIPLIES:
        b.operate(_MULTIPLIES[kind], rd, rs1, rs2)
    else:  # MULHSU: read as unsigned, a negative x is too large by 2³²
        x, y = b.read(rs1), b.read(rs2)
        excess = b.compute(Op.AND, b.compute(Op.ASR, x, Const(31)), y)
        b.write(rd, Op.SUB, b.compute(Op.UMULH, x, y), excess)


@STANDARD.add("00010 -- 00000 sssss 010 ddddd 0101111")
def _load_reserved(b: Builder, rs1: int, rd: int) -> None:
    b.emit(Op.RESERVE, b.read(rs1))
    b.load(Access.WORD, rd, rs1, 0)


@STANDARD.add("00011 -- ttttt sssss 010 ddddd 0101111")
def _store_conditional(b: Builder, rs2: int, rs1: int, rd: int) -> None:
    b.write(rd, Op.STORE_CONDITIONAL, b.read(rs1), b.read(rs2))


@STANDARD.add(
    "[fff00] -- ttttt sssss 010 ddddd 0101111", "[00001] -- ttttt sssss 010 ddddd 0101111"
)
def _atomic(b: Builder, function: int, rs2: int, rs1: int, rd: int) -> None:
    address, operand = b.read(rs1), b.read(rs2)
    b.emit(Op.BEGIN_ATOMIC, address)
    old = b.compute(Op.LOAD, address, access=Access.WORD)
    new = operand if function & 1 else _combined(b, function >> 2, old, operand)
    b.emit(Op.STORE, address, new, access=Access.WORD)
    b.write(rd, Op.MOV, old)


def _combined(b: Builder, kind: int, old: Operand, operand: Operand) -> Operand:
    """After the four operations come the minimum and the maximum, signed and then unsigned."""
    if kind < len(_ATOMIC_OPERATIONS):
        return b.compute(_ATOMIC_OPERATIONS[kind], old, operand)
    pair = (operand, old) if kind & 1 else (old, operand)
    keeps_old = b.compute(Op.LESS_UNSIGNED if kind & 2 else Op.LESS, *pair)
    change = b.compute(Op.MUL, b.compute(Op.SUB, old, operand), keeps_old)
    return b.compute(Op.ADD, operand, change)
