"""Data micro-ops as Python expressions, with bounds."""

from systemorph.sim.dap.translation.code import ONE_DIGIT, SIGN, Path, Value, constant, expression
from systemorph.sw.isa.ir import MASK, Op

_WIDE = 1 << 58  # operands beyond this are reduced before they grow further


def add(a: Value, b: Value) -> Value:
    if a.is_constant:
        a, b = b, a
    common = min(a.alignment, b.alignment)
    if b.is_constant and not a.is_constant:
        step = (b.low + SIGN & MASK) - SIGN
        if not step:
            return a
        offset = step if a.is_variable else None
        return Value(f"({a.text} + {step})", a.low + step, a.high + step, a.names, offset, common)
    low, high = a.low + b.low, a.high + b.high
    return expression(f"{a.text} + {b.text}", low, high, a, b, alignment=common)


def subtract(a: Value, b: Value) -> Value:
    if b.is_constant:
        return add(a, constant(-b.low))
    low, high, common = a.low - b.high, a.high - b.low, min(a.alignment, b.alignment)
    return expression(f"{a.text} - {b.text}", low, high, a, b, alignment=common)


def multiply(a: Value, b: Value) -> Value:
    corners = [x * y for x in (a.low, a.high) for y in (b.low, b.high)]
    low, high, factor = min(corners), max(corners), min(a.alignment * b.alignment, 4)
    return expression(f"{a.text} * {b.text}", low, high, a, b, alignment=factor)


def bitwise(operator: str, a: Value, b: Value) -> Value:
    span = 1 << max(abs(bound) for bound in (a.low, a.high, b.low, b.high)).bit_length()
    low, high = (0 if min(a.low, b.low) >= 0 else -span), span - 1
    if operator == "&" and max(a.low, b.low) >= 0:
        low, high = 0, min(value.high for value in (a, b) if value.low >= 0)
    alignment = (max if operator == "&" else min)(a.alignment, b.alignment)
    return expression(f"{a.text} {operator} {b.text}", low, high, a, b, alignment=alignment)


def shift_right(a: Value, amount: Value) -> Value:
    corners = [x >> y for x in (a.low, a.high) for y in (amount.low, amount.high)]
    return expression(f"{a.text} >> {amount.text}", min(corners), max(corners), a, amount)


def shift_left(a: Value, amount: Value) -> Value:
    corners = [x << y for x in (a.low, a.high) for y in (amount.low, amount.high)]
    if amount.is_constant and amount.low < 30:  # CPython has a fast path for multiplying
        return multiply(a, constant(1 << amount.low))
    return expression(f"{a.text} << {amount.text}", min(corners), max(corners), a, amount)


def shift_amount(path: Path, b: Value) -> Value:
    b = path.current(b)
    return b if b.low >= 0 and b.high <= 255 else path.stable(bitwise("&", b, constant(255)))


def compute(path: Path, op: Op, a: Value, b: Value) -> Value:
    """The result of an operation that does not read the carry."""
    match op:
        case Op.MOV:
            return a
        case Op.ADD:
            return add(a, b)
        case Op.SUB:
            return subtract(a, b)
        case Op.AND:
            return bitwise("&", a, b)
        case Op.OR:
            return bitwise("|", a, b)
        case Op.XOR:
            return bitwise("^", a, b)
        case Op.BIC if b.is_constant:
            if a.is_reduced and b.low < ONE_DIGIT:
                return expression(f"{a.text} & {~b.low}", 0, a.high, a)
            return bitwise("&", a, constant(~b.low & MASK))
        case Op.BIC:
            return bitwise("&", a, expression(f"~{b.text}", ~b.high, ~b.low, b))
        case Op.MUL:
            a, b = _narrow(path, a), _narrow(path, b)
            return multiply(path.current(a), b)
        case Op.UMULH:
            return shift_right(multiply(path.reduce(a), path.reduce(b)), constant(32))
        case Op.SMULH:
            return shift_right(multiply(path.signed(a), path.signed(b)), constant(32))
        case Op.CARRY:
            a, b = path.reduce(a), path.reduce(b)
            return expression(f"{a.text} + {b.text} >> 32", 0, 1, a, b)
        case Op.TEST64:
            a, b = path.reduce(a), path.reduce(b)
            return expression(f"{b.text} | ({a.text} != 0)", 0, MASK, a, b)
    return _shift(path, op, a, shift_amount(path, b))


def shifted_out(path: Path, op: Op, a: Value, amount: Value) -> Value:
    """True if the last bit shifted out is set. The amount is not zero."""
    if amount.is_constant and amount.low <= 32:
        bit = 32 - amount.low if op is Op.LSL else amount.low - 1
        return bitwise("&", a, constant(1 << bit))
    a = path.signed(a) if op is Op.ASR else path.reduce(a)
    position = {Op.LSL: f"<< {amount.text} >> 32", Op.ROR: f">> ({amount.text} - 1 & 31)"}
    return expression(f"{a.text} {position.get(op, f'>> {amount.text} - 1')} & 1", 0, 1, a, amount)


def _narrow(path: Path, value: Value) -> Value:
    value = path.current(value)
    return value if value.low > -_WIDE and value.high < _WIDE else path.reduce(value)


def _shift(path: Path, op: Op, a: Value, amount: Value) -> Value:
    if op is Op.LSL:
        shifted = shift_left(_narrow(path, a), amount)
        return path.reduce(shifted) if amount.high > 32 else shifted
    if op is Op.LSR:
        return shift_right(path.reduce(a), amount)
    if op is Op.ASR:
        return shift_right(path.signed(a), amount)
    # Multiplying puts two copies side by side.
    doubled = multiply(path.reduce(a), constant((1 << 32) + 1))
    return shift_right(doubled, bitwise("&", amount, constant(31)))
