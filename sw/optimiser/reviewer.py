"""Whether a patched region pays: one that wastes cycles is remapped, one that loses removed.

One that saves far less than the region that it superseded gives way to that again.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from systemorph.sw.optimiser.accounts import Accounts, Balance
from systemorph.sw.optimiser.chooser import Chooser, Job
from systemorph.sw.optimiser.observations import Observations
from systemorph.sw.optimiser.patcher import Patcher
from systemorph.sw.optimiser.policy import Policy
from systemorph.sw.optimiser.records import Reason
from systemorph.sw.optimiser.region import Region
from systemorph.sw.synthesis.planning.feedback import diagnose, failing_guards

_REVIEW_CYCLES = 20_000  # of a region's own; fewer remaps sooner, on noisier counts
_LONGEST_REVIEW_CYCLES = 80_000  # to which that doubles; fewer follows phases, for more transfers
_FEW_FAILURES = 2  # of a guard; with no more in a period, its branch is not worth reading
_TRIAL_CYCLES = 60_000  # of turns in which a successor ran; fewer judges it on less
_WORSE = 0.7  # of its predecessor's pace, below which that is put back; more is misled by phases

OUTCOME_TRANSFERS = 1  # after each run: `LOADING`, which no context's counter has


class _Totals(NamedTuple):
    elapsed: int
    cycles: int
    loading: int
    saved: int


@dataclass
class _Standing:
    reviewed: _Totals
    balance: Balance = field(default_factory=lambda: Balance(0))
    entries: int = 0  # at the last turn
    counted: int = 0  # cycles saved, by the array's counters
    period: int = _REVIEW_CYCLES
    active: int = 0  # the cycles of the turns in which it ran
    predecessor: Region | None = None  # until its trial is over

    @property
    def pace(self) -> float:
        return self.balance.saved / max(self.active, 1)


@dataclass
class Reviewer:
    accounts: Accounts
    observations: Observations
    chooser: Chooser
    patcher: Patcher
    policy: Policy
    _standings: dict[Region, _Standing] = field(default_factory=dict)

    def follow(self, region: Region, now: int, superseded: list[Region]) -> None:
        gaining = [old for old in superseded if self._standings[old].pace > 0]
        best = max(gaining, key=lambda old: self._standings[old].balance.saved, default=None)
        totals = _Totals(now, region.record.cycles, 0, 0)
        self._standings[region] = _Standing(totals, predecessor=best)

    async def review(self, region: Region, now: int, turn_cycles: int) -> Region | None:
        """Returns the region that this one superseded, if that should be put back."""
        standing, record = self._standings[region], region.record
        if record.entries == standing.entries:
            return None
        standing.entries = record.entries
        standing.active += turn_cycles
        standing.counted += await self.accounts.read_savings(region)
        saved = standing.counted - region.stub_cycles - record.entries * OUTCOME_TRANSFERS
        totals = _Totals(now, record.cycles, record.configuration_cycles, saved)
        period = _Totals(*(new - old for new, old in zip(totals, standing.reviewed, strict=True)))
        losing = standing.balance.is_losing(saved) and not self.policy.patch_all
        better = None
        if (old := standing.predecessor) and (losing or standing.active >= _TRIAL_CYCLES):
            standing.predecessor = None
            if standing.pace < _WORSE * self._standings[old].pace and not self.policy.patch_all:
                better = old
        if better or losing or period.cycles >= standing.period:
            standing.reviewed = totals
            waste = await self._consider_remapping(region, period)
            standing.period = min(2 * standing.period, _LONGEST_REVIEW_CYCLES)
            if better:
                self._remove(region, Reason.WORSE, None)
            elif losing:
                self._remove(region, Reason.WASTEFUL if waste else Reason.SLOWER, waste)
        return better

    def _remove(self, region: Region, reason: Reason, waste: str | None) -> None:
        self.patcher.remove(region, reason, waste)
        self.chooser.back_off(region.plan.head)
        self.chooser.attempts[region.plan.head] += 1  # a head that has lost twice seldom wins

    async def _consider_remapping(self, region: Region, period: _Totals) -> str | None:
        """Returns what wastes most of its cycles, if anything does."""
        plan, chooser, seen = region.plan, self.chooser, self.observations
        may_try = chooser.may_try(plan.head)
        activities = await self.accounts.read_counters(region, to_report=not may_try)
        if not may_try:
            return None
        if guards := failing_guards(plan, activities, _FEW_FAILURES):
            await seen.read_branches(guards, self.patcher.code)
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
