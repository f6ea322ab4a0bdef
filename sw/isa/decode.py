"""From an encoding to an `Instruction`."""

from functools import lru_cache

from systemorph.sw.isa.arm import ARM
from systemorph.sw.isa.builder import Builder
from systemorph.sw.isa.ir import Cond, Instruction
from systemorph.sw.isa.thumb import THUMB


@lru_cache(maxsize=1 << 15)
def decode(address: int, encoding: int, thumb: bool) -> Instruction:
    """Every encoding decodes. One outside ARMv4T becomes `Op.UNDEFINED`."""
    builder = Builder(address, encoding, thumb)
    if thumb:
        defined = THUMB.build(builder, encoding)
    elif encoding >> 28 == Cond.NV:
        # Later architectures put BLX here. Skipping it in silence would hide the mistake.
        defined = False
    else:
        builder.cond = Cond(encoding >> 28)
        defined = ARM.build(builder, encoding)
    if not defined:
        builder.undefined()
    return builder.finish()
