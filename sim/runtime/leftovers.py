"""The code that the DAP ran in an accelerated run, by its cycles, and why the array did not."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from systemorph.sim.dap.block_profile import Block, BlockCounts, BlockProfile
from systemorph.sw.isa.ir import DAP_OPS, Instruction
from systemorph.sw.isa.location import Location
from systemorph.sw.optimiser.records import Reason, RegionRecord, Status
from systemorph.sw.toolchain.elf import Program

_LEAST_SHARE = 0.001  # of the run's cycles; a smaller one would list code that runs once
_NOT_IN_IMAGE = "it is not in the image: too cold in training, or it did not pay or fit"


class Period(NamedTuple):
    """A stretch of the run in which the same regions were patched."""

    patched: list[RegionRecord]
    start: int
    counts: BlockCounts


@dataclass(frozen=True, kw_only=True)
class Leftover:
    """The code of one function that stayed for one reason."""

    address: int  # of its busiest block
    function: str | None
    cycles: int
    reason: str


def rank_leftovers(
    profile: BlockProfile,
    periods: Sequence[Period],
    regions: Sequence[RegionRecord],
    program: Program,
    *,
    cycles_in_all: int,
    waits: Mapping[int, int],
    from_image: bool,
) -> list[Leftover]:
    """`waits` are the idle cycles by location, which no array would shorten."""
    explainer, unspent = _Explainer(regions, from_image), Counter(waits)
    groups: dict[tuple[str | None, str], Counter[int]] = defaultdict(Counter)
    for period in periods:
        for block, cycles in period.counts.cycles.most_common():
            code = list(profile.instructions(block))
            for location in {block.start, block.stop, *(each.location for each in code)} & {*waits}:
                waited = min(cycles, unspent[location])
                cycles, unspent[location] = cycles - waited, unspent[location] - waited
            function = program.function_at(block.start.address)
            name = function.name if function else None
            groups[name, explainer.reason(block, code, name, period)][block.start.address] += cycles
    ranked = [
        Leftover(address=by.most_common(1)[0][0], function=name, cycles=by.total(), reason=reason)
        for (name, reason), by in groups.items()
        if by.total() >= max(1, _LEAST_SHARE * cycles_in_all)
    ]
    return sorted(ranked, key=lambda each: (-each.cycles, each.address))


def explain_from_training(leftover: Leftover, left_out: Sequence[RegionRecord]) -> Leftover:
    """An image does not record why a loop is missing, but the run that made it knows."""
    nearby = [each for each in left_out if each.function and each.function == leftover.function]
    if leftover.reason != _NOT_IN_IMAGE or not nearby:
        return leftover
    verdict = _verdict(_nearest(nearby, leftover.address))
    return replace(leftover, reason=f"it is not in the image; in its function, {verdict}")


class _Explainer:
    def __init__(self, regions: Sequence[RegionRecord], from_image: bool) -> None:
        self._from_image = from_image
        self._holders: dict[Location, list[RegionRecord]] = defaultdict(list)
        self._by_function: dict[str | None, list[RegionRecord]] = defaultdict(list)
        # The last of a list is asked, and one that was tried has more to say.
        for region in sorted(regions, key=lambda each: each.status is not Status.SKIPPED):
            functions = {region.function, *(context.function for context in region.contexts)}
            for function in functions:
                self._by_function[function].append(region)
            code = {at for context in region.contexts for at in context.code}
            for location in code or {region.location, *region.hot_path}:
                self._holders[location].append(region)

    def reason(
        self, block: Block, code: list[Instruction], function: str | None, period: Period
    ) -> str:
        if ops := [uop.op for each in code for uop in each.uops if uop.op in DAP_OPS]:
            return f"only the DAP can run {ops[0].name.lower().replace('_', ' ')}"
        # The model's block may begin before a loop, and run on into it.
        places = block.start, *(each.location for each in code)
        holders = next(filter(None, map(self._holders.get, places)), [])
        for region in holders:
            if any(region is live for live in period.patched):
                return f"the region at {region.head:#x} holds it, but was not entered, or replayed"
        patched = [region for region in holders if region.patched_at is not None]
        if ended := [region for region in patched if (region.patched_at or 0) <= period.start]:
            if ended[-1].status is not Status.PATCHED:
                return _verdict(ended[-1])
            return f"the patches of the region at {ended[-1].head:#x} were out for a time"
        if patched:
            return f"warm-up: it ran before the region at {patched[0].head:#x} was patched"
        if holders:
            return _verdict(holders[-1])
        if self._from_image:
            return _NOT_IN_IMAGE
        nearby = [each for each in self._by_function[function] if each.reason is not Reason.COVERED]
        if not (function and nearby):
            return "it is on no hot path that the profiler found"
        nearest = _nearest(nearby, block.start.address)
        if nearest.patched_at is None:
            return f"in its function, {_verdict(nearest)}"
        return f"it is off the paths of the region at {nearest.head:#x}"


def _nearest(regions: Sequence[RegionRecord], address: int) -> RegionRecord:
    tried = [each for each in regions if each.status is not Status.SKIPPED] or regions
    return min(reversed(tried), key=lambda region: abs(region.head - address))


def _verdict(region: RegionRecord) -> str:
    return f"the region at {region.head:#x} was {region.status}: {region.explanation}"
