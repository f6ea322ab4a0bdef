"""What an image holds, and what ties it to one program and one array."""

import hashlib
import struct
import zlib
from dataclasses import dataclass
from enum import EnumType
from typing import NamedTuple

from amaranth import Shape
from amaranth.lib import data

from systemorph.rtl.dna_fabric import latencies, words
from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.rtl.dna_fabric.resident.pools import configuration_bits, dispatch_entries
from systemorph.rtl.dna_fabric.topology import write_ports
from systemorph.sw.isa.instruction_set import Stub
from systemorph.sw.isa.location import Location
from systemorph.sw.optimiser.records import ContextRecord
from systemorph.sw.synthesis.graph.nodes import Table
from systemorph.sw.synthesis.mapping.sites import sites_of
from systemorph.sw.toolchain.elf import Program


class TableCopy(NamedTuple):
    """Where contexts expect a table. Its content is the guest's own, and in no image."""

    element: int
    base: int
    table: Table

    def displaces(self, other: "TableCopy") -> bool:
        return (
            self != other
            and self.element == other.element
            and self.base < other.base + other.table.entries
            and other.base < self.base + self.table.entries
        )


@dataclass(frozen=True, kw_only=True)
class ImageRegion:
    patches: dict[Location, Stub]  # the first is at its head
    contexts: dict[int, list[int]]  # configuration words, by number
    constants: dict[int, bytes]  # the code and literals that they were made from, by address
    tables: list[TableCopy]
    hot_path: list[Location]  # this and the figures are only for reports
    figures: list[ContextRecord]

    @property
    def head(self) -> Location:
        return next(iter(self.patches))


@dataclass(frozen=True, kw_only=True)
class Image:
    program: bytes  # see program_digest
    geometry: Geometry
    revision: int  # see array_revision
    regions: list[ImageRegion]


def program_digest(program: Program) -> bytes:
    """Of what is loaded, so that stripping or renaming the ELF file changes nothing."""
    digest = hashlib.sha256(struct.pack("<I", program.entry))
    for each in program.segments:
        digest.update(
            struct.pack("<4I", each.address, each.load_address, each.size, len(each.data))
        )
        digest.update(each.data)
    return digest.digest()


def array_revision(geometry: Geometry) -> int:
    """Changes with what configuration words mean: their fields, the wiring and the latencies."""
    sites = [site for sites in sites_of(geometry).by_role.values() for site in sites]
    facts: list[object] = [
        [_constants(module) for module in (words, latencies)],
        [(site.name, site.index, site.sources) for site in sites],
        write_ports(geometry),
        [latencies.product(geometry, partials) for partials in range(1, 5)],
    ]
    if geometry.resident:
        facts += [configuration_bits(geometry), dispatch_entries(geometry, 0x9E3779B1)]
    return zlib.crc32(repr(facts).encode())


def _constants(module: object) -> list[tuple[str, object]]:
    return [(name, _plain(value)) for name, value in sorted(vars(module).items()) if name.isupper()]


def _plain(value: object) -> object:
    """Without Amaranth's own `repr`s, which may change between its releases."""
    if isinstance(value, data.Layout):
        return [(name, field.offset, _plain(field.shape)) for name, field in value]
    if isinstance(value, EnumType):
        return {name: member.value for name, member in dict(value.__members__).items()}  # type: ignore[var-annotated]
    return (value.width, value.signed) if isinstance(value, Shape) else value
