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
# A result that comes by another way than the adder's: a product, or a variable shift.
_SIDE = data.StructLayout({"value": 32, "carry": 1, "taken": 1})
_ADDING = (Opcode.ADD, Opcode.SUB, Opcode.RSB, Opcode.ADC, Opcode.SBC)
_MOVING = (Opcode.MOVE, Opcode.PASS, Opcode.COPY)


class Alu(Configurable):
    """One shift and one operation, optionally predicated; with `multiplier`, an AMAM.

    `out` changes when a slot's latency has passed, and holds until the next result.
    If `traced`, it keeps its operands for waveforms, in the clocks in which it uses them.
    """

    a: Any
    b: Any
    c: Any
    out: Signal

    def __init__(
        self, geometry: Geometry, index: int, *, multiplier: bool, traced: bool = False
    ) -> None:
        self._index, self._traced = index, traced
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
        m.d.comb += operation.eq(Cat(word.opcode, slot.acts))

        constant = Cat(word.constant, word.constant[:4])
        a = self.operand(m, slot, "a", self.a, constant)
        b = self.operand(m, slot, "b", self.b, constant)
        c = self.operand(m, slot, "c", self.c, word.constant if self._accumulates else None)
        shown = [Signal(32, name=f"used_{port}") for port in "abc"]
        show = [each.eq(value) for each, value in zip(shown, (a, b, c), strict=True)]
        done = Signal()
        two_shifters = self._shifts_by_a and geometry.shared
        side: Any = data.View(_SIDE, Const(0, _SIDE.size))
        if two_shifters or self._multiplier:
            side = Signal(_SIDE, name="side")
        if two_shifters:  # a late amount and the adder on one path would set the array's clock
            m.d.comb += side.eq(Cat(shift(m, word, b[:32], a[:8]), word.shift_by_a))
        if self._multiplier:
            begin = slot.acts & (word.opcode == Opcode.MUL)
            factors = word.detail.product, a[:32], b[:32]
            if self._accumulates:
                multiplied, product = iterative_multiplier(m, timing, begin, *factors, c[:32])
            else:
                multiplied, product = pipelined_multiplier(m, timing, begin, *factors)
            if self._traced:
                with m.If(begin & timing.advance):
                    m.d.comb += show
            with m.If(multiplied):
                m.d.comb += [done.eq(1), side.eq(Cat(product, 0, 1))]
        varies = self._shifts_by_a and not two_shifters
        amount = Mux(word.shift_by_a, a[:8], word.amount) if varies else None
        enabled = holds(word.test, c[-STATUS.size :]) & ~done
        following = _operate(m, word, a, b, shift(m, word, b[:32], amount), enabled, side)
        result: Any = Signal(_RESULT, reset_less=True)
        with m.If(timing.advance & (done | slot.acts & (word.opcode != Opcode.MUL))):
            m.d.sync += result.eq(following)
            if self._traced:  # under the same condition, so that lazy Verilog stays lazy
                with m.If(~done):
                    m.d.comb += show

        status = result.status
        zero = status.z | result.tests_value & (result.value == 0)
        negative = status.n | result.tests_value & result.value[31]
        m.d.comb += self.out.eq(
            Cat(result.value, status.v, status.c, zero, negative, status.enabled)
        )
        return m


def _operate(
    m: Module, word: Any, a: Signal, b: Signal, shifted: Signal, enabled: Value, side: Any
) -> Any:
    """The sum and the predicate come last, so they pass the fewest multiplexers."""
    x, opcode = a[:32], word.opcode

    def among(*opcodes: Opcode) -> Value:
        return Value.cast(
            opcode.as_value().matches(*(each.value for each in opcodes)) & ~side.taken
        )

    left, y, total = Signal(32), Signal(32), Signal(33)
    carry_in = Mux(among(Opcode.ADC, Opcode.SBC), enabled, opcode != Opcode.ADD)
    m.d.comb += [
        left.eq(Mux(opcode == Opcode.RSB, ~x, x)),
        y.eq(Mux(among(Opcode.SUB, Opcode.SBC, Opcode.BIC), ~shifted, shifted)),
        total.eq((Cat(1, left) + Cat(carry_in, y))[1:]),  # one carry chain, not two
    ]
    overflow = (left[31] == y[31]) & (left[31] != total[31])

    # Two signals pick one of four functions of x and y, which fills a LUT4.
    joins, other = among(Opcode.OR, Opcode.XOR), among(Opcode.XOR, *_MOVING)
    logic = Mux(joins, Mux(other, x ^ y, x | y), Mux(other, y, x & y))
    passes_a = word.conditional & ~side.taken & ~enabled
    flags, tests_value = Signal(4), Signal()
    with m.If(passes_a):
        m.d.comb += flags.eq(a[32:36])
    with m.Elif(among(Opcode.PASS, Opcode.COPY)):
        m.d.comb += flags.eq(b[32:36] & word.detail.flags | a[32:36] & ~word.detail.flags)
    with m.Elif(among(Opcode.TEST)):
        m.d.comb += flags.eq(Cat(Const(0, 2), holds(word.detail.test, a[32:])))
    with m.Else():
        m.d.comb += [flags[1].eq(Mux(side.taken, side.carry, shifted[32])), tests_value.eq(1)]

    value, sums = Signal(32), among(*_ADDING)
    with m.If(sums):
        m.d.comb += value.eq(total)
    with m.Else():
        m.d.comb += value.eq(Mux(side.taken, side.value, logic))
    outcome = Cat(Mux(passes_a, x, value), Mux(sums & ~passes_a, Cat(overflow, total[32]), flags))
    copied = Mux(word.conditional, a[-1], b[-1])
    return Cat(outcome, Mux(among(Opcode.COPY), copied, enabled), tests_value)
