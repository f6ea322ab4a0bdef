"""A mapping's tasks as plain values, for people to read."""

from collections.abc import Iterator
from typing import NamedTuple

from systemorph.rtl.dna_fabric.words import FLAGS_REGISTER, TARGET_PORT, Opcode
from systemorph.sw.isa.location import Location
from systemorph.sw.synthesis.graph.dataflow import Probe, Write
from systemorph.sw.synthesis.mapping.mapper import Mapping
from systemorph.sw.synthesis.mapping.netlist import ZERO, Constant, Register, Role, Task
from systemorph.sw.synthesis.mapping.work import Operation, Transfer


class TaskLine(NamedTuple):
    role: Role
    operation: str
    unit: str  # an element's name, a lane's, or "commit"
    clock: int  # in its iteration; for a DEL or a bridge, in the interval
    latency: int  # of its output, if it has one
    sources: tuple[int, ...]  # other lines
    carried: tuple[int, ...]  # lines of the iteration before
    fixed: tuple[str, ...]  # registers and constants
    origin: Location | None  # the guest's instruction


def list_tasks(mapping: Mapping) -> list[TaskLine]:
    binding = mapping.binding
    line_of = {task: line for line, task in enumerate(binding.times)}
    names = {FLAGS_REGISTER: "flags", TARGET_PORT: "target"}
    names |= {held: mapping.flow.isa.registers[r] for r, held in mapping.flow.renaming.items()}

    def feeding(task: Task, distance: int) -> tuple[int, ...]:
        ports = (port for port, wire in task.wires() if wire.distance == distance)
        return tuple(line_of[binding.feeds[task, port].source] for port in ports)

    def fixed(task: Task) -> Iterator[str]:
        for operand in task.inputs.values():
            if isinstance(operand, Register):
                yield names[operand.number]
            elif isinstance(operand, Constant) and operand != ZERO:
                yield f"{operand.value:#x}"

    return [
        TaskLine(
            task.role,
            _operation(task, names),
            binding.sites[task].name,
            clock,
            task.latency,
            feeding(task, 0),
            feeding(task, 1),
            tuple(fixed(task)),
            task.origin,
        )
        for task, clock in binding.times.items()
    ]


def _operation(task: Task, register_names: dict[int, str]) -> str:
    match task.work:
        case Transfer(access):
            return f"{task.role}{8 * access.size}"
        case Probe(action=action):
            return action.name.lower()
        case Write(register):
            return register_names[register]
        case Operation(opcode, _, shift, amount, conditional):
            selects = opcode is Opcode.PASS and conditional and "b" in task.inputs
            words = ["select" if selects else opcode.name.lower()]
            words += [] if shift is None else [shift.name.lower(), str(amount or "a")]
            return " ".join(words + ["if"] * (conditional and not selects))
    return task.role
