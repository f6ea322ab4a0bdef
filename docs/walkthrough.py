"""Rewrites the listings of walkthrough.md: `.venv/bin/python -m docs.walkthrough`."""

import re
import struct
from dataclasses import replace
from pathlib import Path

from systemorph.rtl.dna_fabric.geometry import FPGA, SMALL
from systemorph.sw.isa.listing import disassemble
from systemorph.sw.synthesis.graph.nodes import Op, statuses
from systemorph.sw.synthesis.image.configuration import context_words
from systemorph.sw.synthesis.mapping.listing import list_tasks
from systemorph.sw.synthesis.mapping.netlist import Role
from tests.fabric.array import Array
from tests.synthesis.loops import Profiled, counted

PAGE = Path(__file__).with_suffix(".md")
LOOP = counted("ldr r3, [r0], #4\n add r4, r4, r3, lsl #1\n str r4, [r1], #4")
SHARED = replace(FPGA, smas=2, amams=0)
INPUT = (1, 2, 3, 4)
REGISTERS = {0: 16, 1: 48, 2: len(INPUT), 4: 100}


def table(rows):
    columns = [[str(cell) for cell in column] for column in zip(*rows, strict=True)]
    padded = [[cell.ljust(max(map(len, column))) for cell in column] for column in columns]
    return ["  ".join(row).rstrip() for row in zip(*padded, strict=True)]


def machine_code(mapping):
    code = [step.instruction for step in mapping.body.steps]
    return [f"{each.address:#x}  {each.encoding:08x}  {disassemble(each)}" for each in code]


def graph(flow):
    leaves = (Op.CONSTANT, Op.REGISTER)
    nodes = sorted((n for n in flow.users if n.op not in leaves), key=lambda n: n.serial)
    registers = [*flow.isa.registers, "flags"]

    def name(node):
        if node.op is Op.REGISTER:
            return registers[node.number]
        return f"{node.number:#x}" if node.op is Op.CONSTANT else f"n{nodes.index(node)}"

    for node in nodes:
        inputs = [flow.loads[node.number].address] if node.op is Op.LOAD else node.arguments
        yield f"{name(node)} = {node.op.name.lower()} {', '.join(map(name, inputs))}"
    for store in flow.stores:
        yield f"store {name(store.value)} at {name(store.address)}"
    for probe in flow.probes:
        (status,), condition = statuses(probe.predicate), probe.predicate.atom.condition
        word = "if" if probe.predicate.then else "unless"
        yield f"exit to {probe.target:#x} {word} {name(status)} is {condition.name}"
    yield "write " + ", ".join(f"{registers[w.register]} = {name(w.value)}" for w in flow.writes)


def summary(mapping):
    return f"interval {mapping.interval}, limited by {mapping.limit}; commit at {mapping.commit}"


def schedule(mapping, tasks):
    rows = [("clock", "task", "role", "operation", "inputs")]
    for number, task in sorted(enumerate(tasks), key=lambda entry: entry[1].clock):
        inputs = [*(f"t{n}" for n in task.sources), *(f"t{n}'" for n in task.carried), *task.fixed]
        if inputs and task.role is not Role.DELAY:
            rows.append((task.clock, f"t{number}", task.role, task.operation, " ".join(inputs)))
    return [*table(rows), summary(mapping)]


def placement(tasks, words):
    rows = [("unit", "task", "takes from")]
    for number, task in enumerate(tasks):
        if task.unit != "commit":
            sources = " ".join(tasks[n].unit for n in (*task.sources, *task.carried))
            rows.append((task.unit, f"t{number} {task.operation}", sources))
    return [*table([rows[0], *sorted(rows[1:])]), f"{len(words)} configuration words"]


def timing(tasks, words):
    memory = bytearray(96)
    struct.pack_into(f"<{len(INPUT)}I", memory, REGISTERS[0], *INPUT)
    array = Array(SMALL)
    units, request = array.units, array.fabric.memory.request
    outputs = sorted({task.unit for task in tasks} - {"commit", "st0"})
    signals = {name: units[name].out[:32].as_signed() for name in outputs} | {
        "running": units["sequencer"].timing.running,
        "stall": units["sequencer"].stall,
        "store": units["st0"].insert.valid & units["st0"].insert.mask.any(),
        "commit": units["commit"].verdict.commit,
        "leave": units["commit"].verdict.leave,
        "read": request.valid & ~request.payload.write,
        "write": request.valid & request.payload.write,
    }
    registers = array.run([words], REGISTERS, memory=memory, signals=signals)
    trace = array.trace
    first = [clock["running"] for clock in trace].index(1)
    rows = [["clock", *range(len(trace) - first)]]
    for name in signals:
        values = [clock[name] for clock in trace[first:]]
        rows.append([name, *(values if name in outputs else (".#"[bit] for bit in values))])
    stored = struct.unpack_from(f"<{len(INPUT)}I", array.memory.guest, REGISTERS[1])
    results = ", ".join(f"r{number} = {registers[number]}" for number in range(5))
    return [*table(rows), f"{first} clocks before clock 0; stored {list(stored)}; {results}"]


def slots(mapping):
    binding, tasks = mapping.binding, list_tasks(mapping)
    number = {task: line for line, task in enumerate(binding.times)}

    def taken(task):
        for port, wire in task.wires():
            source, buffered = binding.feeds[task, port]
            name = f"t{number[source]}" + "'" * wire.distance
            yield f"[{name}]" if buffered else name

    rows = []
    for site, by_phase in mapping.slots.items():
        for phase, slot in by_phase.items() if site.name != "commit" else ():
            does = ["", "idle", ""]
            if slot.task:
                line = tasks[number[slot.task]]
                inputs = " ".join([*taken(slot.task), *line.fixed])
                does = [line.clock, f"t{number[slot.task]} {line.operation}", inputs]
            captures = ", ".join(
                f"t{number[task]} at {port}" for port, task in slot.captures.items()
            )
            rows.append((site.name, phase, *does, captures))
    heading = ("site", "phase", "clock", "task", "inputs", "captures")
    return [*table([heading, *sorted(rows)]), summary(mapping)]


def rewritten(page):
    """The page, with the listings in its `text` blocks, in order."""
    program = Profiled(LOOP)
    mapping = program.mapping(SMALL)
    tasks, words = list_tasks(mapping), context_words(mapping, {}, None)
    listings = [
        machine_code(mapping),
        graph(mapping.flow),
        schedule(mapping, tasks),
        placement(tasks, words),
        timing(tasks, words),
        slots(program.mapping(SHARED)),
    ]
    *before, end = re.split(r"(?<=```text\n)[^`]*", page)
    pairs = zip(before, listings, strict=True)
    return "".join(prose + "\n".join(lines) + "\n" for prose, lines in pairs) + end


if __name__ == "__main__":
    PAGE.write_text(rewritten(PAGE.read_text()))
