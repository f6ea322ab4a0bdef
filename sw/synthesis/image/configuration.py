"""A mapping as the words that the sequencer loads."""

from collections.abc import Callable, Iterable
from collections.abc import Mapping as Map
from enum import Enum
from typing import Any

from amaranth import Shape
from amaranth.lib import data

from systemorph.rtl.dna_fabric import words
from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.rtl.dna_fabric.topology import edge_sources, elements
from systemorph.rtl.dna_fabric.words import Action, Mode, Unit
from systemorph.sw.synthesis.graph.nodes import Table
from systemorph.sw.synthesis.mapping.mapper import Mapping
from systemorph.sw.synthesis.mapping.netlist import ZERO, Constant, Register, Role, Task
from systemorph.sw.synthesis.mapping.place import MIRRORED

_LAYOUTS = {
    Role.ALU: words.ALU,
    Role.PRODUCT: words.ALU,
    Role.LOOKUP: words.LOOKUP,
    Role.DELAY: words.DELAY,
    Role.BRIDGE: words.DELAY,
}


def pack(layout: data.Layout, values: Map[str, Any]) -> int:
    """Like `layout.const`, but a value that does not fit is an error rather than cut short."""
    packed = 0
    for name, value in values.items():
        field = layout[name]
        if isinstance(field.shape, data.Layout):
            packed |= pack(field.shape, value) << field.offset
            continue
        shape = Shape.cast(field.shape)
        number = int(value.value if isinstance(value, Enum) else value)
        lowest = -(1 << shape.width - 1) if shape.signed else 0
        if not lowest <= number < lowest + (1 << shape.width):
            raise ValueError(f"{number} does not fit the field {name}")
        packed |= number % (1 << shape.width) << field.offset
    return packed


def _image(entries: Iterable[tuple[Unit, int, data.Layout, Map[str, Any]]]) -> list[int]:
    image = [
        pack(words.WORD, {"unit": unit, "index": index, "payload": pack(layout, fields)})
        for unit, index, layout, fields in entries
    ]
    image[-1] |= pack(words.WORD, {"final": 1})
    return image


def table_words(element: int, base: int, table: Table, content: bytes) -> list[int]:
    values = (
        int.from_bytes(content[at : at + table.size], "little", signed=table.signed) % (1 << 32)
        for at in range(0, len(content), table.stride)
    )
    return _image(
        (Unit.TABLE, element, words.TABLE_ENTRY, {"address": address, "value": value})
        for address, value in enumerate(values, start=base)
    )


def context_words(
    mapping: Mapping,
    geometry: Geometry,
    chained: Map[int, int],
    table_base: Callable[[int, Table], int],
) -> list[int]:
    """`chained` gives the contexts that exits go on in, by guest address.

    `table_base` says where in a RAM element, given by its index, a table lies.
    """
    flow, interval = mapping.flow, mapping.interval
    frame_start, frame_end = flow.frame or (0, 0)
    header = {
        "interval": interval,
        "commit": _time(mapping.commit, interval),
        "stores": len(flow.stores),
        "instructions": flow.instructions,
        "cycles": flow.cycles,
        "head": flow.head,
        "frame_start": frame_start,
        "frame_end": frame_end,
    }
    entries: list[tuple[Unit, int, data.Layout, Map[str, Any]]] = []
    entries.append((Unit.HEADER, 0, words.HEADER, header))
    for unit, layout, lanes in (
        (Unit.LOAD, words.LOAD, mapping.load_lanes),
        (Unit.STORE, words.STORE, mapping.store_lanes),
    ):
        for number, lane in enumerate(lanes):
            for slot, task in enumerate(lane):
                fields = _fields(task, mapping, geometry) | {"last": task is lane[-1]}
                if task in mapping.ahead:
                    fields["ahead"] = 1
                entries.append((unit, 16 * number + slot, layout, fields))

    writes: dict[int, dict[str, Any]] = {}
    for task in mapping.wiring.times:
        fields = _fields(task, mapping, geometry)
        if task.role in _LAYOUTS:
            element = mapping.placement.elements[task]
            if task.table:
                fields["base"] = table_base(element, task.table)
            entries.append((Unit.ELEMENT, element, _LAYOUTS[task.role], fields))
        elif task.role is Role.PROBE:
            if fields["action"] is Action.EXIT and fields["target"] in chained:
                fields |= {"chain": 1, "context": chained[fields["target"]]}
            entries.append((Unit.PROBE, task.index, words.PROBE, fields))
        elif task.role in (Role.WRITE, Role.WRITE_ENABLE):
            if task.role is Role.WRITE_ENABLE:
                fields["predicate_time"] = fields.pop("time")
            writes.setdefault(task.index, {}).update(fields)
    entries += [(Unit.WRITE_BACK, r, words.WRITE_BACK, fields) for r, fields in writes.items()]
    return _image(entries)


def _time(clock: int, interval: int) -> dict[str, int]:
    return {"stage": clock // interval, "phase": clock % interval}


def _fields(task: Task, mapping: Mapping, geometry: Geometry) -> dict[str, Any]:
    placed = mapping.placement.elements
    fields: dict[str, Any] = task.fields | {
        "time": _time(mapping.wiring.times[task], mapping.interval)
    }
    renamed = {"a": "b", "b": "a"} if task in mapping.placement.mirrored else {}
    if renamed:
        fields["opcode"] = MIRRORED[fields["opcode"]]
    for port, operand in task.inputs.items():
        name = renamed.get(port, port)
        setting: dict[str, Any]
        if operand == ZERO:
            setting = {}
        elif isinstance(operand, Constant):
            setting, fields["constant"] = {"mode": Mode.CONSTANT}, operand.value
        elif isinstance(operand, Register):
            setting = {"mode": Mode.REGISTER, "register": operand.number}
        else:
            choices = edge_sources(geometry)
            if task.role in _LAYOUTS:
                choices = elements(geometry)[placed[task]].inputs["abc".index(name)]
            setting = {"source": 1 + choices.index(placed[mapping.wiring.sources[task][port]])}
            if operand.register is not None:
                setting |= {"mode": Mode.CARRIED, "register": operand.register}
        if name == "predicate":
            setting.pop("register", None)
        fields[name] = fields.get(name, {}) | setting
    return fields
