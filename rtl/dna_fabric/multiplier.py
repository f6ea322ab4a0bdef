"""An AMAM's two kinds of multiplier. Each returns when its product is done, and its word."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value, signed


def iterative_multiplier(
    m: Module, timing: Any, begin: Value, fields: Any, a: Value, b: Value, addend: Value
) -> tuple[Value, Value]:
    """The paper's: `addend` and a 16 x 16 part in each clock, as `fields.partials` asks."""
    held: Any = Signal(fields.shape(), name="held_fields")  # `partials` are those left over
    held_a, held_b = Signal(32, reset_less=True), Signal(32, reset_less=True)
    held_sum = Signal(64, reset_less=True)
    product: Any = Signal(fields.shape())
    x, y, part, partial, total = Signal(32), Signal(32), Signal(2), Signal(signed(64)), Signal(64)
    parts = product.partials
    remaining = parts & (parts - 1)[:4]
    m.d.comb += [
        product.eq(Mux(begin, fields, held)),
        x.eq(Mux(begin, a, held_a)),
        y.eq(Mux(begin, b, held_b)),
        part.eq(Mux(parts[0], 0, Mux(parts[1], 1, Mux(parts[2], 2, 3)))),
        partial.eq(
            _half(x, part[0], product.a_low_signed, product.highs_signed)
            * _half(y, part[1], product.b_low_signed, product.highs_signed)
        ),
        total.eq(
            Mux(begin, addend, held_sum)
            + Mux(part == 0, partial, Mux(part == 3, partial[:32] << 32, partial[:48] << 16))[:64]
        ),
    ]
    busy = begin | held.partials.any()
    with m.If(busy & timing.advance):
        m.d.sync += [held.eq(product), held.partials.eq(remaining), held_sum.eq(total)]
        m.d.sync += [held_a.eq(x), held_b.eq(y)]
    with m.If(timing.switch):
        m.d.sync += held.partials.eq(0)
    return busy & (remaining == 0), total.word_select(product.upper_word, 32)


def pipelined_multiplier(
    m: Module, timing: Any, begin: Value, fields: Any, a: Value, b: Value
) -> tuple[Value, Value]:
    """All four parts in one clock, each on an FPGA's 18 x 18 multiplier. The next adds them."""
    done, upper_word = Signal(name="product_done"), Signal()
    parts = [Signal(signed(34), name=f"part{part}", reset_less=True) for part in range(4)]
    with m.If(timing.advance):
        m.d.sync += done.eq(begin)
        with m.If(begin):
            m.d.sync += upper_word.eq(fields.upper_word)
            for number, part in enumerate(parts):
                x = _half(a, number & 1, 0, fields.highs_signed)
                m.d.sync += part.eq(x * _half(b, number >> 1, 0, fields.highs_signed))
    with m.If(timing.switch):
        m.d.sync += done.eq(0)
    outer = Cat(parts[0][:32], parts[3][:32])
    return done, (outer + (parts[1] + parts[2]).shift_left(16))[:64].word_select(upper_word, 32)


def _half(value: Value, upper: Any, low_signed: Any, high_signed: Value) -> Value:
    low = Cat(value[:16], value[15] & low_signed)
    return Mux(upper, Cat(value[16:], value[31] & high_signed), low).as_signed()
