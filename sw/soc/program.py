"""A program for the SoC: building one, and what the firmware needs to know of it."""

import re
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from systemorph.rtl.soc.memory_map import RAM_BYTES
from systemorph.sw.errors import InputError
from systemorph.sw.isa.riscv.rv32 import RV32, SEMIHOSTING_CALL
from systemorph.sw.ranges import Range
from systemorph.sw.synthesis.image.stub import spill_area
from systemorph.sw.toolchain.elf import Program, read_elf
from systemorph.sw.toolchain.riscv_gcc import build_riscv

PROGRAM_START = 24 << 10  # higher leaves more room for the image, and less for the program
_LOWEST_START = 8 << 10
_STACK_BYTES = 4 << 10
_SEMIHOSTING_CALL = re.compile(re.escape(struct.pack("<3I", *SEMIHOSTING_CALL)))
_ADVICE = "give `soc` its sources, or link it as docs/soc.md says"


def build_for_soc(sources: Sequence[Path], elf: Path, flags: Sequence[str] = ()) -> None:
    """Its data follow its code, and its heap is what that and the stack leave."""

    def link(data: int, end: int, *more: str) -> None:
        symbols = {"__flash": PROGRAM_START, "__flash_size": data - PROGRAM_START}
        symbols |= {"__ram": data, "__ram_size": end - data, "__stack_size": _STACK_BYTES}
        build_riscv(sources, elf, "rv32im", [*flags, *more], layout=symbols)

    # The linker fails if code that it has yet to shrink is within reach of the global pointer.
    link(256 << 20, 512 << 20, "-Wl,--no-relax")
    segments = read_elf(elf).segments
    code_end = max(each.load_address + len(each.data) for each in segments if each.data)
    data = -(-code_end // 16) * 16 + 16
    needed = data - PROGRAM_START + sum(each.size for each in segments if each.writable)
    if PROGRAM_START + needed > RAM_BYTES:
        raise InputError(
            f"the program needs {needed:,} bytes with its stack, "
            f"and the SoC has {RAM_BYTES - PROGRAM_START:,} for it"
        )
    link(data, RAM_BYTES)


@dataclass(frozen=True)
class SocProgram:
    elf: Program

    def __post_init__(self) -> None:
        elf = self.elf
        if elf.isa != RV32 or elf.extensions & {"a", "c"}:
            raise InputError(f"the SoC's core runs RV32IM, and {elf.path} needs more; {_ADVICE}")
        spans = [(each.address, each.end) for each in elf.segments]
        spans += [(each.load_address, each.load_address + len(each.data)) for each in elf.segments]
        low, high = min(spans)[0], max(elf.symbols.get("__stack", 1 << 32), *(e for _, e in spans))
        if low < _LOWEST_START or high > RAM_BYTES:
            raise InputError(
                f"{elf.path} must lie between {_LOWEST_START:#x} and {RAM_BYTES:#x}, "
                f"with the top of its stack in the symbol __stack; {_ADVICE}"
            )

    @property
    def spill_area(self) -> int:
        """As on the model, where images are made. All below it is the firmware's."""
        return spill_area(self.elf) or 0

    @cached_property
    def read_only(self) -> Range:
        """Its first segment, if that holds only code and constants."""
        first = self.elf.segments[0]
        return first.address, first.address if first.writable else first.end

    def is_read_only(self, start: int, end: int) -> bool:
        return self.read_only[0] <= start and end <= self.read_only[1]

    @property
    def semihosting_calls(self) -> list[int]:
        """The address of each one's `ebreak`."""
        return [
            segment.address + call.start() + 4
            for segment in self.elf.segments
            for call in _SEMIHOSTING_CALL.finditer(segment.data)
            if segment.executable and (segment.address + call.start()) % 4 == 0
        ]

    def word(self, address: int) -> int:
        return int.from_bytes(self.elf.read(address, 4) or b"", "little")
