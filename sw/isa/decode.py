"""From an encoding to an `Instruction`."""

from systemorph.sw.isa.arm import ARM
from systemorph.sw.isa.builder import Builder
from systemorph.sw.isa.ir import Cond, Instruction
from systemorph.sw.isa.thumb import THUMB

_CONDITIONS = tuple(Cond)
_MOST_REMEMBERED = 1 << 15

_remembered: dict[tuple[int, bool], Instruction] = {}
"""The encodings that mean the same at any address."""


def forget_decodings() -> None:
    _remembered.clear()


def decode(address: int, encoding: int, thumb: bool) -> Instruction:
    """Every encoding decodes. One outside ARMv4T becomes `Op.UNDEFINED`."""
    if known := _remembered.get((encoding, thumb)):
        return Instruction(address, *known[1:])
    builder = Builder(address, encoding, thumb)
    if thumb:
        defined = THUMB.build(builder, encoding)
    elif encoding >> 28 == Cond.NV:
        # Later architectures put BLX here. Skipping it in silence would hide the mistake.
        defined = False
    else:
        builder.cond = _CONDITIONS[encoding >> 28]
        defined = ARM.build(builder, encoding)
    if not defined:
        builder.undefined()
    instruction = builder.finish()
    if not builder.uses_address:
        if len(_remembered) >= _MOST_REMEMBERED:
            forget_decodings()
        _remembered[encoding, thumb] = instruction
    return instruction
