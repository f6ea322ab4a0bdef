"""Choosing a region for a hot loop: which paths, how far to unroll, and what code around it."""

from collections.abc import Iterator
from collections.abc import Mapping as Map
from dataclasses import dataclass
from enum import StrEnum

from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.sw.hotpath.body import AGAIN, Body
from systemorph.sw.hotpath.flow import FlowGraph, Point
from systemorph.sw.hotpath.growth import AcyclicSubgraph, GrownBody
from systemorph.sw.synthesis.errors import TooLargeError, UnmappableError
from systemorph.sw.synthesis.graph.assumptions import Guest, Lessons
from systemorph.sw.synthesis.graph.preview import registers_after
from systemorph.sw.synthesis.mapping.mapper import Mapping, map_body
from systemorph.sw.synthesis.planning.estimate import Estimate, Neighbours, estimate_region

_THRESHOLDS = (0.004, 0.03, 0.2)  # the rarest path that a body takes in
_COPIES = (2, 4, 8)
_WORTH_MORE_ELEMENTS = 0.96  # a larger mapping must cost at most this share of a smaller one
_WORTH_PATCHING = 1.15
_EXTRA_CONTEXTS = 2  # beyond the banks
_CUTS_TRIED = 6
_STEPS_PER_ALU = 2.5
_LONG_LOOP = 0.98
_RARE_END = 0.05
_SHORTEST_PIECE = 4


class RegionStyle(StrEnum):
    FULL = "full"
    SINGLE_PATH = "single-path"  # the paper's: one hot path, and nothing around it


@dataclass(frozen=True)
class Plan:
    mappings: dict[int, Mapping]  # by head; the hot loop's is first
    estimate: Estimate

    @property
    def head(self) -> int:
        return next(iter(self.mappings))

    def require_gain(self) -> None:
        if self.estimate.replaced < _WORTH_PATCHING * self.estimate.cost:
            raise UnmappableError(
                f"would not pay: about {self.estimate.cost:.0f} cycles a visit on the array, "
                f"against {self.estimate.replaced:.0f} on the DAP"
            )

    @property
    def shape(self) -> list[object]:
        """Equal for two plans of the same code and paths, whatever their probabilities."""
        return [
            (step.instruction, [(outcome.target, outcome.to) for outcome in step.successors])
            for mapping in self.mappings.values()
            for step in mapping.body.steps
        ]

    @property
    def code(self) -> set[int]:
        """Where its instructions are, with the Thumb state in bit 0."""
        return {at for mapping in self.mappings.values() for at in mapping.body.code}

    @property
    def entries(self) -> list[int]:
        """The heads to patch. After a failed iteration the DAP comes back to a loop's own head."""
        return [h for h, mapping in self.mappings.items() if h == self.head or mapping.body.loops]


@dataclass(frozen=True)
class _Choice:
    mapping: Mapping
    exits: Map[int, Point]


class Planner:
    """Plans one region."""

    def __init__(
        self,
        graph: FlowGraph,
        guest: Guest,
        geometry: Geometry,
        lessons: Lessons,
        style: RegionStyle,
        neighbours: Neighbours,
    ) -> None:
        self._graph = graph
        self._guest = guest
        self._geometry = geometry
        self._lessons = lessons
        self._single_path = style is RegionStyle.SINGLE_PATH
        self._neighbours = neighbours
        self._registers: dict[int, Map[int, int]] = {}  # seen or foreseen, by head

    def plan(self, head: int, registers: Map[int, int]) -> Plan:
        """Raises UnmappableError with the reason why the loop stays on the DAP."""
        self._registers[head] = registers
        choice = self._next_context(Point(head), {})
        mappings, exits = {head: choice.mapping}, dict(choice.exits)
        best = latest = Plan(mappings, self._estimate(mappings))
        hopeless: set[int] = set()
        while len(mappings) < self._geometry.banks + _EXTRA_CONTEXTS and not self._single_path:
            ends = {t: n for t, n in latest.estimate.loose_ends.items() if t not in hopeless}
            target = max(ends, key=ends.__getitem__, default=None)
            if target is None or ends[target] < _RARE_END:
                break
            try:
                choice = self._next_context(exits[target], mappings)
            except UnmappableError:
                hopeless.add(target)
                continue
            mappings, exits = mappings | {target: choice.mapping}, {**choice.exits, **exits}
            latest = Plan(mappings, self._estimate(mappings))
            if latest.estimate.gain > best.estimate.gain + 0.02 * abs(best.estimate.gain):
                best = latest
        return best

    def _estimate(self, mappings: Map[int, Mapping]) -> Estimate:
        return estimate_region(mappings, self._guest, self._geometry.banks, self._neighbours)

    def _map(self, body: Body) -> Mapping:
        if len(body.steps) > self._most_steps:
            raise UnmappableError(f"its {len(body.steps)} instructions are too many for one bank")
        registers = self._registers[body.head]
        return map_body(
            body, self._guest, self._lessons.about(body.head, registers), self._geometry
        )

    def _next_context(self, point: Point, others: Map[int, Mapping]) -> _Choice:
        choice = self._context(point, others)
        foreseen = registers_after(choice.mapping.flow, self._registers[point.location])
        self._registers = dict.fromkeys(choice.exits, foreseen) | self._registers
        return choice

    def _context(self, point: Point, others: Map[int, Mapping]) -> _Choice:
        """The best loop at `point`, or else the code from there to a loop."""
        thresholds = (None,) if self._single_path else _THRESHOLDS
        territories = [AcyclicSubgraph(self._graph, point, others, limit) for limit in thresholds]
        problem = UnmappableError("no path that the array can run leads back to its head")
        choices = []
        for growth in _distinct(territory.loop() for territory in territories):
            if growth.body.reach()[AGAIN] >= 0.5 or not others:
                try:
                    choices.append(_Choice(self._map(growth.body), growth.exits))
                except UnmappableError as error:
                    problem = error
        choice = max(choices, key=lambda choice: self._alone(choice.mapping).gain, default=None)
        if choice and choice.mapping.body.reach()[AGAIN] >= 0.5:
            # The body with the fewest paths unrolls best, and may win by that.
            rivals = [choice] if choice is choices[-1] else [choice, choices[-1]]
            unrolled = [_Choice(self._unrolled(rival.mapping), rival.exits) for rival in rivals]
            return max(unrolled, key=lambda rival: self._alone(rival.mapping).gain)
        try:
            return self._passage(territories[len(territories) // 2])
        except UnmappableError:
            if choice:
                return choice
            raise problem from None

    def _alone(self, mapping: Mapping) -> Estimate:
        return self._estimate({mapping.body.head: mapping})

    def _unrolled(self, mapping: Mapping) -> Mapping:
        best, early_exits = mapping, True
        pending = [] if self._single_path else list(_COPIES)
        while pending and len(mapping.body.steps) * pending[0] <= self._most_steps:
            try:
                rival = self._map(mapping.body.unrolled(pending[0], early_exits=early_exits))
            except UnmappableError:
                rival = None
            if rival and self._pace(rival) <= _WORTH_MORE_ELEMENTS * self._pace(best):
                best = rival
                pending = pending[1:] if early_exits else []
            elif early_exits and pending[0] == 2 and mapping.body.reach()[AGAIN] > _LONG_LOOP:
                early_exits = False  # they cost a select for each register; a replay is rare
            else:
                break
        return best

    def _pace(self, mapping: Mapping) -> float:
        estimate = self._alone(mapping)
        return estimate.cost / estimate.replaced

    @property
    def _most_steps(self) -> int:
        return int(_STEPS_PER_ALU * (self._geometry.smas + self._geometry.amams))

    def _passage(self, territory: AcyclicSubgraph) -> _Choice:
        """As much as fits, found by bisection: a shorter piece may cost a further context."""
        best, fits, too_many = None, 0, self._most_steps + 1
        most_steps = self._most_steps
        for _ in range(_CUTS_TRIED):
            growth = territory.loop_free(most_steps)
            if growth is None:
                break
            steps = len(growth.body.steps)
            try:
                if steps > fits:
                    best = _Choice(self._map(growth.body), growth.exits)
                fits = most_steps
                most_steps = (fits + too_many) // 2
            except UnmappableError as error:
                too_many = steps
                share = error.share if isinstance(error, TooLargeError) else 0.8
                most_steps = max(int(steps * min(0.95, max(0.4, share))), (fits * 3 + steps) // 4)
            if too_many - fits <= max(1, fits // 12) or most_steps < _SHORTEST_PIECE:
                break
        if best is None:
            raise UnmappableError("no part of it fits the array")
        return best


def _distinct(growths: Iterator[GrownBody | None]) -> list[GrownBody]:
    return list({growth.body: growth for growth in growths if growth}.values())
