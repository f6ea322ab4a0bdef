"""A mapping as the words that the sequencer loads."""

from collections.abc import Callable, Iterable
from collections.abc import Mapping as Map
from enum import Enum
from itertools import groupby
from typing import Any, NamedTuple

from amaranth import Shape
from amaranth.lib import data

from systemorph.rtl.dna_fabric import words
from systemorph.rtl.dna_fabric.topology import Kind
from systemorph.rtl.dna_fabric.words import REGISTER_FILE, Action, Mode, Unit
from systemorph.sw.isa.location import Location
from systemorph.sw.ranges import Range
from systemorph.sw.synthesis.graph.dataflow import Probe, Write
from systemorph.sw.synthesis.graph.nodes import Product, Table
from systemorph.sw.synthesis.mapping.binding import Binding
from systemorph.sw.synthesis.mapping.mapper import Mapping
from systemorph.sw.synthesis.mapping.netlist import ZERO, Constant, Port, Register, Role, Task
from systemorph.sw.synthesis.mapping.sites import MIRRORED, Site
from systemorph.sw.synthesis.mapping.work import Delay, Lookup, Operation, Test, Transfer

Fields = dict[str, Any]  # of a word, by name; nested where its layout is
Entry = tuple[Unit, int, data.Layout, Fields]
_STAGES = 1 << words.TIME["stage"].width  # only a relay, which does not care, can be later
_PROBE_FIELDS = ("action", "instructions", "cycles", "stores", "target")
_LAYOUTS: dict[Kind | Unit, data.Layout] = {
    **dict.fromkeys((Kind.SMA, Kind.AMAM), words.ALU),
    **dict.fromkeys((Kind.DEL, Kind.BRIDGE), words.DELAY),
    Kind.RAM: words.LOOKUP,
    Kind.LD: words.LOAD,
    Unit.STORE: words.STORE,
    Unit.PROBE: words.PROBE,
    Unit.WRITE_BACK: words.WRITE_BACK,
    Unit.WRITE_ENABLE: words.WRITE_ENABLE,
}
_RESIDENT_LAYOUTS: dict[Kind | Unit, data.Layout] = {
    Kind.LD: words.RESIDENT_LOAD,
    Unit.STORE: words.RESIDENT_STORE,
    Unit.PROBE: words.RESIDENT_PROBE,
    Unit.WRITE_BACK: words.RESIDENT_WRITE_BACK,
}


class Links(NamedTuple):
    """What a resident array needs to know of a context, beside where its exits go on."""

    number: int
    fallback: int | None = None  # the context that takes over from a guard that fails
    dispatches: bool = False  # whether its computed exits may go on by the dispatch table
    way: int | None = None  # of that table, in which it has an entry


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
    """Each unit's entries must follow each other, in the order of its slots."""
    image = []
    for (unit, index), slots in groupby(entries, key=lambda entry: entry[:2]):
        for _, _, layout, fields in slots:
            extension, payload = divmod(pack(layout, fields), 1 << words.PAYLOAD_BITS)
            if extension:
                image.append(pack(words.WORD, {"unit": Unit.EXTENSION, "payload": extension}))
            image.append(pack(words.WORD, {"unit": unit, "index": index, "payload": payload}))
        image[-1] |= pack(words.WORD, {"last": 1})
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


def relied_on(mapping: Mapping) -> list[Range]:
    """The guest's code, constants and tables that are built into a context."""
    code = (step.instruction for step in mapping.body.steps)
    return [(each.address, each.address + each.size) for each in code] + mapping.flow.folded


def context_words(
    mapping: Mapping,
    chained: Map[Location, int],
    table_base: Callable[[int, Table], int],
    links: Links | None = None,
) -> list[int]:
    """`chained` gives the contexts that exits go on in, by head.

    `table_base` says where in a RAM element, given by its index, a table lies.
    """
    flow, interval = mapping.flow, mapping.interval
    frame_start, frame_end = flow.frame or (0, 0)
    header = {
        "time": _time(mapping.commit, interval),
        "interval": interval,
        "stores": len(flow.stores),
        "instructions": flow.instructions,
        "cycles": flow.cycles,
        "head": flow.body.head,
        "frame_start": frame_start,
        "frame_end": frame_end,
    }
    links = links or Links(chained.get(flow.body.head, 0))
    entries: list[Entry] = [(Unit.HEADER, 0, words.HEADER, header)]
    layouts = _LAYOUTS
    if mapping.geometry.resident:
        entries.insert(0, (Unit.CONTEXT, 0, words.CONTEXT, {"number": links.number}))
        layouts = _LAYOUTS | _RESIDENT_LAYOUTS
    for site, slots in mapping.slots.items():
        layout = layouts[site.kind or site.unit]
        for phase, slot in slots.items():
            fields: Fields = {"time": {"phase": phase}, "idle": 1}
            if task := slot.task:
                fields = _inputs(task, mapping.binding) | _work(task, mapping, table_base)
                if isinstance(task.work, Probe):
                    fields |= _chain(task.work, chained, links)
            for port, source in slot.captures.items():
                _add_capture(fields, site, port, source, mapping.binding)
            entries.append((site.unit, site.index, layout, fields))
    if links.way is not None:
        target = {"location": flow.body.head, "context": links.number, "valid": 1}
        entries.append((Unit.DISPATCH, links.way, words.DISPATCH, target))
    return pack_words(entries)


def _time(clock: int, interval: int) -> Fields:
    return {"stage": clock // interval % _STAGES, "phase": clock % interval}


def _chain(probe: Probe, chained: Map[Location, int], links: Links) -> Fields:
    if probe.computed:
        return {"chain": links.dispatches}
    context = {Action.EXIT: chained.get(probe.target), Action.FAIL: links.fallback}.get(
        probe.action
    )
    return {} if context is None else {"chain": 1, "context": context}


def _work(task: Task, mapping: Mapping, table_base: Callable[[int, Table], int]) -> Fields:
    binding = mapping.binding
    match task.work:
        case Operation() as operation:
            return _operation(operation, task.test, binding.mirrored.get(task, False))
        case Lookup(table, amount):
            base = table_base(binding.sites[task].index, table)
            return {"amount": amount, "mask": table.entries - 1, "base": base}
        case Delay(depth):
            return {"depth": depth}
        case Transfer() as transfer:
            return _transfer(task, transfer, mapping)
        case Probe() as probe:
            fields = {name: getattr(probe, name) for name in _PROBE_FIELDS}
            if probe in mapping.early_exits:
                fields |= {"leaves": mapping.early_exits[probe], "computed": probe.computed}
            return fields
        case Write(register) if task.role is Role.WRITE_ENABLE:
            return {"register": register}
        case Write(register, after=after, flags=flags, until=0):
            gated = sum(other.work is task.work for other in binding.times) > 1
            return {"register": register, "after": after, "flags": flags, "conditional": gated}
        case Write(register, after=after, flags=flags, until=until):
            register %= words.TARGET_PORT
            return {"register": register, "after": after, "flags": flags, "until": until}


def _operation(operation: Operation, test: Test, mirrored: bool) -> Fields:
    opcode, detail, shift, amount, conditional = operation
    member = {int: "flags", Test: "test", Product: "product"}[type(detail)]
    return {
        "opcode": MIRRORED[opcode] if mirrored else opcode,
        "detail": {member: detail if isinstance(detail, int) else detail._asdict()},
        "test": test._asdict(),
        "conditional": conditional,
    } | ({} if shift is None else {"shift": shift, "amount": amount, "shift_by_a": not amount})


def _transfer(task: Task, transfer: Transfer, mapping: Mapping) -> Fields:
    access, scale, offset, stream = transfer
    stage = mapping.binding.times[task] // mapping.interval
    fields = {"scale": scale, "offset": offset, "size": access.size.bit_length() - 1}
    fields["order"] = access.position - stage * len(mapping.flow.stores)
    if mapping.geometry.resident:
        fields["after"] = access.after
    if task.role is Role.STORE:
        return fields | {"outside_frame": not access.in_frame}
    return fields | {"signed": access.signed, "stream": stream, "ahead": task in mapping.ahead}


def _inputs(task: Task, binding: Binding) -> Fields:
    """When the task acts, and where each of its inputs comes from."""
    site, time = binding.sites[task], _time(binding.times[task], binding.interval)
    fields: Fields = {"time": time}
    for port, operand in task.inputs.items():
        name = binding.port(task, port)
        setting: Fields
        if operand == ZERO:
            setting = {}
        elif isinstance(operand, Constant):
            setting, fields["constant"] = {"mode": Mode.CONSTANT}, operand.value
        elif isinstance(operand, Register):
            setting = {"mode": Mode.REGISTER, "register": operand.number}
        else:
            source, buffered = binding.feeds[task, port]
            setting = {"source": site.sources[name][binding.sites[source].index]}
            if operand.register is not None:
                setting |= {"mode": Mode.CARRIED, "register": operand.register}
            if buffered:
                entry = (
                    binding.captures[site, name, source].entry - time["stage"] - operand.distance
                )
                route = {"buffered": 1, "read": entry % REGISTER_FILE}
                fields.setdefault("routes", {})[name] = route
        if name == "predicate":
            setting.pop("register", None)
            setting["test"] = task.test._asdict()
        fields[name] = setting
    return fields


def _add_capture(fields: Fields, site: Site, port: Port, source: Task, binding: Binding) -> None:
    clock, _, entry = binding.captures[site, port, source]
    route = {"capture": 1, "write": (entry - clock // binding.interval) % REGISTER_FILE}
    fields.setdefault("routes", {}).setdefault(port, {}).update(route)
    fields.setdefault(port, {})["source"] = site.sources[port][binding.sites[source].index]
