"""The bytes that pass between a host and the SoC's bridge."""

import re
import struct
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from systemorph.rtl.soc.bridge import MOST_WORDS, Command
from systemorph.rtl.soc.memory_map import System, system

_LAST_LINE = re.compile(rb"(.*)\n\[exit (\d+) after (\d+) clocks\]\n", re.DOTALL)


class Ending(NamedTuple):
    stdout: bytes
    exit_code: int | None  # None, as are the clocks, if the program did not exit
    clocks: int | None


def loading(contents: Mapping[int, bytes]) -> bytes:
    """Stops the core, fills RAM and starts it. The bridge answers none of this."""
    stop, start = ({system(System.RUNNING): struct.pack("<I", value)} for value in (0, 1))
    return b"".join(
        command
        for step in (stop, contents, start)
        for address, content in step.items()
        for command in writes(address, content)
    )


def writes(address: int, content: bytes) -> Iterator[bytes]:
    for at in range(0, len(content), 4 * MOST_WORDS):
        piece = content[at : at + 4 * MOST_WORDS]
        yield _header(Command.WRITE, address + at, len(piece)) + swapped(piece)


def reads(address: int, size: int) -> Iterator[bytes]:
    """Each must have been answered before the next is sent."""
    for at in range(0, size, 4 * MOST_WORDS):
        yield _header(Command.READ, address + at, min(size - at, 4 * MOST_WORDS))


def swapped(content: bytes) -> bytes:
    """Between the order of bytes in memory and that on the line."""
    count = len(content) // 4
    return struct.pack(f">{count}I", *struct.unpack(f"<{count}I", content))


def ending(printed: bytes) -> Ending:
    if match := _LAST_LINE.fullmatch(printed):
        return Ending(match[1], int(match[2]), int(match[3]))
    return Ending(printed, None, None)


def _header(command: Command, address: int, size: int) -> bytes:
    return struct.pack(">BBI", command, size // 4, address // 4)
