"""A mapping's tasks as plain values, for people to read."""

from typing import NamedTuple

from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.rtl.dna_fabric.topology import elements
from systemorph.rtl.dna_fabric.words import FLAGS_REGISTER, Opcode
from systemorph.sw.synthesis.mapping.mapper import Mapping
from systemorph.sw.synthesis.mapping.netlist import ZERO, Constant, Register, Role, Task, Wire


class TaskLine(NamedTuple):
    role: str
    operation: str
    unit: str  # an element's name, a lane's, or "commit"
    clock: int  # in its iteration; for a DEL or a bridge, in the interval
    sources: tuple[int, ...]  # other lines
    carried: tuple[int, ...]  # lines of the iteration before
    fixed: tuple[str, ...]  # registers and constants


def list_tasks(mapping: Mapping, geometry: Geometry) -> list[TaskLine]:
    wiring, layout = mapping.wiring, elements(geometry)
    line_of = {task: line for line, task in enumerate(wiring.times)}
    units = {task: layout[index].name for task, index in mapping.placement.elements.items()}
    units |= {task: f"st{n}" for n, lane in enumerate(mapping.store_lanes) for task in lane}

    def feeding(task: Task, distance: int) -> tuple[int, ...]:
        ports = (port for port, wire in task.wires() if wire.distance == distance)
        return tuple(line_of[wiring.sources[task][port]] for port in ports)

    return [
        TaskLine(
            task.role.name.lower(),
            _operation(task),
            units.get(task, "commit"),
            clock,
            feeding(task, 0),
            feeding(task, 1),
            tuple(_fixed(o) for o in task.inputs.values() if not isinstance(o, Wire) and o != ZERO),
        )
        for task, clock in wiring.times.items()
    ]


def _register_name(number: int) -> str:
    return "flags" if number == FLAGS_REGISTER else f"r{number}"


def _fixed(operand: Register | Constant) -> str:
    return (
        f"{operand.value:#x}" if isinstance(operand, Constant) else _register_name(operand.number)
    )


def _operation(task: Task) -> str:
    fields = task.fields
    if task.access:
        return f"{task.role.name.lower()}{8 * task.access.size}"
    if task.role is Role.PROBE:
        return str(fields["action"].name.lower())
    if task.role in (Role.WRITE, Role.WRITE_ENABLE):
        return _register_name(task.index)
    if "opcode" not in fields:
        return task.role.name.lower()
    selects = fields["opcode"] is Opcode.PASS and fields.get("conditional") and "b" in task.inputs
    words = ["select" if selects else fields["opcode"].name.lower()]
    if "shift" in fields:
        words.append(f"{fields['shift'].name.lower()} {fields.get('amount', 'a')}")
    return " ".join(words + ["if"] * (bool(fields.get("conditional")) and not selects))
