"""The online optimiser: picks hot loops, synthesises one at a time, and reviews its patches.

It acts only at fixed points in guest time, on the profiler's tables, the fabric's counters and the
guest's present state.
"""

import time
from collections import Counter
from dataclasses import replace

from systemorph.sim.dap.machine import Machine
from systemorph.sim.profiler.driver import ProfilerDriver
from systemorph.sim.runtime.settings import Settings
from systemorph.sim.runtime.stopwatch import Stopwatch
from systemorph.sw.hotpath.branches import BranchProfile
from systemorph.sw.hotpath.flow import FlowGraph
from systemorph.sw.hotpath.path import hot_path
from systemorph.sw.hotpath.tables import BranchTables
from systemorph.sw.isa.location import Location
from systemorph.sw.optimiser.accounts import REVIEW_CYCLES, Account
from systemorph.sw.optimiser.chooser import Backlog, Job
from systemorph.sw.optimiser.patcher import Patcher, Region
from systemorph.sw.optimiser.records import ContextRecord, RegionRecord, Status
from systemorph.sw.synthesis.errors import UnmappableError
from systemorph.sw.synthesis.graph.assumptions import Guest, Lessons
from systemorph.sw.synthesis.planning.estimate import Neighbours
from systemorph.sw.synthesis.planning.feedback import diagnose
from systemorph.sw.synthesis.planning.planner import Plan, Planner

_ATTEMPTS = 4  # at one head
_PATIENCE = 3  # a loop that failed is tried again when the guest has run this many times longer
_FEW_ENTRIES = 4
_SAMPLING_POINTS = 8  # a breakpoint is looked at again after this fraction of a quantum


class Optimiser:
    def __init__(
        self,
        machine: Machine,
        profiler: ProfilerDriver,
        patcher: Patcher,
        settings: Settings,
        stopwatch: Stopwatch,
    ) -> None:
        self._stopwatch = stopwatch
        self._machine = machine
        self._profiler = profiler
        self._patcher = patcher
        self._settings = settings
        self._guest = Guest(self._read, machine.target.nominal_cycles)
        self._profile = BranchProfile()
        self._tables = BranchTables((), {})
        self._tables_read_at = -1
        self._backlog = Backlog()
        self._rated_at = -settings.quantum
        self._look_again_at: int | None = None
        self._first_raised: dict[int, int] = {}
        self._lessons = Lessons()
        self._attempts: Counter[int] = Counter()
        self._resting_until: dict[int, int] = {}
        self._accounts: dict[Region, Account] = {}
        self._last_point = (0, 0)
        self._dap_share = 1.0
        self._records: list[RegionRecord] = []
        self.breakpoints: set[int] = set()
        self.host_seconds: list[float] = []  # of each synthesis

    @property
    def next_event(self) -> int | None:
        current = self._backlog.current
        ends = self._last_point[0] + current.remaining if current else None
        return min(filter(None, (ends, self._look_again_at)), default=None)

    def sample(self, head: int) -> None:
        """The guest has reached a breakpoint."""
        self._disarm(head)
        self._backlog.jobs[head].registers = dict(enumerate(self._machine.registers))

    async def act(self) -> None:
        self._pass_time()
        self._patcher.drop_overwritten()
        for region in self._patcher.overwritten:
            self._forgo_tables(region)
        self._patcher.overwritten.clear()
        for region in self._patcher.regions:
            await self._review(region)
        await self._finish_synthesis()

        self._pass_time()  # installing takes cycles too
        if self._machine.cycles - self._rated_at >= self._settings.quantum // 2:
            await self._rate_loops()
        self._choose()
        await self._finish_synthesis()  # with a latency of 0

    def records(self) -> list[RegionRecord]:
        """Every synthesis in order, then the hot loops that never had one."""
        tried = {record.head for record in self._records}
        inside = {at: region for region in self._patcher.regions for at in region.plan.code}
        skipped = []
        for head, cycle in self._first_raised.items():
            if head & ~1 not in tried:
                reason = "it stopped, or took too little time, before its turn came"
                if head in inside:
                    reason = _part_of(inside[head])
                skipped.append(replace(self._record(head, reason), found_at=cycle))
        return self._records + skipped

    def _pass_time(self) -> None:
        ledger, cycles = self._patcher.ledger, self._machine.cycles
        away = ledger.dna_cycles + ledger.overhead_cycles
        elapsed, away_since = cycles - self._last_point[0], away - self._last_point[1]
        self._last_point = cycles, away
        weight = min(1.0, elapsed / (4 * REVIEW_CYCLES))
        self._dap_share += weight * (1 - away_since / max(elapsed, 1) - self._dap_share)
        if self._backlog.current:
            self._backlog.current.remaining -= elapsed

    async def _read_tables(self) -> None:
        if self._tables_read_at != self._machine.cycles:
            self._tables_read_at = self._machine.cycles
            self._tables = await self._profiler.read_tables()
            patched = {at for region in self._patcher.regions for at in region.plan.code}
            self._profile.absorb(self._tables, patched)

    async def _rate_loops(self) -> None:
        jobs, now = self._backlog.jobs, self._machine.cycles
        for head in map(Location, await self._profiler.hot_heads()):
            rested = self._resting_until.get(head, 0) <= now
            if rested and self._may_try(head) and head not in self._patcher.entries:
                self._first_raised.setdefault(head, now)
                jobs[head] = Job(head, self._settings.synthesis_latency)
        if jobs:
            self._rated_at = now
            await self._read_tables()
            for job in self._backlog.rate(self._tables, self._dap_share, self._machine.program.isa):
                self._drop(job)

    def _may_try(self, head: int) -> bool:
        return self._attempts[head] < _ATTEMPTS and head not in self._backlog.jobs

    def _choose(self) -> None:
        """A loop's synthesis begins only once a breakpoint has caught it running."""
        backlog, self._look_again_at = self._backlog, None
        for job in backlog.contenders():
            if job.registers is not None:
                if job.record or self._look_again_at is None:
                    backlog.current = job
                    if job.record is None:
                        self._begin(job)
                return
            if job.head not in self.breakpoints:
                self.breakpoints.add(job.head)
                self._machine.patch(job.head & ~1, bool(job.head & 1))
                wait = self._settings.quantum // _SAMPLING_POINTS
                self._look_again_at = self._machine.cycles + wait
        for job in backlog.jobs.values():
            if not job.waste and not job.record:
                job.registers = None  # by the time of its turn this would be stale

    def _disarm(self, head: int) -> None:
        if head in self.breakpoints:
            self.breakpoints.remove(head)
            if head not in self._patcher.entries:
                self._machine.unpatch(head & ~1, bool(head & 1))

    def _drop(self, job: Job) -> None:
        self._disarm(job.head)
        self._backlog.remove(job)

    def _begin(self, job: Job) -> None:
        self._attempts[job.head] += 1
        job.record = record = self._record(job.head, "the program ended during its synthesis")
        self._records.append(record)
        registers = job.registers or {}
        started = time.process_time()
        try:
            with self._stopwatch.timing("synthesis"):
                plan = self._plan(job, registers)
        except UnmappableError as error:
            record.status, record.reason = Status.REJECTED, str(error)
        else:
            geometry = self._settings.geometry
            record.contexts = [ContextRecord.of(each, geometry) for each in plan.mappings.values()]
            job.region = Region(plan, self._lessons, registers, record)
            self._patcher.watch(job.region)
        self.host_seconds.append(time.process_time() - started)

    def _plan(self, job: Job, registers: dict[int, int]) -> Plan:
        settings, head = self._settings, job.head
        graph = FlowGraph(self._profile, self._machine.program.isa, self._read)
        entries = self._patcher.entries
        others = frozenset(h for h, (region, _) in entries.items() if region.plan.head != head)
        neighbours = Neighbours(others, self._patcher.crowding)
        plan = Planner(
            graph, self._guest, settings.geometry, self._lessons, settings.regions, neighbours
        ).plan(head, registers)
        if not settings.patch_all:
            plan.require_gain()
        if head in self._patcher.entries:
            current, _ = self._patcher.entries[head]
            same = current.lessons == self._lessons and current.plan.shape == plan.shape
            if same or (plan.estimate.gain < job.gain and not settings.patch_all):
                raise UnmappableError("remapping found nothing better than its present patch")
        return plan

    async def _finish_synthesis(self) -> None:
        job = self._backlog.current
        if job is None or job.remaining > 0:
            return
        self._drop(job)
        region = job.region
        if region is None:
            self._rest(job.head)
        elif region.record.status is not Status.REMOVED:
            try:
                await self._patcher.install(region)
            except UnmappableError as error:
                self._forgo_tables(region)
                self._patcher.remove(region, Status.REJECTED, str(error))
                return
            self._accounts[region] = Account.open(region.record, self._machine.cycles)
            code = region.plan.code
            for other in [other for head, other in self._backlog.jobs.items() if head in code]:
                self._drop(other)
                if other.region:
                    self._patcher.remove(other.region, Status.SKIPPED, _part_of(region))

    def _forgo_tables(self, region: Region) -> None:
        heads = self._lessons.no_tables.union(region.plan.mappings)
        self._lessons = replace(self._lessons, no_tables=heads)

    def _rest(self, head: int) -> None:
        self._resting_until[head] = _PATIENCE * self._machine.cycles

    async def _review(self, region: Region) -> None:
        account, head, now = self._accounts[region], region.plan.head, self._machine.cycles
        account.settle()
        losing = account.losing and not self._settings.patch_all
        if not losing and not account.due:
            return
        period = account.close_period(now)
        activities = await self._patcher.activities(region)
        diagnosis = None
        if self._may_try(head):
            if period.entries > _FEW_ENTRIES:
                await self._read_tables()
            diagnosis = diagnose(
                region.plan, activities, period.cycles, period.loading, self._lessons, self._profile
            )
        # With nothing new learnt, a remapping is worth one try: the profile has grown meanwhile.
        if (
            diagnosis
            and (diagnosis.informative or self._attempts[head] == 1)
            and (diagnosis.lessons != self._lessons or self._resting_until.get(head, 0) <= now)
        ):
            self._lessons = diagnosis.lessons
            iterations = activities[head].commits * region.plan.mappings[head].body.copies
            self._backlog.jobs[head] = Job(
                head,
                self._settings.synthesis_latency,
                promise=diagnosis.waste / period.elapsed,
                waste=diagnosis.reason,
                gain=period.saved / max(iterations, 1),
                registers=region.registers,
            )
        if losing:
            why = f": {diagnosis.reason}" if diagnosis else ""
            self._patcher.remove(region, Status.REMOVED, f"it was slower than the DAP{why}")
            self._rest(head)

    def _record(self, head: int, reason: str) -> RegionRecord:
        function = self._machine.program.function_at(head & ~1)
        return RegionRecord(
            head=head & ~1,
            thumb=bool(head & 1),
            function=function.name if function else None,
            status=Status.SKIPPED,
            reason=reason,
            hot_path=[edge.block_start & ~1 for edge in hot_path(self._tables, head).edges],
            found_at=self._machine.cycles,
        )

    def _read(self, address: int, size: int) -> bytes | None:
        memory = self._machine.memory
        return memory.read(address, size) if memory.is_ram(address, size) else None


def _part_of(region: Region) -> str:
    return f"it is part of the region at {region.record.head:#x}"
