"""SMA and AMAM elements: in a clock, what the DAP does in a clock."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data
from amaranth.lib.wiring import Out

from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.rtl.dna_fabric.multiplier import iterative_multiplier, pipelined_multiplier
from systemorph.rtl.dna_fabric.shifter import shift
from systemorph.rtl.dna_fabric.unit import Configurable, holds, tap
from systemorph.rtl.dna_fabric.words import ALU, STATUS, TOKEN, Opcode, Unit

# Testing a sum would lengthen the longest path, so with `tests_value` the next clock sets N and Z.
_RESULT = data.StructLayout({"value": 32, "status": STATUS, "tests_value": 1})
_ADDING = (Opcode.ADD, Opcode.SUB, Opcode.RSB, Opcode.ADC, Opcode.SBC)
_MOVING = (Opcode.MOVE, Opcode.PASS, Opcode.COPY)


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
        self._shifts_by_a = multiplier or geometry.smas_shift_by_a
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
                m.d.sync += result.eq(Cat(product, Const(0, STATUS.size), 1))
        following = self._compute(m, word, a, b, holds(word.test, c[-STATUS.size :]))
        with m.If(slot.acts & timing.advance & (word.opcode != Opcode.MUL)):
            m.d.sync += result.eq(following)

        status = result.status
        zero = status.z | result.tests_value & (result.value == 0)
        negative = status.n | result.tests_value & result.value[31]
        m.d.comb += self.out.eq(
            Cat(result.value, status.v, status.c, zero, negative, status.enabled)
        )
        return m

    def _compute(self, m: Module, word: Any, a: Signal, b: Signal, enabled: Value) -> Any:
        if self._shifts_by_a and not self._geometry.shared:
            amount = Mux(word.shift_by_a, a[:8], word.amount)
            return _operate(m, word, a, b, shift(m, word, b[:32], amount), enabled)
        operated = _operate(m, word, a, b, shift(m, word, b[:32]), enabled)
        if not self._shifts_by_a:
            return operated
        # A second shifter: a late amount and the adder on one path would set the array's clock.
        moved = shift(m, word, b[:32], a[:8])
        status = Cat(0, moved[32], Const(0, 2), enabled)
        return Mux(word.shift_by_a, Cat(moved[:32], status, 1), operated)


def _operate(m: Module, word: Any, a: Signal, b: Signal, shifted: Signal, enabled: Value) -> Any:
    """The sum and the predicate come last, so they pass the fewest multiplexers."""
    x, y, opcode = a[:32], shifted[:32], word.opcode

    def among(*opcodes: Opcode) -> Value:
        return Value.cast(opcode.as_value().matches(*(each.value for each in opcodes)))

    left, right, total = Signal(32), Signal(32), Signal(33)
    carry_in = Mux(among(Opcode.ADC, Opcode.SBC), enabled, opcode != Opcode.ADD)
    m.d.comb += [
        left.eq(Mux(opcode == Opcode.RSB, ~x, x)),
        right.eq(Mux(among(Opcode.SUB, Opcode.SBC), ~y, y)),
        total.eq((Cat(1, left) + Cat(carry_in, right))[1:]),  # one carry chain, not two
    ]
    overflow = (left[31] == right[31]) & (left[31] != total[31])

    # Two signals pick one of four functions of x and y, which fills a LUT4.
    joins, spares = among(Opcode.OR, Opcode.XOR), among(Opcode.XOR, Opcode.BIC)
    logic = Mux(joins, Mux(spares, x ^ y, x | y), Mux(spares, x & ~y, x & y))
    passes_a, moves = word.conditional & ~enabled, among(*_MOVING)
    unsummed, flags, tests_value = Signal(32), Signal(4), Signal()
    m.d.comb += unsummed.eq(Mux(moves, y, logic))
    with m.If(passes_a):
        m.d.comb += flags.eq(a[32:36])
    with m.Elif(among(Opcode.PASS, Opcode.COPY)):
        m.d.comb += flags.eq(b[32:36] & word.detail.flags | a[32:36] & ~word.detail.flags)
    with m.Elif(opcode == Opcode.TEST):
        m.d.comb += flags.eq(Cat(Const(0, 2), holds(word.detail.test, a[32:])))
    with m.Else():
        m.d.comb += [flags[1].eq(shifted[32]), tests_value.eq(1)]

    value, sums = Signal(32), among(*_ADDING)
    with m.If(sums):
        m.d.comb += value.eq(total)
    with m.Else():
        m.d.comb += value.eq(unsummed)
    outcome = Cat(Mux(passes_a, x, value), Mux(sums & ~passes_a, Cat(overflow, total[32]), flags))
    copied = Mux(word.conditional, a[-1], b[-1])
    return Cat(outcome, Mux(opcode == Opcode.COPY, copied, enabled), tests_value)
