"""Amaranth's netlist, with each cell guarded by the conditions under which its value matters.

A net is `node << 16 | bit`, or the constant 0 or 1, as in Amaranth 0.5's own netlist.
"""

import importlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

from amaranth.hdl import Fragment, Value
from amaranth.lib.wiring import In

Bits = tuple[int, ...]


class Test(NamedTuple):
    bits: Bits
    values: tuple[int, ...]
    negated: bool = False


Guard = tuple[Test, ...]  # each test can be evaluated once those before it hold


class Update(NamedTuple):
    guard: Guard
    start: int
    value: Bits


@dataclass(eq=False)
class Node:
    kind: str  # an operator of Amaranth's netlist, or a word
    width: int
    inputs: tuple[Bits, ...] = ()
    updates: tuple[Update, ...] = ()
    detail: Any = None
    number: int = 0
    name: str = ""
    guard: Guard = ()

    @property
    def output(self) -> Bits:
        return tuple(range(self.number << 16, (self.number << 16) + self.width))

    def uses(self) -> Iterator[tuple[Bits, Guard]]:
        """What it reads, and under which further conditions."""
        yield from ((bits, ()) for bits in self.inputs)
        for guard, _, value in self.updates:
            yield from ((test.bits, guard[:place]) for place, test in enumerate(guard))
            yield value, guard


_MIXED_CASES = "a lazy block's Switch must ignore the same bits in every case"
_STATE = ("input", "output", "register", "memory")


class LazyNetlist:
    """`order` computes a clock from the state; `commits` then store the outputs and new state.

    `signals` are the named ones that are right in every clock. Those whose dotted path matches
    `watched` are made so.
    """

    def __init__(self, component: Any, watched: str = "") -> None:
        # These are private to Amaranth, whose version is pinned for it.
        ir: Any = importlib.import_module("amaranth.hdl._ir")
        ports = {
            "__".join(map(str, path)): (
                Value.cast(value),
                ir.PortDirection.Input if member.flow == In else ir.PortDirection.Output,
            )
            for path, member, value in component.signature.flatten(component)
        }
        netlist = ir.build_netlist(Fragment.get(component, None), ports)
        self._cells = netlist.cells
        self.nodes: dict[int, Node] = {}
        self._shared: dict[object, Node] = {}
        self._outputs: dict[int, Bits] = {}
        self._reads: list[tuple[Bits, Guard]] = []  # of the commits
        self._conditions: dict[int, Guard | None] = {}

        inputs = [0] * (2 + sum(width for _, width in self._cells[0].ports_i.values()))
        for name, (start, width) in self._cells[0].ports_i.items():
            if name not in ("clk", "rst"):
                inputs[start : start + width] = self._state("input", width, None, name).output
        self._outputs[0] = (0, 1, *inputs[2:])
        self.commits = list(self._commits())
        # A `$` marks a second signal of one name, and in practice a port of a submodule.
        named = {
            (*module.name[1:], name): netlist.signals[signal]
            for module in netlist.modules
            for signal, name in module.signal_names.items()
            if len(signal) and "$" not in name and name not in ("clk", "rst")
            if module.parent is not None or name not in ports
        }
        for path, nets in named.items():
            if re.fullmatch(watched, ".".join(path)):
                self._reads.append((self._value(nets), ()))
        self.order = self._schedule()
        self.signals = dict(self._exact(named))

    def _exact(self, named: dict[tuple[str, ...], Any]) -> Iterator[tuple[tuple[str, ...], Bits]]:
        exact = {0} | {node.number for node in self.order if not node.guard}
        exact |= {node.number for node in self.nodes.values() if node.kind in _STATE}
        for path, nets in named.items():
            if all(net >> 16 in self._outputs for net in nets):
                bits = self._value(nets)
                if exact.issuperset(net >> 16 for net in bits):
                    yield path, bits

    def _state(self, kind: str, width: int, detail: Any, name: str = "") -> Node:
        number = len(self.nodes) + 1
        node = Node(kind, width, detail=detail, number=number, name=name or f"n{number}")
        self.nodes[number] = node
        return node

    def _node(
        self, kind: str, width: int, *inputs: Bits, updates: Any = (), detail: Any = None
    ) -> Bits:
        key = (kind, width, inputs, tuple(updates), detail)
        if key not in self._shared:
            node = self._shared[key] = self._state(kind, width, detail)
            node.inputs, node.updates = inputs, key[3]
        return self._shared[key].output

    def _value(self, nets: Any) -> Bits:
        return tuple([self._output(net >> 16)[net & 0xFFFF] for net in nets])

    def _output(self, index: int) -> Bits:
        if index not in self._outputs:
            self._outputs[index] = self._translate(self._cells[index])
        return self._outputs[index]

    def _translate(self, cell: Any) -> Bits:
        match type(cell).__name__:
            case "Operator" if "/" not in cell.operator and "%" not in cell.operator:
                return self._node(cell.operator, cell.width, *map(self._value, cell.inputs))
            case "Part" if not cell.value_signed:
                value = self._value(cell.value)
                padded = value + (0,) * (cell.width - len(value))
                offset = self._value(cell.offset)
                return self._node("part", cell.width, padded, offset, detail=cell.stride)
            case "AssignmentList":
                updates = self._updates(cell)
                return self._node(
                    "assign", len(cell.default), self._value(cell.default), updates=updates
                )
            case "FlipFlop":
                return self._state(
                    "register", len(cell.data), cell.init % (1 << len(cell.data))
                ).output
            case "SyncReadPort" if not cell.transparent_for:
                return self._state("register", cell.width, 0).output
            case "Memory":
                return self._state("memory", cell.width, cell.init).output
            case "AsyncReadPort":
                return self._read(cell)
        raise NotImplementedError(f"a lazy block cannot hold {cell!r}")

    def _read(self, port: Any) -> Bits:
        memory = self._output(port.memory)[0] >> 16
        return self._node("read", port.width, self._value(port.addr) or (0,), detail=memory)

    def _updates(self, cell: Any) -> list[Update]:
        return [
            Update(guard, step.start, self._value(step.value)[: len(cell.default) - step.start])
            for step in cell.assignments
            if (guard := self._condition(step.cond)) is not None and step.start < len(cell.default)
        ]

    def _condition(self, net: int) -> Guard | None:
        """The tests that lead to one arm of an If or a Switch; None if it is never taken."""
        if net < 2:
            return () if net else None
        if net not in self._conditions:
            switch, arm = self._cells[net >> 16], net & 0xFFFF
            tests = [self._match(match) for match in switch.inputs[: arm + 1]]
            *earlier, own = tests
            parts = [self._condition(switch.en)]
            tested = [test for test in tests if test.bits]
            if all(len(test.bits) == len(test.values) == 1 for test in tested):
                parts += [self._bit_is(test.bits[0], 1 - test.values[0]) for test in earlier]
                parts += [self._bit_is(own.bits[0], own.values[0])] if own.bits else []
            elif len({test.bits for test in tested}) == 1:
                taken = tuple(value for test in earlier for value in test.values)
                values = tuple(value for value in own.values if value not in taken)
                chosen = Test(own.bits, values) if own.bits else Test(tested[0].bits, taken, True)
                parts.append((chosen,) if chosen.values else None)
            else:
                raise NotImplementedError(_MIXED_CASES)
            self._conditions[net] = _joined(parts)
        return self._conditions[net]

    def _match(self, net: int) -> Test:
        """A test of no bits is the default arm."""
        if net == 1:
            return Test((), (0,))
        cell = self._cells[net >> 16]
        cared, *others = {tuple(digit != "-" for digit in reversed(p)) for p in cell.patterns}
        if others:
            raise NotImplementedError(_MIXED_CASES)
        bits = self._value(net for net, matters in zip(cell.value, cared, strict=True) if matters)
        return Test(bits, tuple(int(p.replace("-", "") or "0", 2) for p in cell.patterns))

    def _bit_is(self, net: int, value: int) -> Guard | None:
        """Conjunctions are taken apart, so that their later terms are skipped too."""
        if net < 2:
            return () if net == value else None
        node = self.nodes[net >> 16]
        if node.width == 1:
            if node.kind == "~":
                return self._bit_is(node.inputs[0][0], 1 - value)
            if node.kind == ("&" if value else "|"):
                return _joined([self._bit_is(bits[0], value) for bits in node.inputs])
            if (
                node.kind == "assign"
                and value
                and node.inputs == ((0,),)
                and len(node.updates) == 1
            ):
                guard, _, bits = node.updates[0]
                return _joined([guard, self._bit_is(bits[0], 1)])
        return (Test((net,), (value,)),)

    def _commits(self) -> Iterator[Node]:
        for name, nets in self._cells[0].ports_o.items():
            port = self._state("output", len(nets), None, name)
            yield self._commit(port, [Update((), 0, self._value(nets))])
        for index, cell in enumerate(self._cells):
            kind = type(cell).__name__
            if kind in ("FlipFlop", "SyncReadPort"):
                register = self.nodes[self._output(index)[0] >> 16]
                yield self._commit(register, self._next_state(cell, register))
            elif kind == "SyncWritePort":
                updates, start, data = [], 0, self._value(cell.data)
                for enable, run in groupby(self._value(cell.en)):
                    end = start + len(list(run))
                    if (guard := self._bit_is(enable, 1)) is not None:
                        updates.append(Update(guard, start, data[start:end]))
                    start = end
                memory = self.nodes[self._output(cell.memory)[0] >> 16]
                yield self._commit(memory, updates, self._value(cell.addr) or (0,))

    def _next_state(self, cell: Any, register: Node) -> list[Update]:
        if type(cell).__name__ == "SyncReadPort":
            guard = self._bit_is(self._value([cell.en])[0], 1)
            return [] if guard is None else [Update(guard, 0, self._read(cell))]
        data = self._value(cell.data)
        source = self.nodes.get(data[0] >> 16)
        if source and source.kind == "assign" and source.output == data:
            default = [Update((), 0, bits) for bits in source.inputs if bits != register.output]
            return [*default, *source.updates]
        return [Update((), 0, data)]

    def _commit(self, target: Node, updates: list[Update], *address: Bits) -> Node:
        """State changes in place, so a commit reads only copies that were made beforehand."""

        def copied(bits: Bits) -> Bits:
            return bits if max(bits) < 2 else self._node("copy", len(bits), bits)

        def steady(test: Test) -> Test:
            changes = any(self.nodes[net >> 16].kind == "register" for net in test.bits if net > 1)
            return test._replace(bits=copied(test.bits)) if changes else test

        # A copy is made under the original tests, which say the same while the state stands.
        staged = [Update(guard, start, copied(value)) for guard, start, value in updates]
        inputs = tuple(map(copied, address))
        node = Node("commit", target.width, inputs, tuple(staged), target.number)
        self._reads += [(bits, update.guard) for update in staged for bits in inputs]
        self._reads += list(node.uses())[len(inputs) :]
        for update in staged:
            self._reads += [
                (steady(test).bits, update.guard[:place]) for place, test in enumerate(update.guard)
            ]
        node.updates = tuple(u._replace(guard=tuple(map(steady, u.guard))) for u in staged)
        return node

    def _schedule(self) -> list[Node]:
        guards: dict[int, Guard] = {}

        def use(bits: Bits, guard: Guard) -> None:
            for number in {net >> 16 for net in bits if net > 1}:
                old = guards.get(number)
                guards[number] = guard if old is None else tuple(t for t in old if t in guard)

        for bits, guard in self._reads:
            use(bits, guard)
        for node in reversed(self.nodes.values()):  # a node is made after those that it reads
            if node.number in guards and node.kind not in _STATE:
                node.guard = guards[node.number]
                for bits, guard in node.uses():
                    use(bits, tuple(dict.fromkeys(node.guard + guard)))

        # Depth first, so that work under the same guard stays together.
        order: dict[Node, None] = {}

        def visit(bits: Bits) -> None:
            for number in dict.fromkeys(net >> 16 for net in bits if net > 1):
                node = self.nodes[number]
                if node not in order and node.kind not in _STATE:
                    for needed in (
                        *(test.bits for test in node.guard),
                        *(b for b, _ in node.uses()),
                    ):
                        visit(needed)
                    order[node] = None

        first_seen: dict[Test, int] = {}

        def rank(guard: Guard) -> list[int]:
            return [first_seen.setdefault(test, len(first_seen)) for test in guard]

        for bits, _ in sorted(self._reads, key=lambda read: rank(read[1])):
            visit(bits)
        self.commits.sort(key=lambda node: rank(node.updates[0].guard) if node.updates else [])
        return list(order)


def _joined(parts: list[Guard | None]) -> Guard | None:
    if None in parts:
        return None
    return tuple(dict.fromkeys(test for part in parts for test in part or ()))
