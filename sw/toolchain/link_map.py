"""Reading GNU ld's map file: which input file each piece of a linked program came from."""

import re
from bisect import bisect_right
from dataclasses import dataclass

# A long section name pushes the rest of its entry onto the next line.
_INPUT_SECTION = re.compile(r"^ [^\s*]\S*\s+0x([0-9a-f]+) +0x([0-9a-f]+) (\S.*)$", re.MULTILINE)
_UNLOADED_SECTION = (" .debug", " .comment", " .ARM.attributes", " .stab")


@dataclass(frozen=True, slots=True, order=True)
class Piece:
    """An input section. `origin` is an object's path, or `archive(member)`."""

    address: int
    size: int
    origin: str


class LinkMap:
    def __init__(self, text: str) -> None:
        _, _, layout = text.partition("\nLinker script and memory map\n")
        self.pieces = sorted(
            Piece(int(match[1], 16), int(match[2], 16), match[3])
            for match in _INPUT_SECTION.finditer(layout)
            if int(match[2], 16) and not match[0].startswith(_UNLOADED_SECTION)
        )

    def piece_at(self, address: int) -> Piece | None:
        index = bisect_right(self.pieces, address, key=lambda piece: piece.address)
        piece = self.pieces[index - 1] if index else None
        return piece if piece and address < piece.address + piece.size else None
