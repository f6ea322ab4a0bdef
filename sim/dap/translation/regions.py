"""Choosing the blocks that become one function. Calls are followed, with a copy for each site."""

import heapq
from collections import Counter
from collections.abc import Container, Mapping
from dataclasses import dataclass, field

from systemorph.sim.dap.fetch import Fetcher, Step
from systemorph.sim.dap.memory import BusError
from systemorph.sim.dap.semantics import jump_target
from systemorph.sim.dap.trace import Kind
from systemorph.sw.isa.ir import Access, Cond, Const, Op

MAX_BLOCK_LENGTH = 40
_MAX_CALL_DEPTH = 4
_MAX_INDIRECT_TARGETS = 8

Node = tuple[int, tuple[int, ...]]
"""A location, and the return locations of the calls followed on the way to it."""


@dataclass
class Profile:
    """What the interpreter has seen. It steers translation and never changes a result."""

    addresses: Mapping[int, int]
    """What each load and store accessed last."""
    visits: Counter[int] = field(default_factory=Counter)
    targets: dict[int, dict[int, None]] = field(default_factory=dict)
    near_edges: set[int] = field(default_factory=set)
    """Instructions whose base register points close to a guard or to the end of RAM."""

    def note_jump(self, source: int, target: int) -> None:
        targets = self.targets.setdefault(source, {})
        if len(targets) < _MAX_INDIRECT_TARGETS:
            targets[target] = None


@dataclass(frozen=True, slots=True)
class Block:
    """`taken` is where the last instruction is expected to jump, `following` the way on."""

    steps: list[Step]
    taken: list[Node]
    following: Node | None

    @property
    def successors(self) -> list[Node]:
        return [*self.taken, self.following] if self.following else self.taken


def grow_region(
    head: int,
    fetcher: Fetcher,
    profile: Profile,
    *,
    min_visits: int,
    max_length: int,
    stop_at: Container[int],
) -> dict[Node, Block]:
    """The hottest blocks that can be reached from `head`, which comes first."""
    blocks: dict[Node, Block] = {}
    frontier: list[tuple[int, int, Node]] = [(0, 0, (head, ()))]
    length = 0
    while frontier and length < max_length:
        priority, _, node = heapq.heappop(frontier)
        if node in blocks or not (steps := _read_steps(node[0], fetcher, profile)):
            continue
        block = blocks[node] = _link(steps, node[1], profile)
        length += len(steps)
        for successor in block.successors:
            visits = profile.visits[successor[0]]
            if steps[-1].kind is None:  # a long block was cut here
                heapq.heappush(frontier, (priority, length, successor))
            elif visits >= min_visits and successor[0] not in stop_at:
                heapq.heappush(frontier, (-visits, length, successor))
    return blocks


def _read_steps(location: int, fetcher: Fetcher, profile: Profile) -> list[Step]:
    steps: list[Step] = []
    while location not in fetcher.patches and len(steps) < MAX_BLOCK_LENGTH:
        try:
            step = fetcher.fetch(location)
        except BusError:
            break
        if step.is_system or (location in profile.near_edges and _is_block_load(step)):
            break
        steps.append(step)
        if step.kind is not None:
            break
        location = step.following
    return steps


def _is_block_load(step: Step) -> bool:
    """Checked word by word, it could stop with half of its registers loaded."""
    uops = step.instruction.uops
    return any(uop.op is Op.LOAD and uop.access is Access.BLOCK_WORD for uop in uops)


def _link(steps: list[Step], returns: tuple[int, ...], profile: Profile) -> Block:
    last = steps[-1]
    following = (last.following, returns)
    if last.kind is None:
        return Block(steps, [], following)

    jump = last.instruction.uops[-1]
    targets = list(profile.targets.get(last.location, ()))
    if jump.op is Op.JUMP and isinstance(jump.sources[0], Const):
        targets = [jump_target(last.instruction, jump.sources[0].value)]

    if last.kind == Kind.CALL:
        inner = (*returns, last.following)
        taken = [(target, inner) for target in targets if len(returns) < _MAX_CALL_DEPTH]
    elif last.kind == Kind.RETURN and returns:
        # A Thumb switch helper returns past its table, and nobody else sees those targets.
        expected = [returns[-1]] if returns[-1] in profile.visits else targets
        taken = [(target, returns[:-1]) for target in expected]
    elif last.kind == Kind.RETURN:
        taken = []
    else:
        taken = [(target, returns) for target in targets]
    return Block(steps, taken, None if last.instruction.cond is Cond.AL else following)
