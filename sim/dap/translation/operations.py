"""Conditions, and the micro-ops that compute. `semantics.py` is their reference."""

from collections.abc import Callable

from systemorph.sim.dap.semantics import C, N, V, Z
from systemorph.sim.dap.translation import wasm
from systemorph.sim.dap.translation.frame import (
    CARRY,
    NEGATIVE,
    NONZERO,
    OVERFLOW,
    REGISTERS,
    RESULT,
    SATURATED,
    SCRATCH,
    TEMPS,
)
from systemorph.sim.dap.translation.wasm import (
    ADD,
    AND,
    EQZ,
    EXTEND_S,
    EXTEND_U,
    OR,
    SELECT,
    SUB,
    WRAP,
    XOR,
    Local,
    const,
    const_64,
)
from systemorph.sw.isa.ir import Cond, Const, Instruction, Op, Operand, Reg, Temp, Uop

_ZERO, _ONE, _TOP, _ALL = const(0), const(1), const(31), const(-1)
_HIGH_WORD = const_64(32) + wasm.SHR_U_64 + WRAP
_LESS = NEGATIVE.get + OVERFLOW.get + XOR
_NOT_ZERO = NONZERO.get + _ZERO + wasm.NE

_CONDITIONS = (
    *(NONZERO.get + EQZ, NONZERO.get),
    *(CARRY.get, CARRY.get + EQZ),
    *(NEGATIVE.get + _TOP + wasm.SHR_U, NEGATIVE.get + _ZERO + wasm.GE_S),
    *(OVERFLOW.get + _TOP + wasm.SHR_U, OVERFLOW.get + _ZERO + wasm.GE_S),
    *(CARRY.get + _NOT_ZERO + AND, CARRY.get + _NOT_ZERO + AND + EQZ),
    *(_LESS + _ZERO + wasm.GE_S, _LESS + _TOP + wasm.SHR_U),
    _LESS + _ZERO + wasm.GE_S + _NOT_ZERO + AND,
    _LESS + _TOP + wasm.SHR_U + NONZERO.get + EQZ + OR,
)
_COMPARISONS = {Cond.EQ: wasm.EQ, Cond.NE: wasm.NE, Cond.LT: wasm.LT_S, Cond.GE: wasm.GE_S}
_COMPARISONS |= {Cond.CC: wasm.LT_U, Cond.CS: wasm.GE_U}
FLAGS_TESTED = (Z, Z, C, C, N, N, V, V, C | Z, C | Z, N | V, N | V, N | V | Z, N | V | Z, 0)

_SHIFTS = {Op.LSL: wasm.SHL, Op.LSR: wasm.SHR_U, Op.ASR: wasm.SHR_S, Op.ROR: wasm.ROTR}
READS_CARRY = {Op.ADC, Op.SBC, Op.RRX}
_NOTE_SATURATION = Op.NOTE_SATURATION  # quicker than an enum's look-up


def _low_byte(amount: bytes) -> bytes:
    return amount + const(0xFF) + AND


def _at_most(amount: bytes, most: int) -> bytes:
    return (
        _low_byte(amount)
        + SCRATCH.tee
        + const(most)
        + SCRATCH.get
        + const(most)
        + wasm.LT_U
        + SELECT
    )


def _shifted_out(kind: bytes) -> Callable[[bytes, bytes], bytes]:
    return lambda a, b: a + b + kind + _ZERO + b + const(0xE0) + AND + EQZ + SELECT


def _saturated(op: Op, a: bytes, b: bytes) -> bytes:
    bound = a + _TOP + wasm.SHR_S + const(0x7FFF_FFFF) + XOR
    wrapped = _RESULTS[op](a, b) + RESULT.tee
    return bound + wrapped + _overflow(op, a, b) + _TOP + wasm.SHR_U + SELECT


def _unless_zero(divisor: bytes, result: bytes, otherwise: bytes) -> bytes:
    return divisor + wasm.IF_VALUE + result + wasm.ELSE + otherwise + wasm.END


_RESULTS: dict[Op, Callable[[bytes, bytes], bytes]] = {
    Op.MOV: lambda a, b: a,
    Op.ADD: lambda a, b: a + b + ADD,
    Op.SUB: lambda a, b: a + b + SUB,
    Op.ADC: lambda a, b: a + b + ADD + CARRY.get + ADD,
    Op.SBC: lambda a, b: a + b + _ALL + XOR + ADD + CARRY.get + ADD,
    Op.AND: lambda a, b: a + b + AND,
    Op.OR: lambda a, b: a + b + OR,
    Op.XOR: lambda a, b: a + b + XOR,
    Op.BIC: lambda a, b: a + b + _ALL + XOR + AND,
    Op.LSL: _shifted_out(wasm.SHL),
    Op.LSR: _shifted_out(wasm.SHR_U),
    Op.ASR: lambda a, b: a + _at_most(b, 31) + wasm.SHR_S,
    Op.ROR: lambda a, b: a + b + wasm.ROTR,
    Op.RRX: lambda a, b: CARRY.get + _TOP + wasm.SHL + a + _ONE + wasm.SHR_U + OR,
    Op.MUL: lambda a, b: a + b + wasm.MUL,
    Op.UMULH: lambda a, b: a + EXTEND_U + b + EXTEND_U + wasm.MUL_64 + _HIGH_WORD,
    Op.SMULH: lambda a, b: a + EXTEND_S + b + EXTEND_S + wasm.MUL_64 + _HIGH_WORD,
    Op.CARRY: lambda a, b: a + b + ADD + a + wasm.LT_U,
    Op.SET_CARRY: lambda a, b: a,
    Op.TEST64: lambda a, b: b + a + _ZERO + wasm.NE + OR,
    Op.LESS: lambda a, b: a + b + wasm.LT_S,
    Op.LESS_UNSIGNED: lambda a, b: a + b + wasm.LT_U,
    Op.CLZ: lambda a, b: a + wasm.CLZ,
    Op.ADD_SATURATED: lambda a, b: _saturated(Op.ADD, a, b),
    Op.SUB_SATURATED: lambda a, b: _saturated(Op.SUB, a, b),
    # In 32 bits, the least number over -1 would trap.
    Op.DIVIDE: lambda a, b: _unless_zero(
        b, a + EXTEND_S + b + EXTEND_S + wasm.DIV_S_64 + WRAP, _ALL
    ),
    Op.DIVIDE_UNSIGNED: lambda a, b: _unless_zero(b, a + b + wasm.DIV_U, _ALL),
    Op.REMAINDER: lambda a, b: _unless_zero(b, a + b + wasm.REM_S, a),
    Op.REMAINDER_UNSIGNED: lambda a, b: _unless_zero(b, a + b + wasm.REM_U, a),
}


def _shift_carry(last_out: Callable[[bytes, bytes], bytes]) -> Callable[[bytes, bytes], bytes]:
    return lambda a, b: last_out(a, b) + _ONE + AND + CARRY.get + _low_byte(b) + SELECT


def _right_carry(extend: bytes) -> Callable[[bytes, bytes], bytes]:
    """Shifting twice the value leaves the last bit out in bit 0."""
    doubled = extend + const_64(1) + wasm.SHL_64
    return _shift_carry(
        lambda a, b: a + doubled + _at_most(b, 33) + EXTEND_U + wasm.SHR_S_64 + WRAP
    )


# These may read the result, but come before it reaches its target.
_CARRIES: dict[Op, Callable[[bytes, bytes], bytes]] = {
    Op.ADD: lambda a, b: RESULT.get + a + wasm.LT_U,
    Op.SUB: lambda a, b: a + b + wasm.GE_U,
    Op.ADC: lambda a, b: (
        RESULT.get + a + wasm.LE_U + RESULT.get + a + wasm.LT_U + CARRY.get + SELECT
    ),
    Op.SBC: lambda a, b: a + b + wasm.GE_U + a + b + wasm.GT_U + CARRY.get + SELECT,
    Op.LSL: _shift_carry(
        lambda a, b: a + EXTEND_U + _at_most(b, 33) + EXTEND_U + wasm.SHL_64 + _HIGH_WORD
    ),
    Op.LSR: _right_carry(EXTEND_U),
    Op.ASR: _right_carry(EXTEND_S),
    Op.ROR: _shift_carry(lambda a, b: RESULT.get + _TOP + wasm.SHR_U),
    Op.RRX: lambda a, b: a + _ONE + AND,
    Op.SET_CARRY: lambda a, b: a,
}


def _overflow(op: Op, a: bytes, b: bytes) -> bytes:
    other = a if op is Op.SUB or op is Op.SBC else RESULT.get
    return a + RESULT.get + XOR + b + other + XOR + AND


def read(operand: Operand) -> bytes:
    if type(operand) is Const:
        return const(operand.value)
    return (REGISTERS if type(operand) is Reg else TEMPS)[operand.number].get


def condition(instruction: Instruction) -> bytes:
    """A value that is not zero if it holds."""
    if compares := instruction.compares:
        return read(compares[0]) + read(compares[1]) + _COMPARISONS[instruction.cond]
    return _CONDITIONS[instruction.cond]


def variable(target: Reg | Temp) -> Local:
    return (REGISTERS if type(target) is Reg else TEMPS)[target.number]


def compute(uop: Uop, wanted: int) -> bytes:
    """Of the flags that the micro-op sets, only those `wanted` are written."""
    op, target, sources = uop.op, uop.target, uop.sources
    last = sources[-1]
    a, b = read(sources[0]), read(last)
    if op is _NOTE_SATURATION:
        return SATURATED.get + a + b + wasm.NE + OR + SATURATED.set
    amount = last.value if op in _SHIFTS and type(last) is Const and last.value < 32 else 0
    code = a + b + _SHIFTS[op] if amount else _RESULTS[op](a, b)
    if not wanted:
        return code + variable(target).set if target else b""
    if wanted & N:
        code += NEGATIVE.tee
    if wanted & Z:
        code += NONZERO.tee
    code += RESULT.set
    if wanted & C and amount:
        code += a + const(32 - amount if op is Op.LSL else amount - 1) + wasm.SHR_U + _ONE + AND
        code += CARRY.set
    elif wanted & C:
        code += _CARRIES[op](a, b) + CARRY.set
    if wanted & V:
        code += _overflow(op, a, b) + OVERFLOW.set
    return code + RESULT.get + variable(target).set if target else code


def flags_read(uop: Uop) -> int:
    """A shift that may be by zero passes C on."""
    if uop.op in READS_CARRY:
        return C
    if uop.op in _SHIFTS and uop.flags._value_ & C:
        return 0 if type(amount := uop.sources[1]) is Const and 0 < amount.value < 32 else C
    return 0
