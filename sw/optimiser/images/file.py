"""`program.dna`: a header, the regions as 32-bit words, notes in JSON, and a checksum."""

import io
import struct
import zlib
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field, ValidationError

from systemorph.rtl.dna_fabric.geometry import Geometry, as_preset
from systemorph.rtl.dna_fabric.registers import CAUSES
from systemorph.rtl.dna_fabric.words import (
    CONTEXT_WORDS,
    FLAGS_REGISTER,
    MAX_INTERVAL,
    WORD,
    WORD_BYTES,
)
from systemorph.sw.errors import InputError
from systemorph.sw.isa.instruction_set import FIRST_SPILL, SPILL_BYTES, Stub
from systemorph.sw.isa.location import Location
from systemorph.sw.optimiser.images.image import (
    Image,
    ImageRegion,
    TableCopy,
    array_revision,
    program_digest,
)
from systemorph.sw.optimiser.records import ContextRecord
from systemorph.sw.synthesis.errors import Limit
from systemorph.sw.synthesis.graph.nodes import Table
from systemorph.sw.toolchain.elf import Program

VERSION = 1
MOST_BYTES = 16 << 20  # the most contexts that any array names take 4 MB

_MAGIC = b"\x89DNA\r\n\x1a\n"  # as PNG's, which a transfer as text does not survive
_HEADER = struct.Struct("<8sII32sII")  # magic, version, length, program, revision, notes' offset
_CHECKSUM = struct.Struct("<I")
_STUB_REGISTERS = *range(FLAGS_REGISTER + 1), *range(FIRST_SPILL, FIRST_SPILL + SPILL_BYTES // 4)
_Word = Annotated[int, Field(ge=0, lt=1 << 32)]


class _ContextNotes(BaseModel, strict=True):
    head: _Word
    instructions: _Word
    unrolled: _Word
    interval: Annotated[int, Field(ge=1, le=MAX_INTERVAL)] | None
    lower_bound: _Word | None
    limited_by: Limit | None
    latency: _Word
    elements: dict[str, _Word]
    code: list[_Word]
    slots: list[tuple[str, _Word, _Word]] = []
    branches: Annotated[list[_Word], Field(max_length=CAUSES)] = []


class _RegionNotes(BaseModel, strict=True):
    hot_path: list[_Word]
    contexts: list[_ContextNotes]


class _Notes(BaseModel, strict=True):
    geometry: dict[str, int]
    regions: list[_RegionNotes]


def encode(image: Image) -> bytes:
    parameters = {name: value for name, value in asdict(image.geometry).items() if name != "name"}
    described = [
        _RegionNotes(
            hot_path=list(region.hot_path),
            contexts=[_ContextNotes(**vars(each)) for each in region.figures],
        )
        for region in image.regions
    ]
    notes = _Notes(geometry=parameters, regions=described).model_dump_json().encode()
    notes += b" " * (-len(notes) % 4)
    regions = _list([encode_region(region) for region in image.regions])
    notes_at = _HEADER.size + len(regions)
    length = notes_at + len(notes) + _CHECKSUM.size
    header = _HEADER.pack(_MAGIC, VERSION, length, image.program, image.revision, notes_at)
    content = header + regions + notes
    return content + _CHECKSUM.pack(zlib.crc32(content))


def encode_region(region: ImageRegion) -> bytes:
    patches = [
        _words(at, stub.context) + _registers(stub, stub.sent) + _registers(stub, stub.taken)
        for at, stub in region.patches.items()
    ]
    contexts = [
        _words(number) + _list([word.to_bytes(WORD_BYTES, "little") for word in words])
        for number, words in region.contexts.items()
    ]
    constants = [
        _words(address, len(content)) + content + bytes(-len(content) % 4)
        for address, content in region.constants.items()
    ]
    tables = [_words(element, base, *table) for element, base, table in region.tables]
    return b"".join(map(_list, (patches, contexts, constants, tables)))


def _registers(stub: Stub, registers: list[int]) -> bytes:
    return _list([struct.pack("<2H", each, stub.renamed.get(each, 0)) for each in registers])


def _words(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}I", *values)


def _list(items: Sequence[bytes]) -> bytes:
    return _words(len(items)) + b"".join(items)


def read_image(path: Path) -> Image:
    try:
        if path.exists() and not path.is_file():
            raise ValueError("it is not a file")
        with path.open("rb") as file:
            return decode(file.read(MOST_BYTES + 1))
    except OSError as error:
        raise InputError(f"cannot read the image {path}: {error.strerror}") from None
    except ValueError as error:
        raise InputError(f"cannot use the image {path}: {error}") from None


def require_fit(image: Image, program: Program) -> None:
    if image.program != program_digest(program):
        raise InputError(
            f"the image was made for another program than {program.path}, or for another build "
            "of it; make a new one with `systemorph map`"
        )
    stubs = [stub for region in image.regions for stub in region.patches.values()]
    moved = [stub.guest_register(each) for stub in stubs for each in (*stub.sent, *stub.taken)]
    if max(moved, default=0) >= len(program.isa.registers) + bool(program.isa.flags):
        raise InputError("the image is malformed: a stub's registers are not the program's")
    if image.revision != array_revision(image.geometry):
        raise InputError(
            "the image was made for another revision of the array's hardware; "
            "make a new one with `systemorph map`"
        )


def decode(content: bytes) -> Image:
    """Raises ValueError with the cause."""
    if not content.startswith(_MAGIC[:4]):
        raise ValueError("it is not an image; `systemorph map` writes one as program.dna")
    if len(content) > MOST_BYTES:
        raise ValueError(f"it is longer than {MOST_BYTES >> 20} MB")
    if len(content) < _HEADER.size + _CHECKSUM.size:
        raise ValueError("it is damaged: it ends within its header")
    magic, version, length, program, revision, notes_at = _HEADER.unpack_from(content)
    if magic != _MAGIC:
        raise ValueError("it is damaged: its signature was changed, as by a transfer as text")
    if length != len(content):
        raise ValueError(
            f"it is damaged: it has {len(content):,} bytes, and should have {length:,}"
        )
    content, checksum = content[: -_CHECKSUM.size], content[-_CHECKSUM.size :]
    if checksum != _CHECKSUM.pack(zlib.crc32(content)):
        raise ValueError("it is damaged: its checksum is wrong")
    if version != VERSION:
        raise ValueError(f"it has version {version}, and this systemorph reads version {VERSION}")
    try:
        notes = _Notes.model_validate_json(content[notes_at:])
        geometry = _geometry(notes.geometry)
        regions = _Reader(content[_HEADER.size : notes_at], geometry).regions(notes.regions)
    except ValidationError as error:
        raise ValueError(f"its notes are not valid: {error.errors()[0]['msg']}") from None
    return Image(program=program, geometry=geometry, revision=revision, regions=regions)


def _geometry(parameters: dict[str, int]) -> Geometry:
    try:
        geometry = Geometry(name="custom", **parameters)
    except TypeError:
        raise ValueError("its geometry has other parameters than this systemorph's") from None
    return as_preset(geometry)


def _require(condition: object, what: str) -> None:
    if not condition:
        raise ValueError(f"it is malformed: {what}")


class _Reader:
    """The checksum was right, so what is refused here was written wrongly."""

    def __init__(self, content: bytes, geometry: Geometry) -> None:
        self._stream = io.BytesIO(content)
        self._geometry = geometry

    def regions(self, notes: list[_RegionNotes]) -> list[ImageRegion]:
        _require(self._word() == len(notes), "its notes are of other regions")
        regions = [self._region(each) for each in notes]
        _require(not self._stream.read(1), "its regions end before its notes begin")
        patches = [at for region in regions for at in region.patches]
        contexts = [number for region in regions for number in region.contexts]
        _require(len(set(patches)) == len(patches), "two regions patch one place")
        _require(len(set(contexts)) == len(contexts), "two regions have one context")
        return regions

    def _region(self, notes: _RegionNotes) -> ImageRegion:
        region = ImageRegion(
            patches=dict(self._patch() for _ in range(self._word())),
            contexts=dict(self._context() for _ in range(self._word())),
            constants=dict(self._constant() for _ in range(self._word())),
            tables=[self._table() for _ in range(self._word())],
            hot_path=list(map(Location, notes.hot_path)),
            figures=[
                ContextRecord(**{**dict(each), "code": list(map(Location, each.code))}, tasks=[])
                for each in notes.contexts
            ],
        )
        entered = {stub.context for stub in region.patches.values()}
        _require(entered and entered <= set(region.contexts), "a region has no way in")
        _require(len(region.figures) == len(region.contexts), "its notes are of other contexts")
        return region

    def _patch(self) -> tuple[Location, Stub]:
        location, context = Location(self._word()), self._word()
        sent, taken = self._registers(), self._registers()
        renamed = {register: guests for register, guests in (sent | taken).items() if guests}
        return location, Stub(list(sent), context, list(taken), renamed)

    def _registers(self) -> dict[int, int]:
        """The array's, each with the guest's if that differs, or else 0."""
        pairs = [struct.unpack("<2H", self._take(4)) for _ in range(self._word())]
        registers = [register for register, _ in pairs]
        known = sorted(set(registers).intersection(_STUB_REGISTERS))
        _require(registers == known, "a stub's registers are not the array's, in order")
        return dict(pairs)

    def _context(self) -> tuple[int, list[int]]:
        number = self._word()
        words = [int.from_bytes(self._take(WORD_BYTES), "little") for _ in range(self._word())]
        _require(number < self._geometry.contexts, f"the array has no context {number}")
        ends = 0 < len(words) <= CONTEXT_WORDS and words[-1] >> WORD["final"].offset & 1
        _require(ends, f"context {number} has no end")
        return number, words

    def _constant(self) -> tuple[int, bytes]:
        address, length = self._word(), self._word()
        _require(length, "a constant is empty")
        return address, self._take(length + -length % 4)[:length]

    def _table(self) -> TableCopy:
        element, base, address, stride, entries, size, signed = (self._word() for _ in range(7))
        _require(size in (1, 2, 4) and stride and entries, "a table has no shape")
        fits = element < 256 and base + entries <= self._geometry.ram_words and self._geometry.rams
        _require(fits, "a table lies outside the RAM elements")
        return TableCopy(element, base, Table(address, stride, entries, size, bool(signed)))

    def _word(self) -> int:
        return int.from_bytes(self._take(4), "little")

    def _take(self, length: int) -> bytes:
        content = self._stream.read(length)
        _require(len(content) == length, "its regions run into its notes")
        return content
