"""What lifting makes of a body: its memory accesses, branches and register writes."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from systemorph.rtl.dna_fabric.words import Action
from systemorph.sw.hotpath.body import Body
from systemorph.sw.isa.instruction_set import InstructionSet
from systemorph.sw.isa.ir import MASK, signed
from systemorph.sw.isa.location import Location
from systemorph.sw.synthesis.graph.addresses import Linear, linear, overlap
from systemorph.sw.synthesis.graph.builder import Graph
from systemorph.sw.synthesis.graph.nodes import Node, Op, statuses
from systemorph.sw.synthesis.graph.predicates import Predicate
from systemorph.sw.synthesis.graph.renaming import Renaming, Spills

_FRAME_REACH = 0x4000  # bytes either side of the stack pointer; the header has 16 bits for them


class Site(NamedTuple):
    """Names a memory access across remappings: an instruction, and a micro-op of it."""

    location: Location
    uop: int  # below 0, for a spilled register


@dataclass(eq=False)
class Access:
    site: Site
    copy: int  # of an unrolled loop
    address: Node
    size: int
    predicate: Predicate
    position: int  # stores before it
    value: Node  # loaded or stored
    stack_pointer: Node
    after: int = 0  # probes before it
    signed: bool = False
    passed: list["Access"] = field(default_factory=list)  # stores that a load must run ahead of
    sum: Linear = field(init=False)

    def __post_init__(self) -> None:
        self.sum = linear(self.address)

    @property
    def in_frame(self) -> bool:
        near = -_FRAME_REACH <= signed(self.sum.offset) < _FRAME_REACH
        return near and self.sum.terms == ((self.stack_pointer, 1),)

    def overlaps(self, other: "Access", moved_by: int = 0) -> bool:
        """Whether the two surely share a byte, with the other's address moved on."""
        offset, related = other.sum.offset + moved_by, self.sum.terms == other.sum.terms
        return related and overlap(self.sum.offset, self.size, offset, other.size)

    def lies_in(self, frame: tuple[int, int] | None) -> bool:
        start, end = frame or (0, 0)
        return self.in_frame and start <= signed(self.sum.offset) <= end - self.size


@dataclass(eq=False)
class Probe:
    location: Location | None  # of the branch; None for the check of an assumption
    predicate: Predicate
    action: Action
    stores: int
    target: Location
    instructions: int = 0
    cycles: int = 0
    computed: bool = False  # an exit whose target is the value of a Write to TARGET_PORT


@dataclass
class Write:
    register: int
    whole: Node  # the register after the iteration, changed or not
    value: Node
    predicate: Predicate
    after: int
    flags: int = 0
    until: int = 0  # makes it a version: the value at the probes from `after` up to this one

    def holds_at(self, probe: int) -> bool:
        return self.after <= probe and (probe < self.until or not self.until)


@dataclass
class Dataflow:
    graph: Graph
    body: Body
    isa: InstructionSet
    renaming: Renaming
    spills: Spills
    loads: list[Access]
    stores: list[Access]
    probes: list[Probe]
    writes: list[Write]
    carried: dict[int, Node] | None  # each register as the next iteration begins, in a loop
    instructions: int  # of an iteration in which no probe fires
    cycles: int
    frame: tuple[int, int] | None  # stack bytes that other stores must be kept out of
    folded: list[tuple[int, int]]  # guest memory whose contents are built in
    odds: list[float]  # that an iteration ends by each probe

    def inputs(self, node: Node) -> list[Node]:
        if node.op is Op.LOAD:
            load = self.loads[node.number]
            return [*(term for term, _ in load.sum.terms), *statuses(load.predicate)]
        return node.inputs()

    @cached_property
    def users(self) -> Counter[Node]:
        """Every node that the iteration needs, and how many others need it."""
        pending = [access.value for access in (*self.loads, *self.stores)]
        pending += [term for store in self.stores for term, _ in store.sum.terms]
        pending += [write.value for write in self.writes]
        predicates = [probe.predicate for probe in self.probes]
        predicates += [write.predicate for write in self.writes]
        predicates += [store.predicate for store in self.stores]
        pending += [status for predicate in predicates for status in statuses(predicate)]
        users: Counter[Node] = Counter()
        while pending:
            node = pending.pop()
            users[node] += 1
            if users[node] == 1:
                pending += self.inputs(node)
        return users

    def recurrences(self) -> set[Node]:
        """The values that the next iteration reads."""
        read = [node.number for node in self.users if node.op is Op.REGISTER]
        return {self.carried[register] for register in read} if self.carried else set()

    def trips(self, store: Access, load: Access, iterations: int) -> int:
        """How many trips of the guest's loop lie between a store and a later iteration's load."""
        return iterations * self.body.copies + load.copy - store.copy

    def changes(self, register: int) -> bool:
        """Whether a register can differ from one iteration to the next."""
        return bool(self.carried and self.carried[register] is not self.graph.register(register))

    def step(self, node: Node) -> int | None:
        """By how much a node grows in each iteration, if that is a constant."""
        if node.op is not Op.REGISTER:
            return 0 if self.is_invariant(node) else None
        following = linear(self.carried[node.number] if self.carried else node)
        return following.offset if following.terms == ((node, 1),) else None

    def stride(self, access: Access) -> int | None:
        total = 0
        for node, factor in access.sum.terms:
            if (step := self.step(node)) is None:
                return None
            total += factor * step
        return total & MASK

    def is_invariant(self, node: Node) -> bool:
        seen, pending = set(), [node]
        while pending:
            node = pending.pop()
            if node.op is Op.LOAD or (node.op is Op.REGISTER and self.changes(node.number)):
                return False
            if node not in seen:
                seen.add(node)
                pending += node.inputs()
        return True
