"""The console's screen as a PNG file."""

import struct
import zlib

from systemorph.sim.gba.library import HEIGHT, WIDTH


def as_png(pixels: bytes) -> bytes:
    """From rows of red, green and blue."""
    rows = b"".join(b"\0" + pixels[at : at + 3 * WIDTH] for at in range(0, len(pixels), 3 * WIDTH))
    header = struct.pack(">2I5B", WIDTH, HEIGHT, 8, 2, 0, 0, 0)
    chunks = b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND"
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )
