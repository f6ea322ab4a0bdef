"""The multiplexers between outputs and taps."""

from collections.abc import Sequence
from typing import Any

from amaranth import Cat, Elaboratable, Module, Value

from systemorph.rtl.dna_fabric.shadow import ShadowRegisters
from systemorph.rtl.dna_fabric.words import FLAGS_REGISTER, STATUS


class Interconnect(Elaboratable):
    """Serves each tap from its own choice of outputs, or from the guest's registers."""

    def __init__(
        self,
        outputs: Sequence[Value],
        registers: Sequence[Value],
        shadow: ShadowRegisters | None = None,
    ) -> None:
        self._shadow = shadow
        self._outputs = outputs
        self._registers = registers
        self._taps: list[tuple[Any, Sequence[int], Any]] = []

    def serve(self, tap: Any, choices: Sequence[int]) -> None:
        copy = self._shadow.read_port() if self._shadow and len(tap.data) > STATUS.size else None
        self._taps.append((tap, choices, copy))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        flags = self._registers[FLAGS_REGISTER][:4]
        for tap, choices, copy in self._taps:
            if copy is not None:
                m.d.comb += copy.addr.eq(tap.index)
            status_only = len(tap.data) == STATUS.size
            with m.If(tap.enable):
                with m.If(tap.from_register):
                    if status_only:
                        m.d.comb += tap.data.eq(flags)
                    elif copy is not None:
                        m.d.comb += tap.data.eq(Cat(copy.data, flags))
                    else:
                        with m.Switch(tap.index[:4]):
                            for number, register in enumerate(self._registers):
                                with m.Case(number):
                                    m.d.comb += tap.data.eq(Cat(register, flags))
                with m.Else(), m.Switch(tap.index[: len(choices).bit_length()]):
                    for number, choice in enumerate(choices, start=1):
                        output = self._outputs[choice]
                        with m.Case(number):
                            m.d.comb += tap.data.eq(output[32:] if status_only else output)
        return m
