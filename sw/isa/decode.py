"""From an encoding to an `Instruction`."""

from systemorph.sw.isa.arm import ARM
from systemorph.sw.isa.builder import Builder
from systemorph.sw.isa.ir import Cond, Instruction
from systemorph.sw.isa.thumb import THUMB
from systemorph.sw.isa.version5 import ARM_ADDITIONS, THUMB_ADDITIONS, UNCONDITIONAL

_CONDITIONS, _NEVER = tuple(Cond), int(Cond.NV)
_MOST_REMEMBERED = 1 << 15

_remembered: dict[tuple[int, bool, int], Instruction] = {}
"""The encodings that mean the same at any address."""


def forget_decodings() -> None:
    _remembered.clear()


def decode(address: int, encoding: int, thumb: bool, version: int = 4) -> Instruction:
    """Every encoding decodes. One outside ARMv4T, or ARMv5TE, becomes `Op.UNDEFINED`."""
    if known := _remembered.get((encoding, thumb, version)):
        return known.at(address)
    builder = Builder(address, encoding, thumb, version)
    if thumb:
        defined = THUMB.build(builder, encoding)
        defined = defined or (version > 4 and THUMB_ADDITIONS.build(builder, encoding))
    elif (cond := encoding >> 28) == _NEVER:
        # ARMv4 would skip it, which would hide the mistake of running later code.
        defined = version > 4 and UNCONDITIONAL.build(builder, encoding)
    else:
        builder.cond, rest = _CONDITIONS[cond], encoding & 0x0FFF_FFFF
        defined = ARM.build(builder, rest) or (version > 4 and ARM_ADDITIONS.build(builder, rest))
    if not defined:
        builder.undefined()
    instruction = builder.finish()
    if not builder.uses_address:
        if len(_remembered) >= _MOST_REMEMBERED:
            forget_decodings()
        _remembered[encoding, thumb, version] = instruction
    return instruction
