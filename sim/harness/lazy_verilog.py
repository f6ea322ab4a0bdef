"""Verilog for fast simulation: the same netlist, evaluated only where its result is used.

Verilator computes every gate of Yosys's Verilog in every clock, though most of a large array is
idle. Here each cell of Amaranth's netlist sits under the conditions that all of its uses share, in
one process. That process runs just after the rising edge: it sets the outputs for the coming edge,
then steps the state. So the block's inputs must come from registers, it has no reset, and it misses
its very first clock. Icarus uses Yosys's Verilog instead.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from systemorph.sim.harness.lazy_netlist import Bits, Guard, LazyNetlist, Node, Test
from systemorph.sim.harness.lazy_view import view

_Tree = list["str | tuple[Test, _Tree]"]
_SIGNED = {"s<", "s>", "s<=", "s>="}
_REDUCTIONS = {"b": "|", "r|": "|", "r&": "&", "r^": "^"}


def lazy_verilog(component: Any, name: str, watched: str = "") -> str:
    return _Writer(LazyNetlist(component, watched)).module(name)


def _runs(bits: Bits) -> Iterator[tuple[int, int, int]]:
    """(node, first bit, length), or for constants (0, value, length), from the low end."""
    for _, run in groupby(enumerate(bits), lambda e: e[1] - e[0] if e[1] > 1 else None):
        nets = [net for _, net in run]
        if nets[0] > 1:
            yield nets[0] >> 16, nets[0] & 0xFFFF, len(nets)
        else:
            yield 0, sum(net << place for place, net in enumerate(nets)), len(nets)


class _Writer:
    def __init__(self, netlist: LazyNetlist) -> None:
        self._netlist = netlist
        self._nodes = netlist.nodes
        mentions: Counter[int] = Counter()
        for node in (*netlist.order, *netlist.commits):
            for bits in (*node.inputs, *(update.value for update in node.updates)):
                mentions.update(number for number, _, _ in _runs(bits))
            for update in node.updates:
                mentions.update(net >> 16 for test in update.guard for net in 2 * test.bits)
        self._inlined = {
            node.number
            for node in netlist.order
            if mentions[node.number] == 1 and node.kind not in ("assign", "copy")
        }

    def module(self, name: str) -> str:
        netlist = self._netlist
        ports = ["input clk", "input rst"]
        lines = []
        for node in self._nodes.values():
            shape = f"[{node.width - 1}:0] {node.name}"
            if node.kind == "input":
                ports.append(f"input {shape}")
            elif node.kind == "output":
                ports.append(f"output reg {shape} = 0")
            elif node.kind == "memory":
                lines.append(f"reg {shape} [0:{len(node.detail) - 1}] = '{{default: 0}};")
                lines += [
                    f"initial {node.name}[{address}] = {node.width}'d{value % (1 << node.width)};"
                    for address, value in enumerate(node.detail)
                    if value
                ]
            elif node.kind == "register":
                lines.append(f"reg {shape} = {node.width}'d{node.detail};")

        tree: _Tree = []
        for node in netlist.order:
            if node.number not in self._inlined:
                lines.append(f"reg [{node.width - 1}:0] {node.name};")
                self._add(tree, node.guard, f"{node.name} = {self._expression(node)};")
                self._add_updates(tree, node, node.name)
        shown = view(netlist.signals, self._bits)
        tree += ["`ifdef RECORDING", "if (`RECORDING) begin", *shown.sampling, "end", "`endif"]
        for node in netlist.commits:
            address = f"[{self._bits(node.inputs[0])}]" if node.inputs else ""
            self._add_updates(tree, node, self._nodes[node.detail].name + address)
        return "\n".join(
            [
                f"module {name} ({', '.join(ports)});",
                "/*verilator tracing_off*/",
                *lines,
                *shown.samples,
                "reg after_edge = 0;",
                "always @(posedge clk) after_edge <= !after_edge;",
                "always @(posedge after_edge or negedge after_edge) begin",
                *self._render(tree),
                "end",
                "/*verilator tracing_on*/",
                *shown.scopes,
                "endmodule\n",
            ]
        )

    def _add_updates(self, tree: _Tree, node: Node, target: str) -> None:
        for guard, start, value in node.updates:
            part = "" if len(value) == node.width else f"[{start + len(value) - 1}:{start}]"
            whole = tuple(dict.fromkeys(node.guard + guard))
            self._add(tree, whole, f"{target}{part} = {self._bits(value)};")

    def _add(self, tree: _Tree, guard: Guard, statement: str) -> None:
        for test in guard:
            if not tree or isinstance(tree[-1], str) or tree[-1][0] != test:
                tree.append((test, []))
            last = tree[-1]
            assert not isinstance(last, str)
            tree = last[1]
        tree.append(statement)

    def _render(self, tree: _Tree) -> Iterator[str]:
        arms: list[tuple[Test, _Tree]] = []
        for entry in (*tree, ""):
            if not isinstance(entry, str) and all(_excludes(entry[0], test) for test, _ in arms):
                arms.append(entry)
                continue
            yield from self._render_arms(arms)
            arms = [] if isinstance(entry, str) else [entry]
            if isinstance(entry, str) and entry:
                yield entry

    def _render_arms(self, arms: Sequence[tuple[Test, _Tree]]) -> Iterator[str]:
        if len(arms) > 2:
            yield f"case ({self._bits(arms[0][0].bits)})"
            for test, body in arms:
                yield ", ".join(f"{len(test.bits)}'d{value}" for value in test.values) + ": begin"
                yield from (*self._render(body), "end")
            yield "default: ; endcase"
            return
        for number, (test, body) in enumerate(arms):
            selector, width = self._bits(test.bits), len(test.bits)
            matches = " || ".join(f"{selector} == {width}'d{value}" for value in test.values)
            yield f"{'else ' * number}if ({'!' * test.negated}({matches})) begin"
            yield from (*self._render(body), "end")

    def _bits(self, bits: Bits) -> str:
        parts = []
        for run, repeats in groupby(_runs(bits)):
            number, first, length = run
            node = self._nodes.get(number)
            if node is None:
                text = f"{length}'d{first}"
            elif number in self._inlined:
                text = f"{{{self._expression(node)}}}"
                text = text if length == node.width else f"{length}'({text} >> {first})"
            else:
                text = node.name + f"[{first + length - 1}:{first}]" * (length != node.width)
            count = len(list(repeats))
            parts.append(text if count == 1 else f"{{{count}{{{text}}}}}")
        return parts[0] if len(parts) == 1 else f"{{{', '.join(reversed(parts))}}}"

    def _expression(self, node: Node) -> str:
        """As wide as the node. Amaranth has already extended the operands."""
        operands = [self._bits(bits) for bits in node.inputs]
        kind, a, b = node.kind, operands[0], operands[-1]
        if kind in ("assign", "copy"):
            return a
        if kind == "read":
            return f"{self._nodes[node.detail].name}[{a}]"
        if kind == "part":
            return f"{node.width}'({a} >> (32'({b}) * {node.detail}))"
        if kind == "m":
            return f"{a} ? {operands[1]} : {b}"
        if len(operands) == 1:
            return f"{_REDUCTIONS.get(kind, kind)}{a}"
        if kind == "s>>":
            return f"$signed({a}) >>> {b}"
        if kind in _SIGNED:
            return f"$signed({a}) {kind[1:]} $signed({b})"
        return f"{a} {kind.removeprefix('u')} {b}"


def _excludes(test: Test, other: Test) -> bool:
    plain = not test.negated and not other.negated
    return plain and test.bits == other.bits and not set(test.values) & set(other.values)
