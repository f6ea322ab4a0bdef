"""The table from which the fabric's shell tells waveforms what each unit is running.

For each context it has a heading that the shell fills in, the location of each probe's branch, and
for each phase and unit a stage and the location of an instruction. Location 0 is none.
"""

import struct
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.rtl.dna_fabric.registers import CAUSES
from systemorph.rtl.dna_fabric.topology import Kind, elements
from systemorph.rtl.dna_fabric.words import MAX_INTERVAL
from systemorph.sim.dap.buffers import sparse_buffer

HELPER = 0xFFFF_FFFF  # the location of a task that stands for no instruction

_HEADING, _SLOT = struct.Struct("<QI"), struct.Struct("<II")
_BRANCHES = struct.Struct(f"<{CAUSES}I")
_SLOTS_AT = _HEADING.size + _BRANCHES.size


class Sighting(NamedTuple):
    """Of a context, in a recording."""

    first_time: int
    clocks: int


def annotated_units(geometry: Geometry) -> list[str]:
    """In the order of the shell's `units`. DELs and bridges only hold values."""
    names = [each.name for each in elements(geometry) if each.kind not in (Kind.DEL, Kind.BRIDGE)]
    return [*names, *(f"st{lane}" for lane in range(geometry.store_lanes))]


def layout_constants(geometry: Geometry) -> dict[str, int]:
    units = len(annotated_units(geometry))
    return {
        "UNITS": units,
        "CONTEXT_BYTES": _SLOTS_AT + MAX_INTERVAL * units * _SLOT.size,
        **{"FIRST_TIME_AT": 0, "RECORDED_AT": 8, "BRANCHES_AT": _HEADING.size},
        "SLOTS_AT": _SLOTS_AT,
    }


class Annotations:
    def __init__(self, geometry: Geometry) -> None:
        self._units = {name: place for place, name in enumerate(annotated_units(geometry))}
        self._size = layout_constants(geometry)["CONTEXT_BYTES"]
        self.buffer = sparse_buffer(geometry.contexts * self._size)

    def describe(
        self,
        context: int,
        interval: int | None,
        slots: Iterable[tuple[str, int, int]],
        branches: Sequence[int],
    ) -> None:
        """A slot is a unit, a clock of the iteration, and a location."""
        table = bytearray(self._size)
        _BRANCHES.pack_into(table, _HEADING.size, *branches, *[0] * (CAUSES - len(branches)))
        for unit, clock, location in slots:
            if unit in self._units:
                stage, phase = divmod(clock, interval or MAX_INTERVAL)
                at = _SLOTS_AT + _SLOT.size * (phase * len(self._units) + self._units[unit])
                _SLOT.pack_into(table, at, stage, location or HELPER)
        self.buffer[context * self._size : (context + 1) * self._size] = table

    def sighting(self, context: int) -> Sighting:
        """Since it was described."""
        return Sighting(*_HEADING.unpack_from(self.buffer, context * self._size))
