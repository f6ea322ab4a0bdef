"""Mapping the contexts of a cover, each within one renaming of the guest's registers."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from collections.abc import Mapping as Map
from dataclasses import dataclass, field, replace

from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.rtl.dna_fabric.words import Action
from systemorph.sw.hotpath.body import Body
from systemorph.sw.hotpath.census import Census
from systemorph.sw.hotpath.superblock import (
    STYLES,
    Prices,
    Room,
    Style,
    Surroundings,
    grow_superblock,
)
from systemorph.sw.isa.location import Location
from systemorph.sw.synthesis.cover.flows import Footprint
from systemorph.sw.synthesis.errors import TooLargeError, UnmappableError
from systemorph.sw.synthesis.graph.assumptions import Feedback, GuestView
from systemorph.sw.synthesis.image.ram_space import RamSpace, table_uses
from systemorph.sw.synthesis.mapping.mapper import Mapping, map_body
from systemorph.sw.synthesis.planning.estimate import estimate_visit

LEAST_FOR_RIVALS = 10_000  # cycles that a head stands for; less maps rivals for next to no gain
_MOST_INSTRUCTIONS = 160  # of a superblock; more saves a few switches, and fits less often
_LOOP_STEPS_PER_OPERATION = 0.6  # of the largest loop to try; more finds few that fit
_LEAST_CUT, _BLIND_CUT, _MOST_CUT = 0.9, 0.7, 0.4  # what is left of one that did not fit


@dataclass(frozen=True)
class Context:
    """What runs at a head. Its figures are for each entry."""

    mapping: Mapping
    footprint: Footprint
    replaced: float
    clocks: float
    size: int  # in instructions
    fallback: Mapping | None = None  # of a loop: it runs the iterations in which a guard fails

    @property
    def mappings(self) -> list[Mapping]:
        return [self.mapping, self.fallback] if self.fallback else [self.mapping]

    @property
    def pace(self) -> float:
        return self.clocks / self.replaced

    @property
    def failures(self) -> float:
        return max(0, 1 - sum(self.footprint.exits.values()))

    @property
    def has_guards(self) -> bool:
        return any(probe.action is Action.FAIL for probe in self.mapping.flow.probes)

    def falling_back_on(self, other: "Context") -> "Context":
        share = self.failures
        visits, exits = (
            {at: own.get(at, 0) + share * others.get(at, 0) for at in {**own, **others}}
            for own, others in (
                (self.footprint.visits, other.footprint.visits),
                (self.footprint.exits, other.footprint.exits),
            )
        )
        return Context(
            self.mapping,
            Footprint(visits, exits),
            self.replaced + share * other.replaced,
            self.clocks + share * other.clocks,
            self.size + other.size,
            other.mapping,
        )


@dataclass
class ContextMaker:
    census: Census
    guest: GuestView
    geometry: Geometry
    registers: Map[Location, Map[int, int]]  # seen at some heads
    is_constant: Callable[[int, int], bool]  # of a range of the guest's memory
    styles: Sequence[Style] = STYLES
    feedback: Feedback = field(default_factory=Feedback)
    _mapped: dict[tuple[Body, Feedback], Mapping | UnmappableError] = field(default_factory=dict)

    @property
    def room(self) -> Room:
        geometry = self.geometry
        stores = min(geometry.store_lanes * geometry.slots, geometry.store_queue)
        return Room(min(_MOST_INSTRUCTIONS, geometry.operations), stores, geometry.probes)

    def tables_fit(self, contexts: Iterable[Context]) -> bool:
        return RamSpace(self.geometry.ram_words).fits(table_uses(each.mapping for each in contexts))

    def has_changing_tables(self, context: Context) -> bool:
        tables = (table for _, table in table_uses([context.mapping]))
        return not all(self.is_constant(table.address, table.end) for table in tables)

    def map(self, body: Body) -> Mapping:
        """Raises UnmappableError."""
        seen = self.registers.get(body.head, {}) if body.loops else {}
        assumptions = self.feedback.about(body.head, seen)
        key = body, self.feedback
        if key not in self._mapped:
            try:
                self._mapped[key] = map_body(body, self.guest, assumptions, self.geometry)
            except UnmappableError as error:
                self._mapped[key] = error
        if isinstance(mapping := self._mapped[key], UnmappableError):
            raise mapping
        self.guest = replace(self.guest, renaming={**mapping.flow.renaming, **self.guest.renaming})
        return mapping

    def try_map(self, body: Body) -> Mapping | None:
        try:
            return self.map(body)
        except UnmappableError:
            return None

    def loop(self, body: Body) -> Context | None:
        fits = len(body.steps) <= self.geometry.operations * _LOOP_STEPS_PER_OPERATION
        if not (mapping := fits and self.try_map(body)):
            return None
        visit, reach, commits = estimate_visit(mapping, self.guest), body.reach(), body.commits()
        visits: dict[Location, float] = defaultdict(float)
        for index, at in enumerate(body.code):
            visits[at] += visit.passes * reach[index] * commits[index]
        footprint = Footprint(visits, visit.exits)
        return Context(mapping, footprint, visit.replaced, visit.clocks, len(body.steps))

    def superblock(
        self,
        head: Location,
        entries: float,
        around: Surroundings,
        prices: Prices,
        style: Style | None = None,
    ) -> Context | None:
        """Smaller, until it fits."""
        room, last_size, style = self.room, None, style or self.styles[0]
        while grown := grow_superblock(self.census, head, entries, around, prices, room, style):
            if grown.size == last_size:
                break
            try:
                mapping = self.map(grown.body)
            except UnmappableError as error:
                share = error.share if isinstance(error, TooLargeError) else _BLIND_CUT
                left = int(grown.size * min(_LEAST_CUT, max(_MOST_CUT, share)))
                room, last_size = room._replace(instructions=left), grown.size
            else:
                visit, footprint = (
                    estimate_visit(mapping, self.guest),
                    Footprint(grown.visits, grown.exits),
                )
                return Context(mapping, footprint, visit.replaced, visit.clocks, grown.size)
        return None
