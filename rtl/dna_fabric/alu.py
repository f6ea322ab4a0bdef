"""SMA and AMAM elements: in a clock, what the DAP does in a clock."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data
from amaranth.lib.wiring import Out

from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.rtl.dna_fabric.multiplier import iterative_multiplier, pipelined_multiplier
from systemorph.rtl.dna_fabric.unit import Configurable, holds, tap
from systemorph.rtl.dna_fabric.words import ALU, STATUS, TOKEN, Opcode, Shift, Unit

# Finding that a sum is zero would end the longest path, so with `tests_value` the next clock does.
_RESULT = data.StructLayout({"value": 32, "status": STATUS, "tests_value": 1})
_ADDING = (Opcode.ADD, Opcode.SUB, Opcode.RSB, Opcode.ADC, Opcode.SBC)


class Alu(Configurable):
    """One shift and one operation, optionally predicated; with `multiplier`, an AMAM.

    `out` changes when a slot's latency has passed, and holds until the next result.
    """

    a: Any
    b: Any
    c: Any
    out: Signal

    def __init__(self, geometry: Geometry, index: int, *, multiplier: bool) -> None:
        self._index = index
        self._multiplier = multiplier
        self._accumulates = multiplier and geometry.accumulates
        super().__init__(
            geometry,
            {
                "a": Out(tap(TOKEN.size)),
                "b": Out(tap(TOKEN.size)),
                "c": Out(tap(TOKEN.size if self._accumulates else STATUS.size)),
                "out": Out(TOKEN.size),
            },
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        geometry, timing = self._geometry, self.timing
        slot = self.schedule(m, "alu", ALU, Unit.ELEMENT, self._index, geometry.slots)
        word = slot.word
        operation = Signal(5)  # for waveforms
        m.d.comb += operation.eq(Cat(word.opcode, slot.acts if geometry.shared else slot.used))

        constant = Cat(word.constant, word.constant[:4])
        a = self.operand(m, slot, "a", self.a, constant)
        b = self.operand(m, slot, "b", self.b, constant)
        c = self.operand(m, slot, "c", self.c, word.constant if self._accumulates else None)
        result: Any = Signal(_RESULT, reset_less=True)
        if self._multiplier:
            begin = slot.acts & (word.opcode == Opcode.MUL)
            factors = word.detail.product, a[:32], b[:32]
            if self._accumulates:
                done, product = iterative_multiplier(m, timing, begin, *factors, c[:32])
            else:
                done, product = pipelined_multiplier(m, timing, begin, *factors)
            with m.If(done & timing.advance):
                m.d.sync += result.eq(Cat(product, Const(0, 3), product[31], 0, 1))
        following = _operate(m, word, a, b, holds(word.test, c[-STATUS.size :]))
        with m.If(slot.acts & timing.advance & (word.opcode != Opcode.MUL)):
            m.d.sync += result.eq(following)

        status = result.status
        zero = status.z | result.tests_value & (result.value == 0)
        m.d.comb += self.out.eq(
            Cat(result.value, status.v, status.c, zero, status.n, status.enabled)
        )
        return m


def _shift(m: Module, word: Any, a: Value, b: Value) -> Signal:
    """The shifted b, with the last bit shifted out above it. One rotator serves every kind."""
    amount, rotated, kept, shifted = Signal(8), Signal(32), Signal(32), Signal(33)
    left, rotates = word.shift == Shift.LSL, word.shift == Shift.ROR
    sign = b[31] & (word.shift == Shift.ASR)
    ones = Const(0xFFFF_FFFF, 32)
    m.d.comb += amount.eq(Mux(word.shift_by_a, a[:8], word.amount))
    # Left by n is right by ~n and by one more, which spares the amount a carry chain.
    turned = Mux(left, b.rotate_right(1), b)
    steps = Mux(left, ~amount[:5], amount[:5])
    for bit in range(5):
        turned = Mux(steps[bit], turned.rotate_right(1 << bit), turned)
    m.d.comb += rotated.eq(turned)
    with m.If(rotates):
        m.d.comb += kept.eq(ones)
    with m.Elif(amount[5:] == 0):
        m.d.comb += kept.eq(Mux(left, ones << amount[:5], ones >> amount[:5]))
    beyond = ~rotates & (amount[6:].any() | amount[5] & amount[:5].any())  # over 32
    carry = Mux(beyond, sign, Mux(left, rotated[0], rotated[31]))
    m.d.comb += shifted.eq(Cat(rotated & kept | sign.replicate(32) & ~kept, carry))
    return shifted


def _operate(m: Module, word: Any, a: Signal, b: Signal, enabled: Value) -> Any:
    shifted = _shift(m, word, a[:32], b[:32])
    x, y, opcode = a[:32], shifted[:32], word.opcode
    value, flags, tests_value = Signal(32), Signal(4), Signal()

    def among(*opcodes: Opcode) -> Value:
        return Value.cast(opcode.as_value().matches(*(each.value for each in opcodes)))

    left, right, total = Signal(32), Signal(32), Signal(33)
    carry_in = Mux(among(Opcode.ADC, Opcode.SBC), enabled, opcode != Opcode.ADD)
    m.d.comb += [
        left.eq(Mux(opcode == Opcode.RSB, ~x, x)),
        right.eq(Mux(among(Opcode.SUB, Opcode.SBC), ~y, y)),
        total.eq((Cat(1, left) + Cat(carry_in, right))[1:]),  # one carry chain, not two
    ]
    logic = Signal(32)
    with m.Switch(opcode):
        for code, bitwise in (
            (Opcode.AND, x & y),
            (Opcode.OR, x | y),
            (Opcode.XOR, x ^ y),
            (Opcode.BIC, x & ~y),
        ):
            with m.Case(code):
                m.d.comb += logic.eq(bitwise)
        with m.Case(Opcode.TEST):
            pass
        with m.Default():
            m.d.comb += logic.eq(y)

    with m.If(word.conditional & ~enabled):
        m.d.comb += [value.eq(x), flags.eq(a[32:36])]
    with m.Elif(among(*_ADDING)):
        overflow = (left[31] == right[31]) & (left[31] != total[31])
        m.d.comb += [value.eq(total), flags.eq(Cat(overflow, total[32], 0, total[31]))]
        m.d.comb += tests_value.eq(1)
    with m.Else():
        m.d.comb += value.eq(logic)
        with m.If(among(Opcode.PASS, Opcode.COPY)):
            from_b = word.detail.flags
            m.d.comb += flags.eq(b[32:36] & from_b | a[32:36] & ~from_b)
        with m.Elif(opcode == Opcode.TEST):
            m.d.comb += flags.eq(Cat(Const(0, 2), holds(word.detail.test, a[32:])))
        with m.Else():
            m.d.comb += [flags.eq(Cat(0, shifted[32], 0, logic[31])), tests_value.eq(1)]
    copied = Mux(word.conditional, a[-1], b[-1])
    return Cat(value, flags, Mux(opcode == Opcode.COPY, copied, enabled), tests_value)
