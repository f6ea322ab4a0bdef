"""Tasks: the work of one element, lane slot or commit port each, and the wires between them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import Literal, NamedTuple

from systemorph.rtl.dna_fabric.words import ALL_FLAGS, Opcode
from systemorph.sw.isa.location import Location
from systemorph.sw.synthesis.graph.dataflow import Access, Dataflow
from systemorph.sw.synthesis.mapping.work import (
    ALWAYS,
    COPY_A,
    COPY_B,
    NEVER,
    Delay,
    Operation,
    Test,
    Transfer,
    Work,
)


class Role(StrEnum):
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
Port = Literal["a", "b", "c", "base", "index", "value", "predicate"]  # as the words name them


@dataclass(eq=False)
class Task:
    role: Role
    work: Work
    inputs: dict[Port, Operand]
    test: Test = NEVER  # of the input "c" or "predicate"
    latency: int = 0  # of its output, if it has one
    issue: int = 1  # clocks until its site can begin another task
    invariant: bool = False  # its output never changes, so it needs no delays
    origin: Location | None = None  # the guest's instruction that it stands for, if any

    @property
    def access(self) -> Access:
        assert isinstance(self.work, Transfer)
        return self.work.access

    @property
    def passes_on(self) -> bool:
        return isinstance(self.work, Delay) or self.work is COPY_A or self.work is COPY_B

    def wires(self) -> Iterator[tuple[Port, Wire]]:
        return ((port, wire) for port, wire in self.inputs.items() if isinstance(wire, Wire))

    def zeros(self) -> list[Port]:
        """The inputs that must read zero, which takes their wire. Other ZEROs go unread."""
        unread = set()
        if self.role is not Role.PRODUCT and self.test in (NEVER, ALWAYS):
            unread = {"c", "predicate"}
        if isinstance(work := self.work, Operation) and not work.conditional:
            moves = work.opcode is Opcode.MOVE and (work.shift is None or work.amount)
            if moves or (work.opcode, work.detail) == (Opcode.PASS, ALL_FLAGS):
                unread.add("a")
        return [
            port for port, operand in self.inputs.items() if operand == ZERO and port not in unread
        ]


@dataclass
class Netlist:
    flow: Dataflow
    tasks: list[Task] = field(default_factory=list)

    def having(self, *roles: Role) -> list[Task]:
        return [task for task in self.tasks if task.role in roles]
