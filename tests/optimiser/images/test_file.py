import hashlib
import json
import random
import struct
import subprocess
import zlib
from contextlib import suppress
from dataclasses import replace

import pytest

from systemorph.rtl.dna_fabric import latencies
from systemorph.sw.errors import InputError
from systemorph.sw.optimiser.images.file import MOST_BYTES, decode, encode, read_image, require_fit
from systemorph.sw.toolchain.elf import read_elf
from tests.optimiser.fakes import FakeSystem, with_tables
from tests.optimiser.images.shipping import image_of


@pytest.fixture(scope="module")
def system():
    system = with_tables(a=0, b=1024)
    system.patch("a")
    system.patch("b")
    return system


@pytest.fixture(scope="module")
def content(system):
    return encode(image_of(system))


def resealed(content):
    return content[:-4] + struct.pack("<I", zlib.crc32(content[:-4]))


def test_the_layout_is_the_manuals(system, content):
    magic, version, length, digest, _, notes_at, regions, patches, head = struct.unpack_from(
        "<8sII32s5I", content
    )
    assert (magic, version, length) == (b"\x89DNA\r\n\x1a\n", 1, len(content))
    assert (regions, patches, head) == (2, 1, system.head("a"))
    assert content == resealed(content)
    assert json.loads(content[notes_at:-4])["geometry"]["ram_words"] == 512
    (code,) = system.guest.program.segments
    figures = system.guest.program.entry, code.address, code.load_address, code.size, code.size
    assert digest == hashlib.sha256(struct.pack("<5I", *figures) + code.data).digest()


def test_what_is_read_is_what_the_optimiser_installed(system, content):
    regions = decode(content).regions
    assert {at: s for region in regions for at, s in region.patches.items()} == system.guest.patches
    assert {n: w for region in regions for n, w in region.contexts.items()} == system.array.contexts


def test_any_flipped_bit_and_any_cut_is_refused(content):
    for at in range(len(content)):
        flipped = content[:at] + bytes([content[at] ^ 1 << at % 8]) + content[at + 1 :]
        for damaged in flipped, content[:at]:
            with pytest.raises(ValueError, match="damaged" if at > 3 else "not an image"):
                decode(damaged)


def test_nonsense_under_a_right_checksum_raises_nothing_else(content):
    chance, accepted = random.Random(1), 0
    for at in range(56, len(content) - 4, 4):
        word = chance.choice([0, 1, 16, 1 << 31, 0xFFFF_FFFF, chance.getrandbits(32)])
        with suppress(ValueError):
            decode(resealed(content[:at] + struct.pack("<I", word) + content[at + 4 :]))
            accepted += 1
    assert accepted < len(content) // 8


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda content: b"", "not an image"),
        (lambda content: content.replace(b"\r\n", b"\n"), "as text"),
        (lambda content: content + b"\n", "should have"),
        (lambda content: content + bytes(MOST_BYTES), "longer than 16 MB"),
        (lambda content: resealed(content[:8] + b"\2" + content[9:]), "version 2"),
        (lambda content: resealed(content.replace(b'"banks":16', b'"banks":99')), "banks must"),
        (lambda content: resealed(content.replace(b'"banks"', b'"tanks"')), "other parameters"),
    ],
)
def test_a_refusal_names_the_file_and_the_cause(content, change, cause, tmp_path):
    (path := tmp_path / "my.dna").write_bytes(change(content))
    with pytest.raises(InputError, match=rf"my\.dna: .*{cause}"):
        read_image(path)


def test_an_image_fits_its_program_even_stripped_and_no_other(system, content, tmp_path):
    stripped = tmp_path / "stripped.elf"
    subprocess.run(["arm-none-eabi-strip", system.guest.program.path, "-o", stripped], check=True)
    require_fit(decode(content), read_elf(stripped))
    for other in FakeSystem(), with_tables(a=0, b=1028):
        with pytest.raises(InputError, match="another program"):
            require_fit(decode(content), other.guest.program)


def test_an_image_does_not_fit_other_wiring_or_timing(system, content, monkeypatch):
    image = decode(content)
    rewired = replace(image, geometry=replace(image.geometry, smas=7))
    with pytest.raises(InputError, match="another revision"):
        require_fit(rewired, system.guest.program)
    monkeypatch.setattr(latencies, "LOOKUP", 2)
    with pytest.raises(InputError, match="another revision"):
        require_fit(image, system.guest.program)
