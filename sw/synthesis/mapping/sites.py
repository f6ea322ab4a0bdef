"""The places where a task can run: elements, lanes, and the commit unit's ports."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import get_args

from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.rtl.dna_fabric.topology import (
    Kind,
    address_sources,
    edge_sources,
    elements,
    write_port,
    write_ports,
)
from systemorph.rtl.dna_fabric.words import TARGET_PORT, Opcode, Shift, Unit
from systemorph.sw.synthesis.graph.dataflow import Dataflow, Probe, Write
from systemorph.sw.synthesis.mapping.netlist import Port, Role, Task
from systemorph.sw.synthesis.mapping.work import Operation, Transfer

KINDS = {
    Role.ALU: (Kind.SMA, Kind.AMAM),
    Role.PRODUCT: (Kind.AMAM,),
    Role.LOOKUP: (Kind.RAM,),
    Role.DELAY: (Kind.DEL,),
    Role.BRIDGE: (Kind.BRIDGE,),
    Role.LOAD: (Kind.LD,),
}
# Each opcode that can take its operands the other way round, and the opcode that it then is.
MIRRORED = {
    Opcode.SUB: Opcode.RSB,
    Opcode.RSB: Opcode.SUB,
    **{opcode: opcode for opcode in (Opcode.ADD, Opcode.AND, Opcode.OR, Opcode.XOR)},
}
OPPOSITE: dict[Port, Port] = {"a": "b", "b": "a", "base": "index", "index": "base"}
_MIRRORABLE = {Operation(opcode) for opcode in MIRRORED}  # with no shift, and not conditional
_ELEMENT_PORTS: tuple[Port, ...] = ("a", "b", "c")


@dataclass(frozen=True, eq=False)
class Site:
    name: str
    unit: Unit
    index: int  # in its unit; for one with an output, that is among the elements too
    slots: int
    sources: Mapping[Port, Mapping[int, int]]  # each input's number for each element that it sees
    buffered: bool = False  # whether its inputs have register files
    kind: Kind | None = None


def can_mirror(task: Task) -> bool:
    """Whether a task's first two inputs can change places."""
    work = task.work
    if isinstance(work, Transfer):
        return work.scale == 0
    return isinstance(work, Operation) and work in _MIRRORABLE


class Sites:
    def __init__(self, geometry: Geometry) -> None:
        def numbered(choices: tuple[int, ...]) -> dict[int, int]:
            return {element: number for number, element in enumerate(choices, start=1)}

        self._geometry = geometry
        shared, lane_slots = geometry.shared, geometry.lane_slots
        edge = dict.fromkeys(get_args(Port), numbered(edge_sources(geometry)))
        lane = dict.fromkeys(get_args(Port), numbered(address_sources(geometry)))
        lane["value"] = edge["value"]
        self.elements = [
            Site(each.name, Unit.LOAD, each.index, lane_slots, lane, shared, each.kind)
            if each.kind is Kind.LD
            else Site(
                *(each.name, Unit.ELEMENT, each.index, geometry.slots),
                dict(zip(_ELEMENT_PORTS, map(numbered, each.inputs), strict=False)),
                *(shared, each.kind),
            )
            for each in elements(geometry)
        ]
        self.by_role = {
            role: [site for site in self.elements if site.kind in kinds]
            for role, kinds in KINDS.items()
        }
        self.by_role[Role.STORE] = [
            Site(f"st{number}", Unit.STORE, number, lane_slots, lane, shared)
            for number in range(geometry.store_lanes)
        ]
        self._probes = [Site("commit", Unit.PROBE, n, 1, edge) for n in range(geometry.probes)]
        slots = {port: len(registers) for port, registers in write_ports(geometry).items()}
        if geometry.resident:
            slots = dict.fromkeys([*slots, TARGET_PORT], geometry.slots)
        self._ports = {
            (role, port): Site("commit", unit, port, slots[port], edge)
            for role, unit in (
                (Role.WRITE, Unit.WRITE_BACK),
                (Role.WRITE_ENABLE, Unit.WRITE_ENABLE),
            )
            for port in slots
        }

    def of(self, task: Task, flow: Dataflow) -> list[Site]:
        """Where the task could run. In the commit unit there is no choice."""
        match task.work:
            case Probe() as probe:
                return [self._probes[flow.probes.index(probe)]]
            case Operation(shift=Shift(), amount=0) if not self._geometry.smas_shift_by_a:
                return self.by_role[Role.PRODUCT]
            case Write(register):
                return [self._ports[task.role, write_port(self._geometry, register)]]
        return self.by_role[task.role]


@cache
def sites_of(geometry: Geometry) -> Sites:
    return Sites(geometry)
