"""What conditions and data micro-ops compute, on unsigned 32-bit values."""

from collections.abc import Callable

from systemorph.sw.isa.ir import MASK, Cond, Instruction, Op, signed

N, Z, C, V = 8, 4, 2, 1


def _holds(cond: Cond, flags: int) -> bool:
    n, z, c, v = (bool(flags & bit) for bit in (N, Z, C, V))
    return (z, c, n, v, c and not z, n == v, n == v and not z, True)[cond >> 1] != bool(cond & 1)


TRUTH_TABLES = tuple(sum(_holds(cond, flags) << flags for flags in range(16)) for cond in Cond)
"""For each condition, bit f is set if it holds under the flags f."""


def rotate_right(value: int, amount: int) -> int:
    amount &= 31
    return (value >> amount | value << 32 - amount) & MASK


def jump_target(jump: Instruction, operand: int) -> int:
    """The location that a `JUMP` or an `EXCHANGE` leads to."""
    if jump.uops[-1].op is Op.EXCHANGE:
        return operand if operand & 1 else operand & ~3
    mask, bits = jump.jump_bits
    return operand & mask | bits


def flags_of_difference(a: int, b: int) -> int:
    return (a - b & MASK) >> 31 << 3 | Z * (a == b) | _sum_flags(a, b ^ MASK, 1)


def _quotient(a: int, b: int) -> int:
    """Towards zero."""
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def _saturate(value: int) -> int:
    return min(max(value, -1 << 31), MASK >> 1) & MASK


RESULTS: dict[Op, Callable[[int, int, int], int]] = {
    Op.MOV: lambda a, b, carry: a,
    Op.ADD: lambda a, b, carry: a + b & MASK,
    Op.SUB: lambda a, b, carry: a - b & MASK,
    Op.ADC: lambda a, b, carry: a + b + carry & MASK,
    Op.SBC: lambda a, b, carry: a - b - 1 + carry & MASK,
    Op.AND: lambda a, b, carry: a & b,
    Op.OR: lambda a, b, carry: a | b,
    Op.XOR: lambda a, b, carry: a ^ b,
    Op.BIC: lambda a, b, carry: a & ~b,
    Op.LSL: lambda a, b, carry: a << (b & 255) & MASK,
    Op.LSR: lambda a, b, carry: a >> (b & 255),
    Op.ASR: lambda a, b, carry: signed(a) >> (b & 255) & MASK,
    Op.ROR: lambda a, b, carry: rotate_right(a, b),
    Op.RRX: lambda a, b, carry: carry << 31 | a >> 1,
    Op.MUL: lambda a, b, carry: a * b & MASK,
    Op.UMULH: lambda a, b, carry: a * b >> 32,
    Op.SMULH: lambda a, b, carry: signed(a) * signed(b) >> 32 & MASK,
    Op.CARRY: lambda a, b, carry: a + b >> 32,
    Op.SET_CARRY: lambda a, b, carry: a,
    Op.TEST64: lambda a, b, carry: b | (a != 0),
    Op.LESS: lambda a, b, carry: int(signed(a) < signed(b)),
    Op.LESS_UNSIGNED: lambda a, b, carry: int(a < b),
    Op.CLZ: lambda a, b, carry: 32 - a.bit_length(),
    Op.ADD_SATURATED: lambda a, b, carry: _saturate(signed(a) + signed(b)),
    Op.SUB_SATURATED: lambda a, b, carry: _saturate(signed(a) - signed(b)),
    Op.DIVIDE: lambda a, b, carry: _quotient(signed(a), signed(b)) & MASK if b else MASK,
    Op.DIVIDE_UNSIGNED: lambda a, b, carry: a // b if b else MASK,
    Op.REMAINDER: lambda a, b, carry: a - b * _quotient(signed(a), signed(b)) & MASK if b else a,
    Op.REMAINDER_UNSIGNED: lambda a, b, carry: a % b if b else a,
}


def _sum_flags(a: int, b: int, carry: int) -> int:
    total = a + b + carry
    return total >> 32 << 1 | ((a ^ total) & (b ^ total)) >> 31 & 1


def _shift_flags(last_out: Callable[[int, int], int]) -> Callable[[int, int, int], int]:
    return lambda a, b, carry: (last_out(a, b & 255) & 1 if b & 255 else carry) << 1


CARRY_AND_OVERFLOW: dict[Op, Callable[[int, int, int], int]] = {
    Op.ADD: lambda a, b, carry: _sum_flags(a, b, 0),
    Op.SUB: lambda a, b, carry: _sum_flags(a, b ^ MASK, 1),
    Op.ADC: _sum_flags,
    Op.SBC: lambda a, b, carry: _sum_flags(a, b ^ MASK, carry),
    Op.LSL: _shift_flags(lambda a, amount: a << amount >> 32),
    Op.LSR: _shift_flags(lambda a, amount: a >> amount - 1),
    Op.ASR: _shift_flags(lambda a, amount: signed(a) >> amount - 1),
    Op.ROR: _shift_flags(lambda a, amount: rotate_right(a, amount - 1)),
    Op.RRX: lambda a, b, carry: (a & 1) << 1,
    Op.SET_CARRY: lambda a, b, carry: a << 1,
}
