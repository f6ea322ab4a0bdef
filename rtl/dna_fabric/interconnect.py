"""The multiplexers between outputs and taps."""

from collections.abc import Sequence
from typing import Any

from amaranth import Cat, Const, Elaboratable, Module, Value

from systemorph.rtl.dna_fabric.shadow import ShadowRegisters
from systemorph.rtl.dna_fabric.words import FLAGS_REGISTER, STATUS


class Interconnect(Elaboratable):
    """Serves each tap from its own choice of outputs, and from the guest's registers."""

    def __init__(
        self,
        outputs: Sequence[Value],
        registers: Sequence[Value],
        shadow: ShadowRegisters | None = None,
    ) -> None:
        self._shadow = shadow
        self._outputs = outputs
        self._registers = registers
        self._taps: list[tuple[Any, Sequence[int], Value | None]] = []

    def serve(self, tap: Any, choices: Sequence[int], *, reads_registers: bool = True) -> None:
        guest: Value | None = None
        if len(tap.wire) == STATUS.size:
            guest = Cat()
        elif not reads_registers:
            guest = Const(0, 32)
        elif self._shadow:
            guest = self._shadow.read(tap.register)
        self._taps.append((tap, choices, guest))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        flags = self._registers[FLAGS_REGISTER][:4]
        for tap, choices, guest in self._taps:
            if guest is not None:
                m.d.comb += tap.guest.eq(Cat(guest, flags))
            else:
                with m.Switch(tap.register):
                    for number, register in enumerate(self._registers):
                        with m.Case(number):
                            m.d.comb += tap.guest.eq(Cat(register, flags))
            first_bit = 32 if len(tap.wire) == STATUS.size else 0
            outputs = [self._outputs[choice][first_bit:] for choice in choices]
            _choose(m, tap.wire, tap.source, [Const(0), *outputs])
        return m


def _choose(m: Module, chosen: Value, number: Value, values: Sequence[Value]) -> None:
    """A multiplexer that spends nothing on the numbers beyond `values`."""
    bits = len(values).bit_length() - 1
    if len(values) == 1:
        m.d.comb += chosen.eq(values[0])
    elif len(values) == 1 << bits:
        with m.Switch(number[:bits]):
            for case, value in enumerate(values):
                with m.Case(case):
                    m.d.comb += chosen.eq(value)
    else:
        with m.If(number[bits]):
            _choose(m, chosen, number, values[1 << bits :])
        with m.Else():
            _choose(m, chosen, number, values[: 1 << bits])
