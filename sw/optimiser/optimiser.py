"""The optimiser's turn: review the patches, rate the hot loops, and synthesise one at a time.

It acts only at fixed points in guest time, and only through the ports of `system.py`.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

from systemorph.sw.hotpath.flow import FlowGraph
from systemorph.sw.isa.location import Location
from systemorph.sw.optimiser.accounts import Accounts
from systemorph.sw.optimiser.chooser import Chooser, Job
from systemorph.sw.optimiser.observations import Observations
from systemorph.sw.optimiser.patcher import Patcher
from systemorph.sw.optimiser.policy import Policy
from systemorph.sw.optimiser.records import ContextRecord, Reason, RegionRecord, Status
from systemorph.sw.optimiser.region import Region
from systemorph.sw.optimiser.reviewer import OUTCOME_TRANSFERS, Reviewer
from systemorph.sw.optimiser.sampler import Sampler
from systemorph.sw.optimiser.system import ArrayPort, GuestPort, ProfilerPort
from systemorph.sw.synthesis.errors import UnmappableError
from systemorph.sw.synthesis.graph.assumptions import Feedback, GuestView
from systemorph.sw.synthesis.planning.estimate import Neighbours
from systemorph.sw.synthesis.planning.planner import Plan, Planner

_IDLE_QUANTA = 8  # before the threshold is halved; fewer raises cool heads in every pause
_THRESHOLD_RANGE = 16  # by which it may fall; more finds longer code, from thinner counts
_WORTH_SEARCHING = 0.5  # the DAP's share of the time, from which it falls at all


class Optimiser:
    """Call `act` every quantum and at `next_event`, and `trapped` at each trap."""

    def __init__(
        self,
        profiler: ProfilerPort,
        array: ArrayPort,
        guest: GuestPort,
        policy: Policy,
        time_synthesis: Callable[[], AbstractContextManager[None]] = nullcontext,
    ) -> None:
        self._guest = guest
        self._policy = policy
        self._time_synthesis = time_synthesis
        self.accounts = Accounts(guest, array)
        self.patcher = Patcher(guest, array, self.accounts, policy.geometry)
        self._sampler = Sampler(guest, self.accounts)
        self.chooser = Chooser(guest, self._sampler, policy)
        self._seen = Observations(profiler, guest, self.accounts, policy)
        self._reviewer = Reviewer(self.accounts, self._seen, self.chooser, self.patcher, policy)
        self._rated_at = -policy.quantum
        self._threshold = policy.threshold
        self._busy_at = 0, 0  # the guest's cycles, and the DAP's among them
        self._reviewed_at = 0
        self._records: list[RegionRecord] = []

    @property
    def next_event(self) -> int | None:
        return self.chooser.next_event

    @property
    def patched(self) -> list[RegionRecord]:
        return [region.record for region in self.patcher.regions]

    def trapped(self, location: Location) -> Region | None:
        """The region to enter, unless this is a breakpoint or the guest has just overwritten it."""
        if location in self._sampler.armed:
            self.chooser.jobs[location].registers = self._sampler.sample(location)
            return None
        self._remove_overwritten()
        return self.patcher.entries.get(location)

    async def enter(self, region: Region, deadline: int) -> None:
        await self.patcher.guards.enter(region, deadline)
        self.accounts.charge(region, OUTCOME_TRANSFERS)

    async def act(self) -> None:
        self._pass_time()
        self._remove_overwritten()
        await self._review()
        await self._finish_synthesis()

        self._pass_time()  # installing takes cycles too
        if self._guest.cycles - self._rated_at >= self._policy.quantum // 2:
            await self._rate_heads()
        self.chooser.choose()
        await self._adapt_threshold()
        if (job := self.chooser.current) and job.record is None:
            job.record = self._record(job.head, Reason.UNFINISHED, self._guest.cycles)
            self._records.append(job.record)
            await self._seen.read_around(job.head, self.patcher.code)
            with self._time_synthesis():
                self._begin_synthesis(job, job.record)
        await self._finish_synthesis()  # with a latency of 0

    async def finish(self) -> list[RegionRecord]:
        """Every synthesis in order, then the hot loops that never had one."""
        await self.patcher.read_removed()
        for region in self.patcher.regions:
            await self.accounts.read_counters(region, to_report=True)
        records, patched = list(self._records), self.patcher.code
        tried = {record.head for record in records}
        for head, cycle in self.chooser.first_raised.items():
            if head.address not in tried:
                records.append(record := self._record(head, Reason.NO_TURN, cycle))
                if head in patched:
                    record.reason, record.detail = Reason.COVERED, patched[head].record.head
        return records

    def _pass_time(self) -> None:
        self.accounts.update_dap_share()
        self.chooser.advance()

    def _remove_overwritten(self) -> None:
        for region, is_sure in self.patcher.guards.overwritten().items():
            if is_sure or self.patcher.has_changed(region):
                self.patcher.remove(region, Reason.OVERWRITTEN)
                self._seen.forgo_tables(region)

    async def _review(self) -> None:
        now, before, self._reviewed_at = self._guest.cycles, self._reviewed_at, self._guest.cycles
        better = [await self._reviewer.review(r, now, now - before) for r in self.patcher.regions]
        for old in filter(None, better):
            if not self.patcher.has_changed(old):
                record = self._record(old.plan.head, Reason.UNFINISHED, now)
                self._records.append(record)
                await self._install(self._region(old.plan, old.feedback, old.registers, record))

    async def _rate_heads(self) -> None:
        chooser = self.chooser
        for head in await self._seen.hot_heads():
            if head not in self.patcher.entries:
                chooser.offer(head)
        if chooser.jobs:
            self._rated_at = self._guest.cycles
            chooser.rate(await self._seen.heat(chooser.new_heads), self.accounts.dap_share)

    async def _adapt_threshold(self) -> None:
        """Long code is counted rarely, however hot. So with nothing to do, ask for less."""
        now, threshold = self._guest.cycles, self._threshold
        idle, on_dap = now - self._busy_at[0], self.accounts.dap_cycles - self._busy_at[1]
        if self.chooser.current or idle >= _IDLE_QUANTA * self._policy.quantum:
            self._busy_at = now, self.accounts.dap_cycles
            if self.chooser.current or on_dap < _WORTH_SEARCHING * idle:
                threshold = self._policy.threshold
            else:
                threshold = max(1, self._policy.threshold // _THRESHOLD_RANGE, threshold // 2)
        if threshold != self._threshold:
            self._threshold = threshold
            await self._seen.set_threshold(threshold)

    def _begin_synthesis(self, job: Job, record: RegionRecord) -> None:
        registers = job.registers or {}
        try:
            plan = self._plan(job.head, registers)
        except UnmappableError as error:
            record.reason, record.detail = Reason.UNMAPPABLE, str(error)
            return
        if present := self.patcher.entries.get(job.head):
            same = present.feedback == self._seen.feedback and present.plan.shape == plan.shape
            if same or (plan.estimate.gain < job.gain and not self._policy.patch_all):
                record.reason = Reason.NO_BETTER
                return
        job.region = self._region(plan, self._seen.feedback, registers, record)

    def _region(
        self, plan: Plan, feedback: Feedback, registers: dict[int, int], record: RegionRecord
    ) -> Region:
        record.contexts = [
            ContextRecord.of(each).in_program(self._guest.program)
            for each in plan.mappings.values()
        ]
        region = Region(plan=plan, feedback=feedback, registers=registers, record=record)
        self.patcher.watch(region)
        return region

    def _plan(self, head: Location, registers: dict[int, int]) -> Plan:
        guest, policy = self._guest, self._policy
        others = frozenset(
            h for h, other in self.patcher.entries.items() if other.plan.head != head
        )
        plan = Planner(
            FlowGraph(self._seen.branches, guest.program.isa, guest.read),
            GuestView(guest.read, guest.nominal_cycles, guest.program.isa, {}, guest.spill_area),
            policy.geometry,
            self._seen.feedback,
            policy.regions,
            Neighbours(others, self.accounts.crowding),
        ).plan(head, registers)
        if not policy.patch_all:
            plan.require_gain()
        return plan

    async def _finish_synthesis(self) -> None:
        job = self.chooser.current
        if job is None or job.remaining > 0:
            return
        self.chooser.drop(job)
        if job.region is None:
            self.chooser.refuse(job)
        elif job.region.record.status is not Status.REMOVED:
            if self._policy.synthesis_latency:  # the profile has grown, and a patch will hide it
                await self._seen.read_branches(job.region.plan.code, self.patcher.code)
            await self._install(job.region)

    async def _install(self, region: Region) -> None:
        others = self.patcher.regions
        try:
            await self.patcher.install(region)
        except UnmappableError as error:
            self._seen.forgo_tables(region)
            self.patcher.remove(region, Reason.UNMAPPABLE, str(error))
            return
        for old in others:
            if old.record.reason is Reason.TABLES_EVICTED:
                self._seen.forgo_tables(old)  # or two loops could evict each other in turn
        superseded = [old for old in others if old.record.reason is Reason.SUPERSEDED]
        self._reviewer.follow(region, self._guest.cycles, superseded)
        code = region.plan.code
        for job in [job for head, job in self.chooser.jobs.items() if head in code]:
            self.chooser.drop(job)
            if job.region:
                self.patcher.remove(job.region, Reason.COVERED, region.record.head)

    def _record(self, head: Location, reason: Reason, found_at: int) -> RegionRecord:
        program = self._guest.program
        function = program.function_at(head.address)
        return RegionRecord(
            location=head,
            state=program.isa.state(head),
            function=function.name if function else None,
            reason=reason,
            hot_path=self._seen.hot_path(head),
            found_at=found_at,
        )
