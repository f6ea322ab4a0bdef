"""A resident array's configuration RAM: how many words each unit holds, and which of their bits.

Each unit has one pool of words for all contexts, of which each takes what it needs.
"""

from collections.abc import Iterator
from typing import Any

from amaranth.lib import data

from systemorph.rtl.dna_fabric import words
from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.rtl.dna_fabric.topology import Kind, elements, write_ports
from systemorph.rtl.dna_fabric.words import FLAGS_REGISTER, TARGET_PORT, Unit

DISPATCH_WAYS = 2

# In eighths of `pool_words`, after the use that programs make of each.
_EIGHTHS = {
    Kind.SMA: 8,
    Kind.AMAM: 8,
    Kind.DEL: 4,
    Kind.BRIDGE: 4,
    Kind.RAM: 1,
    Kind.LD: 9,
    Unit.STORE: 14,
    Unit.WRITE_BACK: 11,
    Unit.WRITE_ENABLE: 1,
}
_PORT_EIGHTHS = {FLAGS_REGISTER: 14, TARGET_PORT: 7}
_PROBE_SIXTEENTHS = (16, 12, 9, 7, 5, 4, 4, 3, 3, 3, 2)  # of the contexts; few have many probes
_ELEMENT_WORDS = {Kind.RAM: words.LOOKUP, Kind.DEL: words.DELAY, Kind.BRIDGE: words.DELAY}


def dispatch_entries(geometry: Geometry, location: Any) -> list[Any]:
    """Where a location may be in each way of the dispatch table, for a number or for a signal."""
    hashes = location >> 1 ^ location >> 10, location >> 2 ^ location >> 6 ^ location >> 14
    return [each & geometry.contexts - 1 for each in hashes]


def pool_depth(geometry: Geometry, unit: Unit, index: int) -> int:
    if unit is Unit.HEADER:
        return geometry.contexts
    if unit is Unit.PROBE:
        share = _PROBE_SIXTEENTHS[min(index, len(_PROBE_SIXTEENTHS) - 1)]
        return max(min(geometry.contexts, 16), geometry.contexts * share // 16)
    kind = elements(geometry)[index].kind if unit in (Unit.ELEMENT, Unit.LOAD) else unit
    eighths = _PORT_EIGHTHS.get(index) if unit is Unit.WRITE_BACK else None
    return max(geometry.slots, geometry.pool_words * (eighths or _EIGHTHS[kind]) // 8)


def stored_bits(geometry: Geometry, layout: data.Layout, unit: Unit, index: int) -> list[range]:
    """The runs of a word's bits that can matter in this unit. The others read as zero."""
    widths = {"source": len(elements(geometry)).bit_length()}
    if unit is Unit.WRITE_BACK:
        widths |= {FLAGS_REGISTER: {"constant": 4}, TARGET_PORT: {"constant": 0}}.get(index, {})

    def fields(layout: data.Layout, offset: int) -> Iterator[range]:
        for name, field in layout:
            start = offset + field.offset
            if isinstance(field.shape, data.StructLayout):
                yield from fields(field.shape, start)
            else:
                yield range(start, start + min(field.width, widths.get(str(name), field.width)))

    runs: list[range] = []
    for bits in filter(None, fields(layout, 0)):
        start = runs.pop().start if runs and runs[-1].stop == bits.start else bits.start
        runs.append(range(start, bits.stop))
    return runs


def configuration_bits(geometry: Geometry) -> int:
    """All of it: the words, where each context's begin in each pool, and the dispatch table."""
    units: list[tuple[data.StructLayout, Unit, int]] = [(words.HEADER, Unit.HEADER, 0)]
    for each in elements(geometry):
        if each.kind is Kind.LD:
            units.append((words.RESIDENT_LOAD, Unit.LOAD, each.index))
        else:
            units.append((_ELEMENT_WORDS.get(each.kind, words.ALU), Unit.ELEMENT, each.index))
    ports = list(write_ports(geometry))
    for layout, unit, indices in (
        (words.RESIDENT_STORE, Unit.STORE, range(geometry.store_lanes)),
        (words.RESIDENT_PROBE, Unit.PROBE, range(geometry.probes)),
        (words.RESIDENT_WRITE_BACK, Unit.WRITE_BACK, [*ports, TARGET_PORT]),
        (words.WRITE_ENABLE, Unit.WRITE_ENABLE, ports),
    ):
        units += [(layout, unit, index) for index in indices]

    total = DISPATCH_WAYS * geometry.contexts * words.DISPATCH.size
    for layout, unit, index in units:
        depth = pool_depth(geometry, unit, index)
        total += depth * (1 + sum(map(len, stored_bits(geometry, layout, unit, index))))
        start_bits = 0 if unit is Unit.HEADER else (depth - 1).bit_length()
        total += geometry.contexts * (1 + start_bits)
    return total
