"""Whether a patched region pays: one that wastes cycles is remapped, one that loses removed."""

from dataclasses import dataclass, field
from typing import NamedTuple

from systemorph.sw.optimiser.accounts import Accounts, Balance
from systemorph.sw.optimiser.chooser import Chooser, Job
from systemorph.sw.optimiser.observations import Observations
from systemorph.sw.optimiser.patcher import Patcher
from systemorph.sw.optimiser.policy import Policy
from systemorph.sw.optimiser.records import Reason, RegionRecord
from systemorph.sw.optimiser.region import Region
from systemorph.sw.synthesis.planning.feedback import diagnose

_REVIEW_CYCLES = 20_000  # of a region's own; fewer remaps sooner, on noisier counts
_FEW_ENTRIES = 4  # with no more in a period, the profiler has seen nothing worth reading


class _Totals(NamedTuple):
    elapsed: int
    cycles: int
    loading: int
    entries: int
    saved: int

    @classmethod
    def of(cls, record: RegionRecord, now: int) -> "_Totals":
        loading = record.configuration_cycles
        return cls(now, record.cycles, loading, record.entries, record.cycles_saved)


@dataclass
class _Standing:
    reviewed: _Totals
    balance: Balance


@dataclass
class Reviewer:
    accounts: Accounts
    observations: Observations
    chooser: Chooser
    patcher: Patcher
    policy: Policy
    _standings: dict[Region, _Standing] = field(default_factory=dict)

    def follow(self, region: Region, now: int) -> None:
        record = region.record
        self._standings[region] = _Standing(_Totals.of(record, now), Balance(record.cycles_saved))

    async def review(self, region: Region, now: int) -> None:
        standing, totals = self._standings[region], _Totals.of(region.record, now)
        period = _Totals(*(new - old for new, old in zip(totals, standing.reviewed, strict=True)))
        losing = standing.balance.is_losing(totals.saved) and not self.policy.patch_all
        if losing or period.cycles >= _REVIEW_CYCLES:
            standing.reviewed = totals
            waste = await self._consider_remapping(region, period, now)
            if losing:
                self.patcher.remove(region, Reason.WASTEFUL if waste else Reason.SLOWER, waste)
                self.chooser.back_off(region.plan.head)

    async def _consider_remapping(self, region: Region, period: _Totals, now: int) -> str | None:
        """Returns what wastes most of its cycles, if anything does."""
        plan, chooser, seen = region.plan, self.chooser, self.observations
        activities = await self.accounts.read_counters(region)
        if not chooser.may_try(plan.head):
            return None
        if period.entries > _FEW_ENTRIES:
            await seen.read_tables(now, self.patcher.code)
        diagnosis = diagnose(
            plan, activities, period.cycles, period.loading, seen.feedback, seen.branches
        )
        if diagnosis is None:
            return None
        # With nothing new learnt, a remapping is worth one try: the profile has grown meanwhile.
        if (diagnosis.informative or chooser.attempts[plan.head] == 1) and (
            diagnosis.feedback != seen.feedback or not chooser.is_backing_off(plan.head)
        ):
            seen.feedback = diagnosis.feedback
            iterations = activities[plan.head].commits * plan.mappings[plan.head].body.copies
            chooser.jobs[plan.head] = Job(
                plan.head,
                self.policy.synthesis_latency,
                benefit=diagnosis.waste / period.elapsed,
                remaps=True,
                gain=period.saved / max(iterations, 1),
                registers=region.registers,
            )
        return diagnosis.reason
