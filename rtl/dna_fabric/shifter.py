"""An ALU's shifter. One rotator serves every kind of shift."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from systemorph.rtl.dna_fabric.words import Shift


class Rotator(wiring.Component):
    """Right by `steps`, and by one more with `extra`.

    It is a module of four-way multiplexers, so that the FPGA flow can map each to one level.
    """

    value: Signal
    steps: Signal
    extra: Signal
    rotated: Signal

    def __init__(self, *, has_extra: bool) -> None:
        self._has_extra = has_extra
        super().__init__({"value": In(32), "steps": In(5), "extra": In(1), "rotated": Out(32)})

    def elaborate(self, platform: object) -> Module:
        def turn(value: Value, stages: list[tuple[Value, int]]) -> Value:
            if not stages:
                return value
            (chosen, places), *rest = stages
            return Mux(chosen, turn(value.rotate_right(places), rest), turn(value, rest))

        m = Module()
        stages = [(self.steps[bit], 1 << bit) for bit in reversed(range(5))]
        stages += [(self.extra, 1)] * self._has_extra
        value: Value = self.value
        for first in range(0, len(stages), 2):
            turned = Signal(32, name=f"turned{first // 2}")
            m.d.comb += turned.eq(turn(value, stages[first : first + 2]))
            value = turned
        m.d.comb += self.rotated.eq(value)
        return m


def shift(m: Module, word: Any, value: Value, by: Value | None = None) -> Signal:
    """The shifted value, with the last bit shifted out above it. `by` replaces `word.amount`."""
    rotator = Rotator(has_extra=by is not None)
    m.submodules["rotator" if by is None else "variable_rotator"] = rotator
    amount, kept, shifted = Signal(8), Signal(32), Signal(33)
    left, rotates = word.shift == Shift.LSL, word.shift == Shift.ROR
    m.d.comb += rotator.value.eq(value)
    if by is None:
        m.d.comb += [amount.eq(word.amount), rotator.steps.eq(Mux(left, -amount[:5], amount))]
    else:
        # Left by n is right by ~n and by one more, which spares the amount a carry chain.
        m.d.comb += amount.eq(by)
        m.d.comb += [rotator.steps.eq(Mux(left, ~amount, amount)), rotator.extra.eq(left)]

    ones, rotated = Const(0xFFFF_FFFF, 32), rotator.rotated
    sign = value[31] & (word.shift == Shift.ASR)
    with m.If(rotates):
        m.d.comb += kept.eq(ones)
    with m.Elif(amount[5:] == 0):
        m.d.comb += kept.eq(Mux(left, ones << amount[:5], ones >> amount[:5]))
    beyond = ~rotates & (amount[6:].any() | amount[5] & amount[:5].any())  # over 32
    carry = Mux(beyond, sign, Mux(left, rotated[0], rotated[31]))
    m.d.comb += shifted.eq(Cat(rotated & kept | sign.replicate(32) & ~kept, carry))
    return shifted
