"""Choosing the contexts: pipelined loops first, then a superblock wherever most flow is uncovered.

Room in the array has prices, in cycles saved. They are raised until all that is worth them fits.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from systemorph.sw.hotpath.superblock import (
    TRIP_CLOCKS,
    Prices,
    Superblock,
    Surroundings,
    grow_superblock,
)
from systemorph.sw.isa.location import Location
from systemorph.sw.synthesis.cover.contexts import LEAST_FOR_RIVALS, Context, ContextMaker
from systemorph.sw.synthesis.cover.flows import Flows, Footprint
from systemorph.sw.synthesis.cover.loops import best_loop, pipelined_loops
from systemorph.sw.synthesis.graph.assumptions import Feedback
from systemorph.sw.synthesis.image.pool_space import Pool, fullness, pool_use

# What they cost to load: an instruction's words and the check of its code, and a patch.
_LEAST_PRICES = Prices(instruction=5, context=100)
_PRICE_STEP = 1.5  # less finds a fuller cover, in more passes
_FIRST_CAPACITY = 1.4  # instructions that fit, for each word in the ALUs' pools, as a first guess
_MOST_PASSES = 3  # that map a cover; each corrects that guess
_FULLEST = 0.97  # of any pool, which leaves room to remap a few contexts
_LIKELY_SAVING = 0.5  # of an instruction's cycle
_SEED = 0.1  # the weight of a visit that no exit leads to; more begins contexts in mid-path
_SEEDS_RANKED = 200  # of the hottest blocks, at each choice; more takes longer
_WORTH_RIVALS = 0.003  # of all instructions, from which a head gets the best of all styles
_USUAL_PACE = 0.42  # clocks for each cycle replaced, of what follows a context
_UNFORESEEN = 0.05  # of a loop's visits, that may end in a failed guard on another input


@dataclass(frozen=True)
class Cover:
    contexts: dict[Location, Context]
    entries: dict[Location, float]  # to each, in the run that was counted


def plan_cover(maker: ContextMaker) -> Cover:
    geometry, prices = maker.geometry, _LEAST_PRICES
    loops = pipelined_loops(maker, prices)
    capacity = _FIRST_CAPACITY * geometry.pool_words * (geometry.smas + geometry.amams)
    for passes_left in reversed(range(_MOST_PASSES)):
        prices = _prices_that_fit(maker, loops, prices, capacity)
        attempt = _Pass(maker, loops, prices)
        fits = attempt.map(to_the_end=not passes_left)
        if fits:
            break
        capacity = min(attempt.size, capacity * _FULLEST)
    attempt.fill_up()
    return Cover(attempt.contexts, attempt.flows.entries)


def _prices_that_fit(
    maker: ContextMaker, loops: dict[Location, Context], prices: Prices, capacity: float
) -> Prices:
    while dearer := _Pass(maker, loops, prices).sketch(capacity):
        prices = dearer
    # Dearer contexts leave words free, which longer ones may use.
    while prices.instruction > _LEAST_PRICES.instruction:
        cheaper = prices._replace(instruction=prices.instruction / _PRICE_STEP)
        if _Pass(maker, loops, cheaper).sketch(capacity):
            break
        prices = cheaper
    return prices


def remap_cover(cover: Cover, maker: ContextMaker, feedback: Feedback) -> Cover:
    """With the same heads, as far as there is room."""
    before, maker.feedback = maker.feedback, feedback
    contexts = dict(cover.contexts)
    used = pool_use(mapping for context in contexts.values() for mapping in context.mappings)
    waiting = {wait.load.location for wait in feedback.waits - before.waits}
    loops = [head for head, context in contexts.items() if context.mapping.body.loops]
    for head, old in cover.contexts.items():
        same = before.about(head, {})[1:] == feedback.about(head, {})[1:]
        if same and not any(waiting.intersection(each.body.code) for each in old.mappings):
            continue
        loop = best_loop(maker, head, loops[: loops.index(head)]) if head in loops else None
        if loop and loop.footprint.exits.keys() <= {*old.footprint.exits, *contexts}:
            mapping = loop.mapping
        else:
            mapping = maker.try_map(old.mapping.body) or old.mapping
        fallback = old.fallback and (maker.try_map(old.fallback.body) or old.fallback)
        new = replace(old, mapping=mapping, fallback=fallback)
        wanted = used - pool_use(old.mappings) + pool_use(new.mappings)
        if fullness(wanted, maker.geometry) <= 1 and maker.tables_fit(
            (contexts | {head: new}).values()
        ):
            contexts[head], used = new, wanted
    return Cover(contexts, cover.entries)


class _Pass:
    """One cover at one set of prices."""

    def __init__(self, maker: ContextMaker, loops: dict[Location, Context], prices: Prices) -> None:
        self._maker, self._loops, self._prices = maker, loops, prices
        census = maker.census
        self._blocks = {at: block for at, block in census.blocks.items() if census.runs[at]}
        self._covered: set[Location] = set()
        self._used: Counter[Pool] = Counter()
        self.flows = Flows(census.runs)
        self.contexts: dict[Location, Context] = {}
        self.size = 0  # in instructions
        self._around = Surroundings(loops, self.flows.entries, self._covered, self.flows.arriving)

    def sketch(self, capacity: float) -> Prices | None:
        """Higher prices, unless the cover seems to fit from its bodies alone."""
        for head, loop in self._loops.items():
            self._add(head, loop.footprint, loop.size)
        fallbacks = sum(bool(self._fallbacks(*each)) for each in self._loops.items())
        instruction, context = self._prices
        for head, _, grown in self._superblocks():
            self._add(head, Footprint(grown.visits, grown.exits), grown.size)
            if self.size > capacity:
                return Prices(instruction * _PRICE_STEP, context)
            if len(self.flows.entries) + fallbacks > _FULLEST * self._maker.geometry.contexts:
                return Prices(instruction, context * _PRICE_STEP)
        return None

    def map(self, *, to_the_end: bool) -> bool:
        """Returns whether all fitted. If not `to_the_end`, it stops at the first that does not."""
        maker, fits = self._maker, True
        for head, loop in self._loops.items():
            failures = self._fallbacks(head, loop)
            other = failures and maker.superblock(head, failures, self._around, self._prices)
            if not (other and self._take(head, loop.falling_back_on(other))):
                self._take(head, loop)
        for head, entries, grown in self._superblocks():
            if (context := self._best(head, entries, grown)) and not self._take(head, context):
                fits = False
                if not to_the_end:
                    break
        return fits

    def fill_up(self) -> None:
        """Spend what room is left on colder code. Much may be, if a lot of code is equally hot."""
        while self._prices != _LEAST_PRICES:
            cheaper = (price / _PRICE_STEP for price in self._prices)
            self._prices = Prices(*map(max, cheaper, _LEAST_PRICES))
            for head, entries, _ in self._superblocks():
                context = self._maker.superblock(head, entries, self._around, self._prices)
                if context and not self._take(head, context):
                    return

    def _fallbacks(self, head: Location, loop: Context) -> float:
        """How often the loop would use one, if that is worth its room."""
        share = max(loop.failures, _UNFORESEEN * loop.has_guards)
        failures = share * self._maker.census.runs[head] / loop.footprint.visits[head]
        price = self._prices.context + self._prices.instruction * loop.size
        return failures if failures * TRIP_CLOCKS > price else 0

    def _best(self, head: Location, entries: float, grown: Superblock) -> Context | None:
        maker, prices = self._maker, self._prices
        is_hot = entries * grown.size > max(
            _WORTH_RIVALS * maker.census.instructions, LEAST_FOR_RIVALS
        )
        styles = maker.styles if is_hot else maker.styles[:1]
        rivals = (maker.superblock(head, entries, self._around, prices, each) for each in styles)

        def cost(context: Context) -> float:
            own = context.clocks - _USUAL_PACE * context.replaced
            return entries * own + prices.instruction * context.size

        return min(filter(None, rivals), key=cost, default=None)

    def _take(self, head: Location, context: Context) -> bool:
        wanted = self._used + pool_use(context.mappings)
        if fits := fullness(wanted, self._maker.geometry) <= _FULLEST:
            self._used, self.contexts[head] = wanted, context
            self._add(head, context.footprint, context.size)
        return fits

    def _add(self, head: Location, footprint: Footprint, size: int) -> None:
        self.flows.add(head, footprint)
        self._covered.update(footprint.visits)
        self.size += size

    def _superblocks(self) -> Iterator[tuple[Location, float, Superblock]]:
        """Each with its head and its entries, as things stand when it is asked for."""
        maker, flows = self._maker, self.flows
        least = self._prices.context / (TRIP_CLOCKS + _LIKELY_SAVING * maker.room.instructions)
        seeds = sorted(self._blocks, key=lambda at: (flows.uncovered[at], -at))
        refused: dict[Location, float] = {}  # with the urgency that each had

        def urgency(at: Location) -> float:
            demand = flows.demand(at)
            return max(min(demand, flows.arriving.get(at, 0)), _SEED * demand)

        def is_open(at: Location) -> bool:
            is_free = at in self._blocks and at not in flows.entries
            return is_free and flows.demand(at) >= least and urgency(at) > 2 * refused.get(at, 0)

        while True:
            while seeds and not is_open(seeds[-1]):
                seeds.pop()
            candidates = filter(is_open, {*flows.arriving, *seeds[-_SEEDS_RANKED:]})
            if not (ranked := sorted(candidates, key=lambda at: (-urgency(at), at))):
                return
            for head in ranked:
                entries, refused[head] = flows.demand(head), urgency(head)
                grown = grow_superblock(
                    maker.census,
                    head,
                    entries,
                    self._around,
                    self._prices,
                    maker.room,
                    maker.styles[0],
                )
                if grown and self._is_worth(head, entries, grown):
                    yield head, entries, grown
                    break

    def _is_worth(self, head: Location, entries: float, grown: Superblock) -> bool:
        saved = _LIKELY_SAVING * entries * grown.length
        saved += TRIP_CLOCKS * min(entries, self.flows.arriving.get(head, 0))
        return saved >= self._prices.context + self._prices.instruction * grown.size
