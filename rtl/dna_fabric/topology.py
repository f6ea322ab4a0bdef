"""Which element sits in which segment, and which outputs each input can pick from.

An element sees a fixed part of its own segment and of the load lanes. A value enters another
segment through a bridge, which is a register, so a crossing costs a clock. The memory lanes and the
commit unit sit at the edge of the array and see every output.
"""

import hashlib
from dataclasses import dataclass
from enum import Enum
from functools import cache

from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.rtl.dna_fabric.words import FLAGS_REGISTER


class Kind(Enum):
    SMA = "sma"
    AMAM = "amam"
    DEL = "del"
    RAM = "ram"
    BRIDGE = "bridge"
    LD = "ld"


_INPUTS = {Kind.SMA: 3, Kind.AMAM: 3, Kind.DEL: 1, Kind.RAM: 1, Kind.BRIDGE: 1, Kind.LD: 0}
# Block RAM answers too late in a clock for a shifter, a multiplier or an ALU's predicate.
_LONG_PATHS = ((Kind.SMA, 1), (Kind.SMA, 2), *((Kind.AMAM, port) for port in range(3)))


@dataclass(frozen=True)
class Element:
    """One output of the array. Source number k + 1 of input i is element `inputs[i][k]`."""

    index: int
    kind: Kind
    name: str
    segment: int | None  # None for a load lane
    inputs: tuple[tuple[int, ...], ...]


@cache
def elements(geometry: Geometry) -> tuple[Element, ...]:
    counts = {
        Kind.LD: geometry.load_lanes,
        Kind.SMA: geometry.smas,
        Kind.AMAM: geometry.amams,
        Kind.DEL: geometry.delays,
        Kind.RAM: geometry.rams,
        Kind.BRIDGE: geometry.bridges * geometry.segments,
    }
    sites = [
        (kind, f"{kind.value}{number}", None if kind is Kind.LD else number % geometry.segments)
        for kind, count in counts.items()
        for number in range(count)
    ]

    def choices(index: int, port: int) -> tuple[int, ...]:
        kind, name, segment = sites[index]
        if kind is Kind.BRIDGE:
            always = []
            optional = [
                other
                for other, (other_kind, _, other_segment) in enumerate(sites)
                if other_segment not in (segment, None) and other_kind is not Kind.BRIDGE
            ]
        else:
            # An accumulator feeds itself, and a load's lane is fixed before placement.
            always = [*range(geometry.load_lanes)]
            if kind in (Kind.SMA, Kind.AMAM):
                always.append(index)
            optional = [
                other for other, site in enumerate(sites) if site[2] == segment and other != index
            ]
        if geometry.shared and (kind, port) in _LONG_PATHS:
            optional = [other for other in optional if sites[other][0] is not Kind.RAM]
        # A hash scatters the wires evenly, and the same way on every machine.
        optional.sort(key=lambda other: hashlib.sha256(f"{name}.{port}.{other}".encode()).digest())
        return tuple(sorted((always + optional)[: geometry.input_sources - 1]))

    return tuple(
        Element(index, kind, name, segment, tuple(choices(index, p) for p in range(_INPUTS[kind])))
        for index, (kind, name, segment) in enumerate(sites)
    )


@cache
def edge_sources(geometry: Geometry) -> tuple[int, ...]:
    """The choices of an input of a lane or of the commit unit."""
    return tuple(element.index for element in elements(geometry) if element.kind is not Kind.BRIDGE)


@cache
def address_sources(geometry: Geometry) -> tuple[int, ...]:
    """The choices of a lane's base, index and predicate, which have long paths too."""
    late = Kind.RAM if geometry.shared else None
    return tuple(n for n in edge_sources(geometry) if elements(geometry)[n].kind is not late)


def write_port(geometry: Geometry, register: int) -> int:
    """The flags have a narrow port of their own.

    The others are skewed, since small functions use the first few registers and the last few.
    """
    ports = geometry.write_ports
    return register if register >= FLAGS_REGISTER else (register + register // ports) % ports


@cache
def write_ports(geometry: Geometry) -> dict[int, list[int]]:
    """The registers that each port writes back."""
    ports: dict[int, list[int]] = {}
    for register in range(FLAGS_REGISTER + 1):
        ports.setdefault(write_port(geometry, register), []).append(register)
    return ports
