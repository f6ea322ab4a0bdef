"""A region as one Python function.

Python has no goto. So the blocks are cut into trees, each written as nested `if`s, and the variable
`at` names the tree to run next. Trees stand in execution order, and those that a jump leads back to
share a `while`. A tree starts only if it is sure to end before the limit.

A tree that leads back to itself has a `while` of its own, under the assumptions of `loops`.

`now` counts cycles, and `stalls` is `now` minus the count of instructions.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import cast

from systemorph.sim.dap.semantics import jump_target
from systemorph.sim.dap.trace import BranchTrace, IndirectPaths
from systemorph.sim.dap.translation import flags
from systemorph.sim.dap.translation.code import ONE_DIGIT, REGISTERS, Checkpoint, Line, Path
from systemorph.sim.dap.translation.liveness import live_registers
from systemorph.sim.dap.translation.loops import Loop, LoopPlanner
from systemorph.sim.dap.translation.regions import Block, Node
from systemorph.sim.dap.translation.steps import StepWriter
from systemorph.sim.dap.translation.trees import tree_nodes, tree_roots
from systemorph.sw.isa.ir import MASK, Op
from systemorph.sw.ranges import Range, merge_ranges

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
        self,
        blocks: dict[Node, Block],
        steps: StepWriter,
        trace: BranchTrace | None,
        planner: LoopPlanner,
    ) -> None:
        self._blocks = blocks
        self._steps = steps
        self._charges = steps.charges
        self._trace = trace
        self._live = live_registers(blocks)
        self._trees = {root: index for index, root in enumerate(tree_roots(blocks))}
        self._planner = planner
        self._tree = 0
        self._loop: Loop | None = None
        self._copies_left = 0
        self._loops: set[tuple[int, int]] = set()
        self._margin = 0
        self._written: set[str] = set()
        self._unreduced: set[str] = set()

    def translate(self, environment: Mapping[str, object]) -> Translation:
        bodies = []
        for root, tree in self._trees.items():
            self._tree = tree
            bodies.append(self._write_tree(root))

        lazy = ", ".join(flags.FLAG_VARIABLES)
        changed = [name for name in REGISTERS if name in self._written]
        lines = [
            Line(0, "def region(at, now, stalls, limit):"),
            Line(1, f"{', '.join(REGISTERS)} = registers"),
            Line(1, f"{lazy} = lazy_flags"),
            *self._lay_out(bodies, 0, len(bodies) - 1, 1, 0),
            *(Line(1, f"registers[{name[1:]}] = {self._reduced(name)}") for name in changed),
            *(
                Line(1, f"lazy_flags[{index}] = {name}")
                for index, name in enumerate(flags.FLAG_VARIABLES)
                if name in self._written
            ),
            Line(1, f"return roots[at] if at < {_OUTSIDE} else at - {_OUTSIDE}, now, stalls"),
        ]
        namespace = {
            **environment,
            **self._charges.names,
            "roots": [node[0] for node in self._trees],
        }
        source = "\n".join([" " * line.depth + line.text for line in lines])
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
        inside = [
            (start, end)
            for start, end in self._loops
            if first <= start < end <= last and loop_depth < _MAX_LOOP_DEPTH
            if not loop_depth or (start, end) != (first, last)
        ]
        spans = _cover(first, last, inside, avoid_whole=loop_depth > 0)
        grouped = len(spans) > _GROUP
        for index, (start, end) in enumerate(spans):
            if grouped and index % _GROUP == 0:
                yield Line(depth, f"if at > {spans[min(index + _GROUP, len(spans)) - 1][1]}: pass")
                yield Line(depth, "else:")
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
                    yield from (Line(inner, f"{skip} pass"), Line(inner, "else:"))
                for line in bodies[start]:
                    line.depth += inner + 1
                yield from bodies[start]

    def _write_tree(self, root: Node) -> list[Line]:
        path = Path([], self._written, self._trace)
        tree = {node: self._blocks[node] for node in tree_nodes(self._blocks, self._trees, root)}
        loop = self._loop = self._planner.plan(tree)
        if loop:
            self._copies_left = loop.copies - 1
            if checks := loop.checks(path):
                path.emit(f"if {' or '.join(checks)}: raise WrongGuess", path.checkpoint(root[0]))
            path.emit("while True:")
            path = Path(path.lines, self._written, self._trace, depth=1)
            loop.assume(path)
        self._write_block(path, root, 0)
        return path.lines

    def _write_block(self, path: Path, node: Node, longest: int) -> None:
        """`longest` is the most cycles that the tree can have taken so far."""
        block = self._blocks[node]
        longest += sum(step.price.most for step in block.steps)
        self._margin = max(self._margin, longest)
        self._steps.write_until_branch(path, block.steps)

        last = block.steps[-1]
        if last.kind is None:
            assert block.following
            self._continue(path, block.following, longest)
        elif block.following is None:
            self._write_jump(path, block, last.kind, longest)
        else:
            if not any(self._is_inside_tree(n) or self._repeats(n) for n in block.successors):
                self._put_away(path, self._live_at(block.successors))  # once, for both ways
            test = flags.condition(path, last.instruction.cond)
            taken, skipped = path.fork(), path.fork()
            self._write_jump(taken, block, last.kind, longest)
            self._steps.skip(skipped, last)
            skipped.events += ((skipped.cycles, last.location, last.following, last.kind),)
            self._continue(skipped, block.following, longest)
            path.choose(test, taken, skipped)

    def _write_jump(self, path: Path, block: Block, kind: int, longest: int) -> None:
        step = block.steps[-1]
        operand = self._steps.execute(path, step, flags.ALL_FLAGS)
        assert operand
        if operand.is_constant:
            target = jump_target(step.instruction, operand.low)
            self._charges.jump(path, step, target)
            path.events += ((path.cycles, step.location, target, kind),)
            node = next((node for node in block.taken if node[0] == target), (target, (-1,)))
            if node not in self._blocks:
                path.emit(f"processor.last_jump = {step.location}, {target}")
            self._continue(path, node, longest)
            return

        raw = operand.text
        if step.instruction.uops[-1].op is Op.EXCHANGE:
            location = f"({raw} if {raw} & 1 else {raw} & -4)"
        elif step.instruction.thumb:
            raw = location = f"({raw} | 1)"
        else:
            location = f"({raw} & -4)"
        expected = [node for node in block.taken if node in self._blocks]
        choices = []
        for node in expected:
            inner, other = path.fork(), path.fork()
            self._charges.jump(inner, step, node[0])
            inner.events += ((inner.cycles, step.location, node[0], kind),)
            self._continue(inner, node, longest)
            choices.append((path, f"{raw} == {node[0]}", inner, other))
            path = other
        path.emit(f"at = {location}")
        path.emit(f"processor.last_jump = {step.location}, at")
        self._charges.jump(path, step, None)
        if self._trace:
            paths = IndirectPaths(self._trace, path.events, path.cycles, step.location, kind)
            path.emit(f"records.append({self._charges.name(paths)}[at])")
        self._settle(path, 0)
        self._leave(path, f"at += {_OUTSIDE}")
        for outer, test, inner, other in reversed(choices):
            outer.choose(test, inner, other)

    def _continue(self, path: Path, node: Node, longest: int) -> None:
        if self._is_inside_tree(node):
            self._write_block(path, node, longest)
            return
        if self._repeats(node) and self._copies_left:
            self._copies_left -= 1
            self._write_block(path, node, longest)
            return
        if self._trace:
            path.emit(f"records.append({self._trace.path(path.events, path.cycles)})")
        tree = self._trees.get(node, _OUTSIDE + node[0])
        if tree < self._tree:
            self._loops.add((tree, self._tree))
        if self._loop and self._repeats(node):
            self._repeat(path, self._loop)
        else:
            self._settle(path, self._live.get(node, 0))
            self._leave(path, f"at = {tree}")

    def _leave(self, path: Path, move: str) -> None:
        path.emit(f"{move}; break" if self._loop else move)

    def _repeat(self, path: Path, loop: Loop) -> None:
        """Flags stay unwritten if the next iteration replaces them before anything can look."""
        live, checks = self._live[loop.head], loop.checks(path)
        assumed = sum(1 << REGISTERS.index(each.name) for each in loop.assumptions)
        self._unreduced |= path.reduce_registers(live & ~assumed)
        early = {step.location for step in flags.replaced_unread(self._blocks[loop.head].steps)}
        if not early or early & path.checked:
            path.write_out_flags()
        _count(path)
        if checks:  # a register may only need reducing, so go round to the test before the loop
            self._loops.add((self._tree, self._tree))
        last = path.branch(f"if {' or '.join(['now >= limit', *checks])}:")
        self._put_away(last, live)
        last.emit("break")

    def _repeats(self, node: Node) -> bool:
        return self._trees.get(node) == self._tree

    def _is_inside_tree(self, node: Node) -> bool:
        return node in self._blocks and node not in self._trees

    def _live_at(self, nodes: list[Node]) -> int:
        return reduce(or_, (self._live.get(node, 0) for node in nodes))

    def _put_away(self, path: Path, live: int) -> None:
        self._unreduced |= path.reduce_registers(live)
        path.write_out_flags()

    def _settle(self, path: Path, live: int) -> None:
        self._put_away(path, live)
        _count(path)


def _count(path: Path) -> None:
    path.emit(f"now += {path.cycles}")
    if path.stalls:
        path.emit(f"stalls += {path.stalls}")


def _cover(
    first: int, last: int, inside: list[tuple[int, int]], avoid_whole: bool
) -> list[tuple[int, int]]:
    """Split the trees into spans: merged loops and single trees.

    Inside a loop, a span as large as the loop would add nothing, so the outer loop serves it.
    """
    spans: list[tuple[int, int]] = []
    for start, end in sorted([*inside, *((tree, tree) for tree in range(first, last + 1))]):
        if spans and start <= spans[-1][1]:
            spans[-1] = spans[-1][0], max(end, spans[-1][1])
        else:
            spans.append((start, end))
    if avoid_whole and spans == [(first, last)]:
        return _cover(first, last, [loop for loop in inside if loop[0] != first], False)
    return spans
