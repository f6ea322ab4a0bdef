"""A program as the console gets it: from a linked ELF, or from a `.gba` image."""

from dataclasses import dataclass
from pathlib import Path

from systemorph.sw.errors import InputError
from systemorph.sw.toolchain.elf import Program

ROM_START, ROM_BYTES = 0x0800_0000, 32 << 20
MAX_SAVE_BYTES = (128 << 10) + 16  # the largest flash, and the clock that mGBA appends

_IMAGE_SUFFIXES = (".gba", ".agb", ".mb")
_HEADER_BYTES = 192
_BRANCH = 0xEA  # the top byte of the instruction that a cartridge starts with


@dataclass(frozen=True)
class Cartridge:
    """An image's `program` has no segments, symbols or entry."""

    program: Program
    rom: bytes

    @classmethod
    def of(cls, program: Program) -> "Cartridge":
        rom = bytearray(_HEADER_BYTES)
        for segment in program.segments:
            if segment.data and 0 <= (offset := segment.load_address - ROM_START) < ROM_BYTES:
                rom += bytes(max(0, offset - len(rom)))
                rom[offset : offset + len(segment.data)] = segment.data
        return cls(program, bytes(rom))


def is_image(path: Path, on_console: bool) -> bool:
    suffix = path.suffix.lower()
    if suffix not in _IMAGE_SUFFIXES and not (on_console and suffix == ".bin"):
        return False
    return path.is_file() and read_limited(path, ROM_BYTES, "a cartridge")[:4] != b"\x7fELF"


def read_image(path: Path) -> Cartridge:
    rom = read_limited(path, ROM_BYTES, "a cartridge")
    if len(rom) < 4 or rom[3] != _BRANCH:
        raise InputError(
            f"{path} is not a Game Boy Advance image, which starts with a branch; "
            "`arm-none-eabi-objcopy -O binary` makes one from an ELF file"
        )
    return Cartridge(Program(path, 0, (), (), {}, ()), rom.ljust(_HEADER_BYTES, b"\0"))


def read_save(path: Path) -> bytes:
    return read_limited(path, MAX_SAVE_BYTES, "save memory")


def read_limited(path: Path, most: int, what: str) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(most + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if len(content) > most:
        raise InputError(f"{path} is too long for {what}; the limit is {most >> 10:,} KB")
    return content
