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
from systemorph.rtl.dna_fabric.words import MAX_LANE_SLOTS, Action, Mode, Unit
from systemorph.sw.isa.location import Location
from systemorph.sw.synthesis.graph.dataflow import Probe, Write
from systemorph.sw.synthesis.graph.nodes import Product, Table
from systemorph.sw.synthesis.mapping.mapper import Mapping
from systemorph.sw.synthesis.mapping.netlist import ZERO, Constant, Register, Role, Task
from systemorph.sw.synthesis.mapping.place import MIRRORED
from systemorph.sw.synthesis.mapping.work import Delay, Lookup, Operation, Test, Transfer

Fields = dict[str, Any]  # of a word, by name; nested where its layout is
Entry = tuple[Unit, int, data.Layout, Fields]
_PROBE_FIELDS = ("action", "instructions", "cycles", "stores", "target")


def pack(layout: data.Layout, values: Fields) -> int:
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


def pack_words(entries: Iterable[Entry]) -> list[int]:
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
    return pack_words(
        (Unit.TABLE, element, words.TABLE_ENTRY, {"address": address, "value": value})
        for address, value in enumerate(values, start=base)
    )


def context_words(
    mapping: Mapping,
    geometry: Geometry,
    chained: Map[Location, int],
    table_base: Callable[[int, Table], int],
) -> list[int]:
    """`chained` gives the contexts that exits go on in, by head.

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
        "head": flow.body.head,
        "frame_start": frame_start,
        "frame_end": frame_end,
    }
    entries: list[Entry] = [(Unit.HEADER, 0, words.HEADER, header)]
    for unit, lanes in ((Unit.LOAD, mapping.load_lanes), (Unit.STORE, mapping.store_lanes)):
        layout = words.LOAD if unit is Unit.LOAD else words.STORE
        for number, lane in enumerate(lanes):
            for slot, task in enumerate(lane):
                fields = _routing(task, mapping, geometry) | _transfer(task, mapping)
                fields["last"] = task is lane[-1]
                entries.append((unit, MAX_LANE_SLOTS * number + slot, layout, fields))

    placed = mapping.placement.elements
    writes: dict[int, Fields] = {}
    for task in mapping.wiring.times:
        fields = _routing(task, mapping, geometry)
        match task.work:
            case Operation() as operation:
                fields |= _operation(operation, task.test, task in mapping.placement.mirrored)
                entries.append((Unit.ELEMENT, placed[task], words.ALU, fields))
            case Lookup(table, amount):
                base = table_base(placed[task], table)
                fields |= {"amount": amount, "mask": table.entries - 1, "base": base}
                entries.append((Unit.ELEMENT, placed[task], words.LOOKUP, fields))
            case Delay(depth):
                entries.append((Unit.ELEMENT, placed[task], words.DELAY, fields | {"depth": depth}))
            case Probe() as probe:
                fields |= {name: getattr(probe, name) for name in _PROBE_FIELDS}
                if probe.action is Action.EXIT and probe.target in chained:
                    fields |= {"chain": 1, "context": chained[probe.target]}
                entries.append((Unit.PROBE, flow.probes.index(probe), words.PROBE, fields))
            case Write(register, after=after, flags=flags):
                if task.role is Role.WRITE_ENABLE:
                    fields["predicate_time"] = fields.pop("time")
                writes.setdefault(register, {"after": after, "flags": flags}).update(fields)
    entries += [(Unit.WRITE_BACK, r, words.WRITE_BACK, fields) for r, fields in writes.items()]
    return pack_words(entries)


def _time(clock: int, interval: int) -> Fields:
    return {"stage": clock // interval, "phase": clock % interval}


def _operation(operation: Operation, test: Test, mirrored: bool) -> Fields:
    opcode, detail, shift, amount, conditional = operation
    member = {int: "flags", Test: "test", Product: "product"}[type(detail)]
    return {
        "opcode": MIRRORED[opcode] if mirrored else opcode,
        "detail": {member: detail if isinstance(detail, int) else detail._asdict()},
        "test": test._asdict(),
        "conditional": conditional,
    } | ({} if shift is None else {"shift": shift, "amount": amount, "shift_by_a": not amount})


def _transfer(task: Task, mapping: Mapping) -> Fields:
    assert isinstance(task.work, Transfer)
    access, scale, offset, stream = task.work
    size = access.size.bit_length() - 1
    fields = {"scale": scale, "offset": offset, "size": size, "position": access.position}
    if task.role is Role.STORE:
        return fields | {"outside_frame": not access.in_frame}
    return fields | {"signed": access.signed, "stream": stream, "ahead": task in mapping.ahead}


def _routing(task: Task, mapping: Mapping, geometry: Geometry) -> Fields:
    """When the task acts, and where each of its inputs comes from."""
    placed = mapping.placement.elements
    fields: Fields = {"time": _time(mapping.wiring.times[task], mapping.interval)}
    renamed = {"a": "b", "b": "a"} if task in mapping.placement.mirrored else {}
    for port, operand in task.inputs.items():
        name = renamed.get(port, port)
        setting: Fields
        if operand == ZERO:
            setting = {}
        elif isinstance(operand, Constant):
            setting, fields["constant"] = {"mode": Mode.CONSTANT}, operand.value
        elif isinstance(operand, Register):
            setting = {"mode": Mode.REGISTER, "register": operand.number}
        else:
            choices = edge_sources(geometry)
            if task in mapping.wiring.segments:
                choices = elements(geometry)[placed[task]].inputs["abc".index(name)]
            setting = {"source": 1 + choices.index(placed[mapping.wiring.sources[task][port]])}
            if operand.register is not None:
                setting |= {"mode": Mode.CARRIED, "register": operand.register}
        if name == "predicate":
            setting.pop("register", None)
            setting["test"] = task.test._asdict()
        fields[name] = setting
    return fields
