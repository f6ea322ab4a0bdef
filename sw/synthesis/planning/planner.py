"""Choosing a region for a hot loop: which paths, how far to unroll, and what code around it."""

from collections.abc import Mapping as Map
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cache, partial
from typing import NamedTuple

from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.sw.hotpath.body import AGAIN, Body
from systemorph.sw.hotpath.flow import FlowGraph, Point
from systemorph.sw.hotpath.growth import AcyclicSubgraph
from systemorph.sw.isa.location import Location
from systemorph.sw.synthesis.errors import TooLargeError, UnmappableError
from systemorph.sw.synthesis.graph.assumptions import Feedback, GuestView
from systemorph.sw.synthesis.graph.preview import registers_after
from systemorph.sw.synthesis.graph.renaming import extend_renaming
from systemorph.sw.synthesis.mapping.mapper import Contexts, Mapping, map_body
from systemorph.sw.synthesis.mapping.netlist import Role
from systemorph.sw.synthesis.planning.estimate import Estimate, Neighbours, estimate_region

_THRESHOLDS = (0.004, 0.03, 0.2)  # the rarest path in a body; rarer trades elements for replays
_COPIES = (2, 4, 8)  # of an unrolled loop; more spends elements on a shorter interval each
_WORTH_MORE_ELEMENTS = 0.96  # the most that a larger mapping may cost, of a smaller one's cycles
_WORTH_A_CONTEXT = 0.02  # the least that it must add to the gain; less crowds the banks
_WORTH_PATCHING = 1.15  # the least speed-up; less patches more loops, and more that lose
_EXTRA_CONTEXTS = 2  # beyond the banks; more covers more code, and reloads more
_MOST_CONTEXTS = 10  # more covers more code, and leaves other regions fewer banks
_RARE_EXIT = 0.05  # uses in a visit below which an exit gets no context; less plans for longer
_STEPS_PER_ALU = 2.5  # of the largest body to try; more finds a few that fit, and many that do not
_MOST_OPERATIONS = 120  # that size it; more saves a few switches of context, and maps for longer
_REAL_LOOP = 0.5  # the chance of repeating from which pipelining gains more than running on would
_LONG_LOOP = 0.98  # the same, from which a replay at the end costs less than early exits would
_OVERFULL = 1.2  # of the array, that a loop's copies may seem to need; more tries more in vain

# The search for a long loop-free piece that fits. A finer one maps more pieces.
_CUTS_TRIED = 6
_FIRST_CUT = 0.55  # of the largest body; about what fits of ordinary code
_FULL_ENOUGH = 0.8  # of the array, or of a piece that did not fit
_TIGHT = 0.96  # the same, for the pieces of a loop, which gains far more if the banks hold them all
_MARGIN = 0.95  # of the length that would just fit, if all instructions needed the same
_BLIND_CUT, _MOST_CUT = 0.8, 0.4  # what is left of a piece that did not fit
_SHORTEST_PIECE = 4  # instructions; fewer cannot repay a switch of context


class RegionStyle(StrEnum):
    FULL = "full"
    SINGLE_PATH = "single-path"  # the paper's: one hot path, and nothing around it


@dataclass(frozen=True)
class Plan:
    mappings: Contexts
    estimate: Estimate

    @property
    def head(self) -> Location:
        return next(iter(self.mappings))

    @property
    def pays(self) -> bool:
        return self.estimate.replaced >= _WORTH_PATCHING * self.estimate.cost

    def require_gain(self) -> None:
        if not self.pays:
            raise UnmappableError(
                f"would not pay: about {self.estimate.cost:.0f} cycles a visit on the array, "
                f"against {self.estimate.replaced:.0f} on the DAP, "
                f"and a patch must be {_WORTH_PATCHING} times as fast"
            )

    @property
    def shape(self) -> list[object]:
        """Equal for two plans of the same code and paths, whatever their probabilities."""
        return [
            (step.instruction, [(each.target, each.to) for each in step.successors])
            for mapping in self.mappings.values()
            for step in mapping.body.steps
        ]

    @property
    def code(self) -> set[Location]:
        return {at for mapping in self.mappings.values() for at in mapping.body.code}

    @property
    def entries(self) -> list[Location]:
        """The heads to patch. After a failed iteration the DAP comes back to a loop's own head."""
        return [h for h, mapping in self.mappings.items() if h == self.head or mapping.body.loops]


class _Choice(NamedTuple):
    mapping: Mapping
    exits: dict[Location, Point]


@dataclass
class Planner:
    """Plans one region."""

    graph: FlowGraph
    guest: GuestView
    geometry: Geometry
    feedback: Feedback
    style: RegionStyle
    neighbours: Neighbours

    def __post_init__(self) -> None:
        self._single_path = self.style is RegionStyle.SINGLE_PATH
        self._most_steps = int(_STEPS_PER_ALU * min(self.geometry.operations, _MOST_OPERATIONS))
        self._full_enough = _FULL_ENOUGH
        self._registers: dict[Location, Map[int, int]] = {}  # seen or foreseen, by head

    def plan(self, head: Location, registers: Map[int, int]) -> Plan:
        """Raises UnmappableError with the reason why the loop stays on the DAP."""
        guest, plan = self.guest, self._grow(head, registers)
        passes = plan.estimate.passes
        ranked = [plan.mappings[at] for at in sorted(passes, key=lambda at: -passes[at])]
        if ranked[0].body.head == head or not any(ranked[0].flow.spills.stored):
            return plan
        # Registers went to the first context that asked, and an inner loop needs them more.
        renaming = guest.renaming
        for mapping in ranked:
            renaming = extend_renaming(renaming, mapping.body, guest.isa, may_spill=True)
        with suppress(UnmappableError):
            rival = replace(self, guest=replace(guest, renaming=renaming))._grow(head, registers)
            # Beside its neighbours, a loop that has a patch seems to gain nothing from any mapping.
            apart = replace(self, neighbours=Neighbours(crowding=self.neighbours.crowding))
            return max(plan, rival, key=lambda each: apart._estimate(each.mappings).gain)
        return plan

    def _grow(self, head: Location, registers: Map[int, int]) -> Plan:
        self._registers[head] = registers
        choice = self._next_context(Point(head), {})
        mappings, exits = {head: choice.mapping}, dict(choice.exits)
        best = latest = Plan(mappings, self._estimate(mappings))
        hopeless: set[Location] = set()
        most_contexts = min(self.geometry.held_contexts + _EXTRA_CONTEXTS, _MOST_CONTEXTS)
        while len(mappings) < most_contexts and not self._single_path:
            in_vain = not best.pays or len(mappings) - len(best.mappings) >= _EXTRA_CONTEXTS
            if in_vain and len(mappings) >= self.geometry.held_contexts:
                break  # further contexts would have to be reloaded as well
            ends = {t: n for t, n in latest.estimate.open_exits.items() if t not in hopeless}
            target = max(ends, key=ends.__getitem__, default=None)
            if target is None or ends[target] < _RARE_EXIT:
                break
            try:
                choice = self._next_context(exits[target], mappings)
            except UnmappableError:
                hopeless.add(target)
                continue
            mappings, exits = mappings | {target: choice.mapping}, {**choice.exits, **exits}
            latest = Plan(mappings, self._estimate(mappings))
            gain = best.estimate.gain
            if latest.estimate.gain > gain + _WORTH_A_CONTEXT * abs(gain):
                best = latest
        return best

    def _estimate(self, mappings: Contexts) -> Estimate:
        return estimate_region(mappings, self.guest, self.geometry.held_contexts, self.neighbours)

    def _map(self, body: Body) -> Mapping:
        if len(body.steps) > self._most_steps:
            raise UnmappableError(f"its {len(body.steps)} instructions are too many for one bank")
        assumptions = self.feedback.about(body.head, self._registers[body.head])
        return map_body(body, self.guest, assumptions, self.geometry)

    def _next_context(self, point: Point, others: Contexts) -> _Choice:
        choice = self._context(point, others)
        self.guest = replace(self.guest, renaming=choice.mapping.flow.renaming)
        foreseen = registers_after(choice.mapping.flow, self._registers[point.location])
        self._registers = dict.fromkeys(choice.exits, foreseen) | self._registers
        return choice

    def _context(self, point: Point, others: Contexts) -> _Choice:
        """The best loop at `point`, or else the code from there to a loop."""
        thresholds: tuple[float | None, ...] = (None,) if self._single_path else _THRESHOLDS
        subgraph = cache(partial(AcyclicSubgraph, self.graph, point, frozenset(others)))
        middle = subgraph(thresholds[len(thresholds) // 2])
        if others and not middle.loop():
            thresholds = ()  # a loop of rarer paths would be no real one
        subgraphs = map(subgraph, thresholds)
        problem = UnmappableError("no path that the array can run leads back to its head")
        choices = []
        loops = {grown.body: grown for each in subgraphs if (grown := each.loop())}
        for grown in loops.values():
            if grown.body.reach()[AGAIN] >= _REAL_LOOP or not others:
                try:
                    choices.append(_Choice(self._map(grown.body), grown.exits))
                except UnmappableError as error:
                    problem = error
                    if not others and self._may_fill_banks(grown.body, error):
                        self._full_enough = _TIGHT
        choice = max(choices, key=lambda choice: self._alone(choice.mapping).gain, default=None)
        if choice and choice.mapping.body.reach()[AGAIN] >= _REAL_LOOP:
            # The body with the fewest paths unrolls best, and may win by that.
            rivals = [choice] if choice is choices[-1] else [choice, choices[-1]]
            unrolled = [_Choice(self._unrolled(rival.mapping), rival.exits) for rival in rivals]
            return max(unrolled, key=lambda rival: self._alone(rival.mapping).gain)
        try:
            return self._loop_free(middle)
        except UnmappableError:
            if choice:
                return choice
            raise problem from None

    def _may_fill_banks(self, loop: Body, error: UnmappableError) -> bool:
        banks = error.share * self.geometry.held_contexts if isinstance(error, TooLargeError) else 0
        return banks >= 1 and loop.reach()[AGAIN] >= _REAL_LOOP

    def _alone(self, mapping: Mapping) -> Estimate:
        return self._estimate({mapping.body.head: mapping})

    def _unrolled(self, mapping: Mapping) -> Mapping:
        best, early_exits = mapping, True
        pending = [] if self._single_path else list(_COPIES)
        while pending and len(mapping.body.steps) * pending[0] <= self._most_steps:
            if self._fullness(best) * pending[0] / best.body.copies > _OVERFULL:
                break
            try:
                rival = self._map(mapping.body.unrolled(pending[0], early_exits=early_exits))
            except UnmappableError:
                rival = None
            if rival and self._pace(rival) <= _WORTH_MORE_ELEMENTS * self._pace(best):
                best = rival
                pending = pending[1:] if early_exits else []
            elif early_exits and best is mapping and mapping.body.reach()[AGAIN] > _LONG_LOOP:
                early_exits = False  # they cost a select for each register; a replay is rare
            else:
                break
        return best

    def _pace(self, mapping: Mapping) -> float:
        estimate = self._alone(mapping)
        return estimate.cost / estimate.replaced

    def _fullness(self, mapping: Mapping) -> float:
        """Its share of the ALUs, multipliers or probes, which are what usually runs out."""
        census, geometry, alus = mapping.census, self.geometry, (Role.ALU, Role.PRODUCT)
        operations = sum(not task.passes_on for task in mapping.binding.times if task.role in alus)
        return max(
            operations / geometry.operations,
            census[Role.PRODUCT] / max(geometry.amams * geometry.slots, 1),
            census[Role.PROBE] / geometry.probes,
        )

    def _loop_free(self, subgraph: AcyclicSubgraph) -> _Choice:
        """Nearly as much as fits: a shorter piece may cost a further context.

        Each length follows from how full, or how far too large, the last piece was.
        """
        best, fits, too_many = None, 0, self._most_steps + 1
        most_steps, failures = int(_FIRST_CUT * self._most_steps), 0
        for _ in range(_CUTS_TRIED):
            grown = subgraph.loop_free(most_steps)
            if grown is None or (steps := len(grown.body.steps)) <= fits:
                break
            try:
                best, fits = _Choice(self._map(grown.body), grown.exits), steps
            except UnmappableError as error:
                too_many, failures = steps, failures + 1
                # The first instructions need the most, so each further cut is deeper.
                share = error.share**failures if isinstance(error, TooLargeError) else _BLIND_CUT
                most_steps = max(
                    int(steps * max(_MOST_CUT, _MARGIN * share)), (3 * fits + steps) // 4
                )
            else:
                fullness = self._fullness(best.mapping)
                if fullness >= self._full_enough:
                    break
                longer = int(most_steps / max(fullness, _MOST_CUT))
                most_steps = min(longer, (fits + too_many + 1) // 2 if failures else too_many - 1)
            if fits >= self._full_enough * too_many or most_steps < _SHORTEST_PIECE:
                break
        if best is None:
            raise UnmappableError("no part of it fits the array")
        return best
