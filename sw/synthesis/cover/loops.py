"""Which of a cover's loops are pipelined, and how far each is unrolled."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace

from systemorph.sw.hotpath.body import AGAIN, Body, Leave, Step
from systemorph.sw.hotpath.flow import Point
from systemorph.sw.hotpath.growth import AcyclicSubgraph
from systemorph.sw.hotpath.superblock import TRIP_CLOCKS, Prices, Surroundings
from systemorph.sw.isa.location import Location
from systemorph.sw.synthesis.cover.contexts import LEAST_FOR_RIVALS, Context, ContextMaker
from systemorph.sw.synthesis.image.pool_space import fullness, pool_use

_THRESHOLDS = (0.004, 0.03, 0.2)  # the rarest path in a body; rarer trades clocks for fallbacks
_COPIES = (2, 4, 8)
_LEAST_TRIPS = 3.5  # of a loop that is worth trying to pipeline
_MANY_TRIPS = 50  # from which a fallback at the end may cost less than early exits would
_WHOLE = 0.01  # a mean of trips that is this near to a whole number is taken to be a constant
_LEAST_SHARE = 0.0001  # of all instructions, that a loop's head alone must be
_WORTH_PIPELINING = 0.95  # the most that a loop may cost, of a superblock's clocks
_WORTH_UNROLLING = 0.95  # the same, of the loop as it was
_MOST_ROOM = 0.5  # of any pool, that loops may take


def pipelined_loops(maker: ContextMaker, prices: Prices) -> dict[Location, Context]:
    """Those that beat being unrolled into superblocks. Inner loops come first."""
    census, loops = maker.census, dict[Location, Context]()
    least = _LEAST_SHARE * census.runs.total()
    inside: Counter[Location] = Counter()
    for head, repeats in census.back_edges.most_common():
        runs = census.runs[head]
        if repeats < max(least, runs / _LEAST_TRIPS, 2 * inside[head]):
            continue
        if not (loop := best_loop(maker, head, loops)):
            continue
        loop = _with_tables_only_if_they_pay(maker, loop, loops)
        rival = maker.superblock(head, runs / _LEAST_TRIPS, Surroundings(loops, loops), prices)
        if rival and loop.pace > _WORTH_PIPELINING * rival.pace:
            continue
        mappings = [each.mapping for each in (*loops.values(), loop)]
        has_room = fullness(pool_use(mappings), maker.geometry) <= _MOST_ROOM
        if has_room and maker.tables_fit([loop, *loops.values()]):
            loops[head] = loop
            entries = runs / loop.footprint.visits[head]
            inside.update({at: int(entries * n) for at, n in loop.footprint.visits.items()})
    return loops


def _with_tables_only_if_they_pay(
    maker: ContextMaker, loop: Context, others: dict[Location, Context]
) -> Context:
    """They must fit. And a loop with one that may be rewritten is reached only through the DAP."""
    fit = maker.tables_fit([loop, *others.values()])
    if fit and not maker.has_changing_tables(loop):
        return loop
    head, before = loop.mapping.body.head, maker.feedback
    maker.feedback = replace(before, no_tables=before.no_tables | {head})
    plain = best_loop(maker, head, others)
    if plain and (not fit or plain.pace < (loop.clocks + 2 * TRIP_CLOCKS) / loop.replaced):
        return plain
    maker.feedback = before
    return loop


def best_loop(maker: ContextMaker, head: Location, stops: Collection[Location]) -> Context | None:
    subgraphs = (AcyclicSubgraph(maker.census.graph, Point(head), stops, t) for t in _THRESHOLDS)
    bodies = dict.fromkeys(grown.body for each in subgraphs if (grown := each.loop()))
    loops = [loop for body in bodies if _trips(body) >= _LEAST_TRIPS and (loop := maker.loop(body))]
    if not loops:
        return None
    best = min(loops, key=lambda loop: loop.pace)
    if best.replaced * maker.census.runs[head] / best.footprint.visits[head] < LEAST_FOR_RIVALS:
        return best
    # The body with the fewest paths unrolls best, and may win by that.
    rivals = {id(each): each for each in (best, loops[-1])}
    return min((_unrolled(maker, each) for each in rivals.values()), key=lambda loop: loop.pace)


def _trips(body: Body) -> float:
    return 1 / max(1 - body.reach()[AGAIN], 1e-9)


def _unrolled(maker: ContextMaker, loop: Context) -> Context:
    best = loop
    for copies in _COPIES:
        rivals = filter(None, map(maker.loop, _unrollings(loop.mapping.body, copies)))
        rival = min(rivals, key=lambda each: each.pace, default=None)
        if rival is None or rival.pace > _WORTH_UNROLLING * best.pace:
            break
        best = rival
    return best


def _unrollings(body: Body, copies: int) -> Iterator[Body]:
    """An early exit costs a select for each register. Without, leaving early is a failed guard."""
    yield body.unrolled(copies, early_exits=True)
    trips, rolled = _trips(body), body.unrolled(copies, early_exits=False)
    exits = sum(isinstance(each.to, Leave) for step in body.steps for each in step.successors)
    if exits == 1 and abs(trips - copies * round(trips / copies)) < _WHOLE:
        yield replace(rolled, steps=tuple(_leaving_last(step, copies) for step in rolled.steps))
    elif trips > _MANY_TRIPS:
        yield rolled


def _leaving_last(step: Step, copies: int) -> Step:
    """With the odds of a loop whose trips are a multiple of its copies."""
    leaving = copies * sum(s.probability for s in step.successors if isinstance(s.to, Leave))
    staying = sum(s.probability for s in step.successors if not isinstance(s.to, Leave))
    odds = (
        leaving if isinstance(each.to, Leave) else each.probability * (1 - leaving) / staying
        for each in step.successors
    )
    successors = (replace(s, probability=p) for s, p in zip(step.successors, odds, strict=True))
    return Step(step.instruction, tuple(successors))
