"""A region as one Python function.

Python has no goto. So the blocks are cut into trees, each written as nested `if`s, and the variable
`at` names the tree to run next. Trees stand in execution order, and those that a jump leads back to
share a `while`. A tree starts only if it is sure to end before the limit.

`now` counts cycles, and `stalls` is `now` minus the count of instructions.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import cast

from systemorph.sim.dap.memory import Range, merge_ranges
from systemorph.sim.dap.trace import BranchTrace, IndirectPaths
from systemorph.sim.dap.translation import flags
from systemorph.sim.dap.translation.code import ONE_DIGIT, REGISTERS, Checkpoint, Line, Path
from systemorph.sim.dap.translation.liveness import live_registers
from systemorph.sim.dap.translation.regions import Block, Node
from systemorph.sim.dap.translation.steps import StepWriter
from systemorph.sw.isa.ir import MASK, Op

_MAX_TREE_LENGTH = 48  # bounds both the nesting and the interpreted stretch before a limit
_MAX_TREE_DEPTH = 30
_MAX_LOOP_DEPTH = 12  # Python allows 20
_GROUP = 6  # trees that are skipped by one test
_OUTSIDE = 4096  # `at` is this plus a location when control leaves the region

RegionFunction = Callable[[int, int, int, int], tuple[int, int, int]]
"""From (tree, now, stalls, limit) to (location, now, stalls)."""


@dataclass(frozen=True, eq=False)
class Translation:
    function: RegionFunction
    entries: Mapping[int, int]
    """The trees that can be entered from outside, by location."""
    margin: int
    """The most cycles that one tree can take."""
    checkpoints: Mapping[int, Checkpoint]
    """By line number."""
    ranges: list[Range]
    locations: frozenset[int]
    nodes: frozenset[Node]


class FunctionWriter:
    def __init__(
        self, blocks: dict[Node, Block], steps: StepWriter, trace: BranchTrace | None
    ) -> None:
        self._blocks = blocks
        self._steps = steps
        self._charges = steps.charges
        self._trace = trace
        self._live = live_registers(blocks)
        self._trees = {root: index for index, root in enumerate(_tree_roots(blocks))}
        self._tree = 0
        self._loops: set[tuple[int, int]] = set()
        self._margin = 0
        self._written: set[str] = set()
        self._unreduced: set[str] = set()

    def translate(self, environment: Mapping[str, object]) -> Translation:
        bodies = []
        for root, tree in self._trees.items():
            self._tree = tree
            path = Path([], self._written, self._trace)
            self._write_block(path, root, 0)
            bodies.append(path.lines)

        lazy = ", ".join(flags.FLAG_VARIABLES)
        changed = [name for name in REGISTERS if name in self._written]
        lines = [
            Line(0, "def region(at, now, stalls, limit):"),
            Line(1, f"{', '.join(REGISTERS)} = registers"),
            Line(1, f"{lazy} = lazy_flags"),
            *self._lay_out(bodies, 0, len(bodies) - 1, 1, 0),
            *(Line(1, f"registers[{name[1:]}] = {self._reduced(name)}") for name in changed),
            Line(1, f"lazy_flags[:] = {lazy}"),
            Line(1, f"return roots[at] if at < {_OUTSIDE} else at - {_OUTSIDE}, now, stalls"),
        ]
        namespace = {
            **environment,
            **self._charges.names,
            "roots": [node[0] for node in self._trees],
        }
        source = "\n".join(" " * line.depth + line.text for line in lines)
        exec(compile(source, f"<region {next(iter(self._blocks))[0]:#x}>", "exec"), namespace)

        steps = [step for block in self._blocks.values() for step in block.steps]
        code = [(step.location & ~1, step.following & ~1) for step in steps]
        return Translation(
            function=cast(RegionFunction, namespace.pop("region")),
            entries={node[0]: tree for node, tree in self._trees.items() if not node[1]},
            margin=self._margin,
            checkpoints={n: line.checkpoint for n, line in enumerate(lines, 1) if line.checkpoint},
            ranges=merge_ranges(code + self._steps.literals),
            locations=frozenset(step.location for step in steps),
            nodes=frozenset(self._blocks),
        )

    def _reduced(self, name: str) -> str:
        if name not in self._unreduced:
            return name
        return f"{name} if {name} >= 0 and {name} <= {ONE_DIGIT} else {name} & {MASK}"

    def _lay_out(
        self, bodies: list[list[Line]], first: int, last: int, depth: int, loop_depth: int
    ) -> Iterator[Line]:
        """Trees `first` to `last`, with the loops that lie strictly inside them.

        The tests are turned round because CPython 3.11 speeds up a comparison only before a short
        jump, and notices that a loop is hot only if it ends in an unconditional one.
        """
        loops = [
            (start, end)
            for start, end in self._loops
            if first <= start < end <= last and loop_depth < _MAX_LOOP_DEPTH
            if not loop_depth or (start, end) != (first, last)
        ]
        spans = _cover(first, last, loops, avoid_whole=loop_depth > 0)
        grouped = len(spans) > _GROUP
        for index, (start, end) in enumerate(spans):
            if grouped and index % _GROUP == 0:
                yield Line(depth, f"if at <= {spans[min(index + _GROUP, len(spans)) - 1][1]}:")
            inner = depth + grouped
            if start < end:
                yield Line(inner, "while True:")
                yield Line(inner + 1, f"if at > {end} or at < {start} or now >= limit: break")
                yield from self._lay_out(bodies, start, end, inner + 1, loop_depth + 1)
            else:
                skip = f"if at != {start} or now >= limit:"
                if (start, end) in self._loops:
                    yield from (Line(inner, "while True:"), Line(inner + 1, f"{skip} break"))
                else:
                    yield from (Line(inner, skip), Line(inner + 1, "pass"), Line(inner, "else:"))
                for line in bodies[start]:
                    yield Line(inner + 1 + line.depth, line.text, line.checkpoint)

    def _write_block(self, path: Path, node: Node, longest: int) -> None:
        """`longest` is the most cycles that the tree can have taken so far."""
        block = self._blocks[node]
        longest += sum(step.price.most for step in block.steps)
        self._margin = max(self._margin, longest)
        self._steps.write_until_branch(path, block.steps)

        last = block.steps[-1]
        if last.kind is not None:
            if block.following is None:
                self._write_jump(path, block, last.kind, longest)
                return
            if not any(self._is_inside_tree(successor) for successor in block.successors):
                self._put_away(path, self._live_at(block.successors))  # once, for both ways
            test = flags.condition(path, last.instruction.cond)
            self._write_jump(path.branch(f"if {test}:"), block, last.kind, longest)
            path = path.branch("else:")
            self._steps.skip(path, last)
            path.events += ((path.cycles, last.location, last.following, last.kind),)
        assert block.following
        self._continue(path, block.following, longest)

    def _write_jump(self, path: Path, block: Block, kind: int, longest: int) -> None:
        step = block.steps[-1]
        operand = self._steps.execute(path, step, flags.ALL_FLAGS)
        assert operand
        if step.instruction.uops[-1].op is Op.EXCHANGE:
            raw, location = (
                operand.text,
                f"({operand.text} if {operand.text} & 1 else {operand.text} & -4)",
            )
        elif step.instruction.thumb:
            raw = location = f"({operand.text} | 1)"
        else:
            raw, location = operand.text, f"({operand.text} & -4)"

        if operand.is_constant:
            target = eval(location)
            self._charges.jump(path, step, target)
            path.events += ((path.cycles, step.location, target, kind),)
            node = next((node for node in block.taken if node[0] == target), (target, (-1,)))
            if node not in self._blocks:
                path.emit(f"processor.last_jump = {step.location}, {target}")
            self._continue(path, node, longest)
            return

        expected = [node for node in block.taken if node in self._blocks]
        for index, node in enumerate(expected):
            inner = path.branch(f"{'elif' if index else 'if'} {raw} == {node[0]}:")
            self._charges.jump(inner, step, node[0])
            inner.events += ((inner.cycles, step.location, node[0], kind),)
            self._continue(inner, node, longest)
        if expected:
            path = path.branch("else:")
        path.emit(f"at = {location}")
        path.emit(f"processor.last_jump = {step.location}, at")
        self._charges.jump(path, step, None)
        if self._trace:
            paths = IndirectPaths(self._trace, path.events, path.cycles, step.location, kind)
            path.emit(f"records.append({self._charges.name(paths)}[at])")
        self._settle(path, 0)
        path.emit(f"at += {_OUTSIDE}")

    def _continue(self, path: Path, node: Node, longest: int) -> None:
        if self._is_inside_tree(node):
            self._write_block(path, node, longest)
            return
        if self._trace:
            path.emit(f"records.append({self._trace.path(path.events, path.cycles)})")
        self._settle(path, self._live.get(node, 0))
        tree = self._trees.get(node, _OUTSIDE + node[0])
        if tree <= self._tree:
            self._loops.add((tree, self._tree))
        if tree != self._tree:
            path.emit(f"at = {tree}")

    def _is_inside_tree(self, node: Node) -> bool:
        return node in self._blocks and node not in self._trees

    def _live_at(self, nodes: list[Node]) -> int:
        return reduce(or_, (self._live.get(node, 0) for node in nodes))

    def _put_away(self, path: Path, live: int) -> None:
        self._unreduced |= path.reduce_registers(live)
        path.write_out_flags()

    def _settle(self, path: Path, live: int) -> None:
        self._put_away(path, live)
        path.emit(f"now += {path.cycles}")
        if path.stalls:
            path.emit(f"stalls += {path.stalls}")


def _tree_roots(blocks: dict[Node, Block]) -> list[Node]:
    """The head, the blocks where paths join, and enough others to keep trees small."""
    order = _reverse_postorder(blocks)
    ways_in = Counter(successor for block in blocks.values() for successor in block.successors)
    ways_in[order[0]] += 2
    roots = []
    reached: dict[Node, tuple[int, int]] = {}
    for node in order:
        block = blocks[node]
        length, depth = reached.get(node, (0, 0))
        too_long = length + len(block.steps) > _MAX_TREE_LENGTH
        if ways_in[node] > 1 or too_long or depth > _MAX_TREE_DEPTH:
            roots.append(node)
            length = depth = 0
        for successor in block.successors:
            reached[successor] = length + len(block.steps), depth + 2
    return roots


def _reverse_postorder(blocks: dict[Node, Block]) -> list[Node]:
    """Higher addresses are searched first, which tends to keep each loop in one piece."""
    head = next(iter(blocks))
    seen, order = {head}, []
    stack = [(head, sorted(blocks[head].successors))]
    while stack:
        node, waiting = stack[-1]
        if not waiting:
            order.append(node)
            stack.pop()
        elif (successor := waiting.pop()) in blocks and successor not in seen:
            seen.add(successor)
            stack.append((successor, sorted(blocks[successor].successors)))
    return order[::-1]


def _cover(
    first: int, last: int, loops: list[tuple[int, int]], avoid_whole: bool
) -> list[tuple[int, int]]:
    """Split the trees into spans: merged loops and single trees.

    Inside a loop, a span as large as the loop would add nothing, so the outer loop serves it.
    """
    spans: list[tuple[int, int]] = []
    for start, end in sorted([*loops, *((tree, tree) for tree in range(first, last + 1))]):
        if spans and start <= spans[-1][1]:
            spans[-1] = spans[-1][0], max(end, spans[-1][1])
        else:
            spans.append((start, end))
    if avoid_whole and spans == [(first, last)]:
        return _cover(first, last, [loop for loop in loops if loop[0] != first], False)
    return spans
