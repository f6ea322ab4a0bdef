"""The description of ARMv5TE. Its states, registers and stub are ARMv4T's."""

from dataclasses import replace

from systemorph.sw.isa.armv4t import ARMV4T
from systemorph.sw.isa.decode import decode
from systemorph.sw.isa.ir import Instruction
from systemorph.sw.isa.location import Location


def _decode(location: Location, code: bytes) -> Instruction:
    return decode(location.address, int.from_bytes(code, "little"), bool(location.state), version=5)


ARMV5TE = replace(ARMV4T, decode=_decode)
