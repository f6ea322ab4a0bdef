"""Tasks: the work of one element, lane slot or commit port each, and the wires between them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, NamedTuple

from systemorph.sw.synthesis.graph.dataflow import Access, Dataflow
from systemorph.sw.synthesis.graph.nodes import Table


class Role(Enum):
    ALU = auto()
    PRODUCT = auto()
    LOOKUP = auto()
    DELAY = auto()
    BRIDGE = auto()
    LOAD = auto()
    STORE = auto()
    PROBE = auto()
    WRITE = auto()
    WRITE_ENABLE = auto()


COMPUTING = (Role.ALU, Role.PRODUCT, Role.LOOKUP)
COMMITTING = (Role.PROBE, Role.WRITE, Role.WRITE_ENABLE)
ACCESSING = (Role.LOAD, Role.STORE)


class Wire(NamedTuple):
    """A task's output. With `register`, that of the iteration before, and at first the register."""

    task: "Task"
    register: int | None = None

    @property
    def distance(self) -> int:
        return int(self.register is not None)


@dataclass(frozen=True, slots=True)
class Register:
    number: int


@dataclass(frozen=True, slots=True)
class Constant:
    value: int


Operand = Wire | Register | Constant
ZERO = Constant(0)


@dataclass(eq=False)
class Task:
    role: Role
    inputs: dict[str, Operand]  # by the name of their field in the configuration word
    fields: dict[str, Any]  # the rest of that word
    latency: int = 1
    index: int = 0  # of a probe, or a written register
    access: Access | None = None
    table: Table | None = None
    invariant: bool = False  # its output never changes, so it needs no delays

    def wires(self) -> Iterator[tuple[str, Wire]]:
        return ((port, wire) for port, wire in self.inputs.items() if isinstance(wire, Wire))


@dataclass
class Netlist:
    flow: Dataflow
    tasks: list[Task] = field(default_factory=list)

    def having(self, *roles: Role) -> list[Task]:
        return [task for task in self.tasks if task.role in roles]
