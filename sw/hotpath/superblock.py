"""Growing a body that runs once: from a head along the likeliest arcs, through calls and loops.

Every path that the profile has seen either stays in the body or leaves it by an exit that commits.
Paths that meet again are merged, as in a hyperblock (Mahlke et al., MICRO 1992). Copying code that
other bodies hold saves switches of context and takes configuration words, so growth weighs the two.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from systemorph.sw.hotpath.body import DISPATCH, Body, Leave, Step, Successor
from systemorph.sw.hotpath.census import Block, Census
from systemorph.sw.hotpath.flow import Arc, Point
from systemorph.sw.isa.location import Location

_RAREST_MERGE = 0.05  # of the flow that it joins; a rarer one would only delay that
_RAREST_GUESS = 0.5  # of a computed jump's targets; to test a rarer one costs more than it saves
_SWITCH_CLOCKS = 0.25  # that each instruction of a longer body saves
_NEW_CODE_CLOCKS = 1.5  # that each saves if it would otherwise run on the processor
_COPIED_FROM_A_NEW_HEAD = 40  # instructions that its body is likely to share with others
TRIP_CLOCKS = 40  # to the processor and back


class Style(NamedTuple):
    rarest_path: float  # that is followed; a rarer one takes probes from likelier ones
    # Where paths meet, all wait for the longest. It may be this many instructions above their mean.
    slack: float


STYLES = (Style(0.08, 8), Style(0.08, -1), Style(0.03, 30), Style(0.2, 3))
"""The first suits most code."""


class Prices(NamedTuple):
    """What room in the array is worth, in cycles of the whole run."""

    instruction: float
    context: float


class Room(NamedTuple):
    """In one context."""

    instructions: int
    stores: int
    probes: int


class Surroundings(NamedTuple):
    stops: Collection[Location]  # that no body runs through
    heads: Collection[Location]  # of the other bodies
    covered: Collection[Location] = ()  # the blocks that those hold
    arriving: Mapping[Location, float] = {}  # how often their exits lead to each place


@dataclass(frozen=True)
class Superblock:
    """The figures are for each entry, and by location."""

    body: Body
    size: int  # in instructions, of which an entry runs `length`
    length: float
    visits: dict[Location, float]  # to each block
    exits: dict[Location, float]


@dataclass(eq=False)
class _Node:
    point: Point
    block: Block
    is_copy: bool
    links: dict[Arc, "_Node"] = field(default_factory=dict)
    reach: float = 1.0
    longest: int = 0  # of the paths to it, in instructions
    mean: float = 0

    @property
    def probes(self) -> int:
        """Each way out has one, and each way on but the usual one."""
        arcs = [arc for arc in self.block.arcs if arc not in self.links]
        if self.block.computed:
            arcs = [arc for arc in arcs if arc.target is None]
        return len(arcs) + self.block.computed + max(0, len(self.links) - 1)


def grow_superblock(
    census: Census,
    head: Location,
    entries: float,
    around: Surroundings,
    prices: Prices,
    room: Room,
    style: Style,
) -> Superblock | None:
    block = census.block(Point(head))
    return _Growth(census, block, entries, around, prices, room, style).run() if block else None


class _Growth:
    def __init__(
        self,
        census: Census,
        first: Block,
        entries: float,
        around: Surroundings,
        prices: Prices,
        room: Room,
        style: Style,
    ) -> None:
        self._style = style
        self._census, self._entries = census, max(entries, 1)
        self._around, self._prices, self._room = around, prices, room
        self._root = _Node(Point(first.location), first, is_copy=False)
        self._nodes = [self._root]  # in the body's order

    def run(self) -> Superblock:
        refused: set[tuple[_Node, Arc]] = set()
        while untried := [each for each in self._open_arcs() if each not in refused]:
            node, arc = max(untried, key=lambda each: each[0].reach * each[1].probability)
            if self._merge(node, arc) or self._extend(node, arc):
                self._sort()
            else:
                refused.add((node, arc))
        self._trim()
        return self._superblock()

    def _open_arcs(self) -> Iterator[tuple[_Node, Arc]]:
        for node in self._nodes:
            for arc in node.block.arcs:
                is_guess = node.block.computed and arc.target is not None
                likely = arc.probability >= _RAREST_GUESS or not is_guess
                if arc.seen and likely and arc not in node.links:
                    yield node, arc

    def _merge(self, node: _Node, arc: Arc) -> bool:
        flow = node.reach * arc.probability
        for other in self._nodes:
            if other.point == arc.point and node not in _descendants(other):
                longest = max(other.longest, node.longest + node.block.size)
                mean = other.reach * other.mean + flow * (node.mean + node.block.size)
                delay = longest - mean / (other.reach + flow)
                if flow >= _RAREST_MERGE * other.reach and delay <= self._style.slack:
                    node.links[arc] = other
                    return True
        return False

    def _extend(self, node: _Node, arc: Arc) -> bool:
        flow, at, room = node.reach * arc.probability, arc.point.location, self._room
        if flow < self._style.rarest_path or at in self._around.stops:
            return False
        if not (block := self._census.block(arc.point)):
            return False
        is_copy = at in self._around.covered or any(it.block.location == at for it in self._nodes)
        saving = _SWITCH_CLOCKS if is_copy else _NEW_CODE_CLOCKS
        if self._entries * flow * saving < self._prices.instruction:
            return False
        node.links[arc] = new = _Node(arc.point, block, is_copy)
        nodes = [*self._nodes, new]
        fits = (
            sum(each.block.size for each in nodes) <= room.instructions
            and sum(each.block.stores for each in nodes) <= room.stores
            and sum(each.probes for each in nodes) <= room.probes
        )
        if not fits:
            del node.links[arc]
        return fits

    def _sort(self) -> None:
        """The likelier arm first, since an exit waits for all the stores before it."""
        finished: dict[_Node, None] = {}

        def visit(node: _Node) -> None:
            for arc in sorted(node.links, key=lambda arc: arc.probability):
                if node.links[arc] not in finished:
                    visit(node.links[arc])
            node.reach, node.longest, node.mean, finished[node] = 0, 0, 0, None

        visit(self._root)
        self._nodes, self._root.reach = list(reversed(finished)), 1
        for node in self._nodes:
            node.mean /= node.reach
            for arc, later in node.links.items():
                later.reach += (flow := node.reach * arc.probability)
                later.longest = max(later.longest, node.longest + node.block.size)
                later.mean += flow * (node.mean + node.block.size)

    def _trim(self) -> None:
        """Cut it back to where leaving costs least. At another body's head it needs no new one."""
        costs: dict[_Node, float] = {}  # in clocks, for each time that a node is reached

        def leaving(at: Location, flow: float) -> float:
            if at in self._around.heads or at == self._root.point.location:
                return 0
            sharing = self._entries * flow + max(0, self._around.arriving.get(at, 0))
            copied = _COPIED_FROM_A_NEW_HEAD * (1 + (at in self._around.covered))
            return min(
                TRIP_CLOCKS, (self._prices.context + copied * self._prices.instruction) / sharing
            )

        for node in reversed(self._nodes):
            block = node.block
            cost = -_SWITCH_CLOCKS * block.size
            cost += (
                node.is_copy * self._prices.instruction * block.size / self._entries / node.reach
            )
            for arc in block.arcs:
                onward = 0.0  # a computed jump's targets need their heads anyway
                if not (block.computed and arc.target):
                    onward = leaving(arc.point.location, node.reach * arc.probability)
                if arc in node.links and costs[node.links[arc]] < onward:
                    onward = costs[node.links[arc]]
                else:
                    node.links.pop(arc, None)
                cost += arc.probability * onward
            costs[node] = cost
        self._sort()

    def _superblock(self) -> Superblock:
        first_step, length = {}, 0
        for node in self._nodes:
            first_step[node], length = length, length + len(node.block.instructions)
        steps: list[Step] = []
        visits: dict[Location, float] = defaultdict(float)
        exits: dict[Location, float] = defaultdict(float)
        for node in self._nodes:
            block, successors, elsewhere = node.block, [], 0.0
            visits[block.location] += node.reach
            for each in block.instructions[:-1]:
                steps.append(Step(each, (Successor(None, len(steps) + 1, 1.0),)))
            for arc in block.arcs:
                if arc in node.links:
                    successors.append(
                        Successor(arc.target, first_step[node.links[arc]], arc.probability)
                    )
                elif arc.seen:
                    exits[arc.point.location] += node.reach * arc.probability
                    if block.computed and arc.target is not None:
                        elsewhere += arc.probability
                    else:
                        to = Leave(arc.point.location)
                        successors.append(Successor(arc.target, to, arc.probability))
            if block.computed:
                successors.append(Successor(None, DISPATCH, elsewhere))
            steps.append(Step(block.instructions[-1], tuple(successors)))
        body = Body(self._root.point.location, tuple(steps))
        size = sum(node.block.size for node in self._nodes)
        mean = sum(node.reach * node.block.size for node in self._nodes)
        return Superblock(body, size, mean, visits, exits)


def _descendants(node: _Node) -> set[_Node]:
    found, pending = set(), [node]
    while pending:
        if (node := pending.pop()) not in found:
            found.add(node)
            pending += node.links.values()
    return found
