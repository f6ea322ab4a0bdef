"""Choosing a region for a hot loop: which paths, how far to unroll, and what code around it."""

from collections.abc import Iterator
from collections.abc import Mapping as Map
from dataclasses import dataclass, replace
from enum import StrEnum

from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.sw.hotpath.body import AGAIN, Body
from systemorph.sw.hotpath.flow import FlowGraph, Point
from systemorph.sw.hotpath.growth import Growth, Territory
from systemorph.sw.synthesis.assumptions import Assumptions, Guest
from systemorph.sw.synthesis.errors import TooLargeError, UnmappableError
from systemorph.sw.synthesis.estimate import Estimate, estimate_region
from systemorph.sw.synthesis.mapper import Mapping, map_body

_THRESHOLDS = (0.004, 0.03, 0.2)  # the rarest path that a body takes in
_COPIES = (2, 4, 8)
_WORTH_MORE_ELEMENTS = 0.96  # a larger mapping must cost at most this share of a smaller one
_WORTH_PATCHING = 1.15
_EXTRA_CONTEXTS = 2  # beyond the banks
_CUTS_TRIED = 5
_STEPS_PER_ALU = 2.5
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
            (step.instruction, [(outcome.target, outcome.to) for outcome in step.outcomes])
            for mapping in self.mappings.values()
            for step in mapping.body.steps
        ]

    @property
    def entries(self) -> list[int]:
        """The heads to patch. After a failed iteration the DAP comes back to a loop's own head."""
        return [h for h, mapping in self.mappings.items() if h == self.head or mapping.body.loops]


@dataclass(frozen=True)
class _Choice:
    mapping: Mapping
    exits: Map[int, Point]


class Planner:
    """Plans one region. `assumptions.registers` are those seen at its head."""

    def __init__(
        self,
        graph: FlowGraph,
        guest: Guest,
        geometry: Geometry,
        assumptions: Assumptions,
        style: RegionStyle = RegionStyle.FULL,
    ) -> None:
        self._graph = graph
        self._guest = guest
        self._geometry = geometry
        self._assumptions = assumptions
        self._single_path = style is RegionStyle.SINGLE_PATH
        self._head = 0

    def plan(self, head: int) -> Plan:
        """Raises UnmappableError with the reason why the loop stays on the DAP."""
        self._head = head
        choice = self._context(Point(head), {})
        mappings, exits = {head: choice.mapping}, dict(choice.exits)
        best = latest = Plan(mappings, self._estimate(mappings))
        hopeless: set[int] = set()
        while len(mappings) < self._geometry.banks + _EXTRA_CONTEXTS and not self._single_path:
            ends = {t: n for t, n in latest.estimate.loose_ends.items() if t not in hopeless}
            target = max(ends, key=ends.__getitem__, default=None)
            if target is None or ends[target] < _RARE_END:
                break
            try:
                choice = self._context(exits[target], mappings)
            except UnmappableError:
                hopeless.add(target)
                continue
            mappings, exits = mappings | {target: choice.mapping}, {**choice.exits, **exits}
            latest = Plan(mappings, self._estimate(mappings))
            if latest.estimate.gain > best.estimate.gain + 0.02 * abs(best.estimate.gain):
                best = latest
        return best

    def _estimate(self, mappings: Map[int, Mapping]) -> Estimate:
        return estimate_region(mappings, self._guest, self._geometry.banks)

    def _map(self, body: Body) -> Mapping:
        assumptions = self._assumptions
        if body.head != self._head:
            assumptions = replace(assumptions, registers={})
        return map_body(body, self._guest, assumptions, self._geometry)

    def _context(self, point: Point, others: Map[int, Mapping]) -> _Choice:
        """The best loop at `point`, or else the code from there to a loop."""
        thresholds = (None,) if self._single_path else _THRESHOLDS
        territories = [Territory(self._graph, point, others, limit) for limit in thresholds]
        problem = UnmappableError("no path that the array can run leads back to its head")
        choices = []
        for growth in _distinct(territory.loop() for territory in territories):
            if growth.body.reach()[AGAIN] >= 0.5 or not others:
                try:
                    choices.append(_Choice(self._map(growth.body), growth.exits))
                except UnmappableError as error:
                    problem = error
        if choices:
            choice = max(choices, key=lambda choice: self._alone(choice.mapping).gain)
            if choice.mapping.body.reach()[AGAIN] >= 0.5:
                return _Choice(self._unrolled(choice.mapping), choice.exits)
        try:
            return self._passage(territories[len(territories) // 2])
        except UnmappableError:
            if choices:
                return choice
            raise problem from None

    def _alone(self, mapping: Mapping) -> Estimate:
        return self._estimate({mapping.body.head: mapping})

    def _unrolled(self, mapping: Mapping) -> Mapping:
        best = mapping
        for copies in () if self._single_path else _COPIES:
            body = mapping.body.unrolled(copies)
            if len(body.steps) > self._most_steps:
                break
            try:
                rival = self._map(body)
            except UnmappableError:
                break
            if self._pace(rival) > _WORTH_MORE_ELEMENTS * self._pace(best):
                break
            best = rival
        return best

    def _pace(self, mapping: Mapping) -> float:
        estimate = self._alone(mapping)
        return estimate.cost / estimate.replaced

    @property
    def _most_steps(self) -> int:
        return int(_STEPS_PER_ALU * (self._geometry.smas + self._geometry.amams))

    def _passage(self, territory: Territory) -> _Choice:
        most_steps = self._most_steps
        for _ in range(_CUTS_TRIED):
            growth = territory.passage(most_steps)
            if growth is None or most_steps < _SHORTEST_PIECE:
                break
            try:
                return _Choice(self._map(growth.body), growth.exits)
            except UnmappableError as error:
                share = error.share if isinstance(error, TooLargeError) else 1
                most_steps = int(len(growth.body.steps) * min(0.85, max(0.4, share)))
        raise UnmappableError("no part of it fits the array")


def _distinct(growths: Iterator[Growth | None]) -> list[Growth]:
    return list({growth.body: growth for growth in growths if growth}.values())
