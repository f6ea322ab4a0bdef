"""What the commit unit writes to each register, however the iteration ends."""

from typing import NamedTuple

from systemorph.rtl.dna_fabric.words import FLAGS_REGISTER, TARGET_PORT
from systemorph.sw.synthesis.graph.builder import FLAG_BITS, Graph
from systemorph.sw.synthesis.graph.dataflow import Write
from systemorph.sw.synthesis.graph.nodes import Node, Op
from systemorph.sw.synthesis.graph.predicates import Predicate
from systemorph.sw.synthesis.graph.semantics import State, flags_of


class Exit(NamedTuple):
    probe: int
    predicate: Predicate
    known: Predicate
    state: State
    jump: tuple[Node, int] | None = None  # of a computed exit: its value, and a `words.JUMP`


def carried_registers(graph: Graph, state: State) -> dict[int, Node]:
    flags = _merged(graph, dict(enumerate(flags_of(state))))
    return dict(enumerate([*state[:FLAGS_REGISTER], flags]))


def register_writes(graph: Graph, exits: list[Exit], again: State | None) -> list[Write]:
    writes = []
    for register in range(FLAGS_REGISTER):
        after, (whole,) = _over_exits(graph, exits, again, [register])
        enable, value = _changed(graph, whole, graph.register(register))
        if enable is not False:
            writes.append(Write(register, whole, value, enable, after))

    unchanged = graph.register(FLAGS_REGISTER)
    after, values = _over_exits(graph, exits, again, [FLAGS_REGISTER + flag for flag in FLAG_BITS])
    flags = {flag: value for flag, value in enumerate(values) if value is not unchanged}
    if flags:
        # The flags have one write enable between them.
        changes = {flag: _changed(graph, value, unchanged) for flag, value in flags.items()}
        enable, *others = {predicate for predicate, _ in changes.values()}
        if others:
            enable = True
        else:
            flags = {flag: value for flag, (_, value) in changes.items()}
        mask = sum(1 << flag for flag in flags)
        whole = _merged(graph, dict(enumerate(values)))
        writes.append(Write(FLAGS_REGISTER, whole, _merged(graph, flags), enable, after, mask))
    return writes


def register_versions(graph: Graph, exits: list[Exit]) -> list[Write]:
    """For an array that keeps a value for each exit, and so needs no select among them."""
    writes: list[Write] = []
    for register in (*range(FLAGS_REGISTER + 1), TARGET_PORT):
        last: Write | None = None
        for each in exits:
            value, flags = _at_exit(graph, each, register)
            if value is None:
                last = last if register == TARGET_PORT else None
            elif last and last.flags == flags and graph.under(last.value, each.known) is value:
                last.until = each.probe + 1
            else:
                last = Write(register, value, value, True, each.probe, flags, each.probe + 1)
                writes.append(last)
    return writes


def _at_exit(graph: Graph, exit: Exit, register: int) -> tuple[Node | None, int]:
    """The value, unless that is unchanged, and the word's `flags`."""
    if register == TARGET_PORT:
        return exit.jump or (None, 0)
    unchanged = graph.register(register)
    if register != FLAGS_REGISTER:
        value = graph.under(exit.state[register], exit.known)
        return (None if value is unchanged else value), 0
    sources = (graph.under(status, exit.known) for status in flags_of(exit.state))
    flags = {flag: status for flag, status in enumerate(sources) if status is not unchanged}
    return (_merged(graph, flags) if flags else None), sum(1 << flag for flag in flags)


def _over_exits(
    graph: Graph, exits: list[Exit], again: State | None, slots: list[int]
) -> tuple[int, list[Node]]:
    """How many probes come before any change to these slots, and the values after that."""
    unchanged = graph.register(slots[0])
    first = 0
    while first < len(exits) and all(
        graph.under(exits[first].state[slot], exits[first].known) is unchanged for slot in slots
    ):
        first += 1
    later = exits[first:]
    if again is None and not later:
        return 0, [unchanged] * len(slots)
    last = again or later.pop().state
    values = []
    for slot in slots:
        value = last[slot]
        for each in reversed(later):
            if graph.under(value, each.known) is not graph.under(each.state[slot], each.known):
                value = graph.select(each.predicate, each.state[slot], value)
        values.append(value)
    return (exits[first - 1].probe + 1 if first else 0), values


def _changed(graph: Graph, value: Node, unchanged: Node) -> tuple[Predicate, Node]:
    """When `value` differs from `unchanged`, and what it is then."""
    done: dict[Node, tuple[Predicate, Node]] = {unchanged: (False, unchanged)}

    def visit(node: Node) -> tuple[Predicate, Node]:
        if node.op is Op.SELECT and node not in done:
            (when_a, a), (when_b, b) = map(visit, node.arguments)
            if when_a is False or when_b is False:
                rest = b if when_a is False else a
            else:
                rest = graph.select(node.predicate, a, b)
            done[node] = graph.logic.choose(node.predicate, when_a, when_b), rest
        return done.get(node, (True, node))

    return visit(value)


def _merged(graph: Graph, sources: dict[int, Node]) -> Node:
    """One status that has each flag from its source."""
    masks: dict[Node, int] = {}
    for flag, source in sources.items():
        masks[source] = masks.get(source, 0) | 1 << flag
    status, *others = masks
    for other in others:
        status = graph.intern(Op.MERGE, status, other, detail=masks[other])
    return status
