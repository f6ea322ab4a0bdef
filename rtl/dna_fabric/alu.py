"""SMA and AMAM elements: in a clock, what the DAP does in a clock."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib.wiring import Out

from systemorph.rtl.dna_fabric.unit import Configurable, holds, tap, with_status
from systemorph.rtl.dna_fabric.words import ALU, STATUS, TOKEN, Mode, Opcode, Shift, Unit


class Alu(Configurable):
    """One shift and one operation, optionally predicated; with `multiplier`, an AMAM.

    `out` changes in the clock after the element's phase and holds for an interval. A product takes
    a clock for each 16 x 16 part.
    """

    a: Any
    b: Any
    c: Any
    out: Signal

    def __init__(self, banks: int, index: int, *, multiplier: bool) -> None:
        self._index = index
        self._multiplier = multiplier
        super().__init__(
            banks,
            {
                "a": Out(tap(TOKEN.size)),
                "b": Out(tap(TOKEN.size)),
                "c": Out(tap(TOKEN.size if multiplier else STATUS.size)),
                "out": Out(TOKEN.size),
            },
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        word, used = self.word(m, "alu", ALU, Unit.ELEMENT, self._index)
        due = self.due(m, "due", word.time, used)
        operation = Signal(5)  # for waveforms
        m.d.comb += operation.eq(Cat(word.opcode, used))
        a, b = Signal(TOKEN.size), Signal(TOKEN.size)
        enabled = Signal()
        constant = Cat(word.constant, word.constant[:4])

        # Working under `due` keeps an idle element still, which saves power and simulation time.
        with m.If(due):
            for port, operand in ((self.a, word.a), (self.b, word.b), (self.c, word.c)):
                self.route(m, port, operand, word.time)
            m.d.comb += [
                a.eq(Mux(word.a.mode == Mode.CONSTANT, constant, self.a.data)),
                b.eq(Mux(word.b.mode == Mode.CONSTANT, constant, self.b.data)),
                enabled.eq(holds(word.test, self.c.data[-STATUS.size :])),
            ]
            result = _operate(m, word, a, b, enabled)
            with m.If(self.timing.advance & (word.opcode != Opcode.MUL)):
                m.d.sync += self.out.eq(
                    Cat(Mux(word.conditional & ~enabled, a[:36], result), enabled)
                )
        if self._multiplier:
            addend = Mux(word.c.mode == Mode.CONSTANT, word.constant, self.c.data[:32])
            self._multiply(m, word, due & (word.opcode == Opcode.MUL), a[:32], b[:32], addend)
        return m

    def _multiply(
        self, m: Module, word: Any, begin: Value, a: Value, b: Value, addend: Value
    ) -> None:
        product = word.detail.product
        left_over = Signal(4)
        held_a, held_b = Signal(32, reset_less=True), Signal(32, reset_less=True)
        held_sum = Signal(64, reset_less=True)
        parts, x, y = Signal(4), Signal(32), Signal(32)
        x_half, y_half = Signal(signed(17)), Signal(signed(17))
        part, total = Signal(2), Signal(64)

        with m.If(self.timing.switch):
            m.d.sync += left_over.eq(0)
        with m.Elif(begin | left_over.any()):
            m.d.comb += [
                parts.eq(Mux(begin, product.partials, left_over)),
                x.eq(Mux(begin, a, held_a)),
                y.eq(Mux(begin, b, held_b)),
                part.eq(Mux(parts[0], 0, Mux(parts[1], 1, Mux(parts[2], 2, 3)))),
                x_half.eq(_half(x, part[0], product.a_low_signed, product.highs_signed)),
                y_half.eq(_half(y, part[1], product.b_low_signed, product.highs_signed)),
            ]
            partial = Signal(signed(64))
            m.d.comb += [
                partial.eq(x_half * y_half),
                total.eq(
                    Mux(begin, addend, held_sum)
                    + Mux(
                        part == 0, partial, Mux(part == 3, partial[:32] << 32, partial[:48] << 16)
                    )[:64]
                ),
            ]
            remaining = parts & (parts - 1)[:4]
            with m.If(self.timing.advance):
                m.d.sync += [left_over.eq(remaining), held_a.eq(x), held_b.eq(y)]
                m.d.sync += held_sum.eq(total)
                with m.If(remaining == 0):
                    m.d.sync += self.out.eq(with_status(total.word_select(product.upper_word, 32)))


def _half(value: Value, upper: Value, low_signed: Value, high_signed: Value) -> Value:
    low = Cat(value[:16], value[15] & low_signed)
    return Mux(upper, Cat(value[16:], value[31] & high_signed), low)


def _shift(m: Module, word: Any, a: Value, b: Value) -> Signal:
    """The shifted b, with the last bit shifted out above it. One rotator serves every kind."""
    amount, rotation = Signal(8), Signal(5)
    rotated, kept = Signal(32), Signal(32)
    shifted = Signal(33)
    left = word.shift == Shift.LSL
    sign = b[31] & (word.shift == Shift.ASR)
    ones = Const(0xFFFF_FFFF, 32)
    m.d.comb += [
        amount.eq(Mux(word.shift_by_a, a[:8], word.amount)),
        rotation.eq(Mux(left, -amount[:5], amount[:5])),
        rotated.eq(Cat(b, b) >> rotation),
    ]
    with m.If(word.shift == Shift.ROR):
        m.d.comb += shifted.eq(Cat(rotated, rotated[31]))
    with m.Else():
        with m.If(amount < 32):
            m.d.comb += kept.eq(Mux(left, ones << amount[:5], ones >> amount[:5]))
        carry = Mux(amount > 32, sign, Mux(left, rotated[0], rotated[31]))
        m.d.comb += shifted.eq(Cat(Mux(sign, rotated | ~kept, rotated & kept), carry))
    return shifted


def _operate(m: Module, word: Any, a: Signal, b: Signal, enabled: Signal) -> Signal:
    """The value and NZCV of an operation."""
    shifted = _shift(m, word, a[:32], b[:32])
    x, y = a[:32], shifted[:32]
    result = Signal(36)
    with m.Switch(word.opcode):
        with m.Case(Opcode.ADD, Opcode.SUB, Opcode.RSB, Opcode.ADC, Opcode.SBC):
            left, right, total = Signal(32), Signal(32), Signal(33)
            subtract = (word.opcode == Opcode.SUB) | (word.opcode == Opcode.SBC)
            with_carry = (word.opcode == Opcode.ADC) | (word.opcode == Opcode.SBC)
            m.d.comb += [
                left.eq(Mux(word.opcode == Opcode.RSB, ~x, x)),
                right.eq(Mux(subtract, ~y, y)),
                total.eq(left + right + Mux(with_carry, enabled, word.opcode != Opcode.ADD)),
            ]
            overflow = (left[31] == right[31]) & (left[31] != total[31])
            m.d.comb += result.eq(Cat(total[:32], overflow, total[32], total[:32] == 0, total[31]))
        with m.Case(Opcode.PASS):
            from_b = word.detail.flags
            m.d.comb += result.eq(Cat(y, b[32:36] & from_b | a[32:36] & ~from_b))
        with m.Case(Opcode.TEST):
            m.d.comb += result.eq(Cat(Const(0, 34), holds(word.detail.test, a[32:])))
        with m.Default():
            logic = Signal(32)
            with m.Switch(word.opcode):
                for opcode, value in (
                    (Opcode.AND, x & y),
                    (Opcode.OR, x | y),
                    (Opcode.XOR, x ^ y),
                    (Opcode.BIC, x & ~y),
                    (Opcode.MOVE, y),
                ):
                    with m.Case(opcode):
                        m.d.comb += logic.eq(value)
            m.d.comb += result.eq(Cat(logic, Const(0, 1), shifted[32], logic == 0, logic[31]))
    return result
