"""The online optimiser: picks hot loops, synthesises one at a time, and reviews its patches.

It acts only at fixed points in guest time, on the profiler's tables, the fabric's counters and the
guest's present state.
"""

import time
from collections import Counter
from dataclasses import dataclass, replace

from systemorph.sim.dap.machine import Machine
from systemorph.sim.profiler.driver import ProfilerDriver
from systemorph.sim.runtime.patcher import Patcher, Region
from systemorph.sim.runtime.records import ContextRecord, RegionRecord, Status
from systemorph.sim.runtime.settings import Settings
from systemorph.sw.hotpath.branches import BranchProfile
from systemorph.sw.hotpath.flow import FlowGraph
from systemorph.sw.hotpath.heat import shares
from systemorph.sw.hotpath.path import hot_path
from systemorph.sw.hotpath.tables import BranchTables
from systemorph.sw.isa.ir import Instruction
from systemorph.sw.synthesis.assumptions import Guest, Lessons
from systemorph.sw.synthesis.errors import UnmappableError
from systemorph.sw.synthesis.estimate import Neighbours
from systemorph.sw.synthesis.feedback import diagnose
from systemorph.sw.synthesis.planner import Plan, Planner

_LEAST_PROMISE = 0.01  # of the guest's time
_LIKELY_SAVING = 0.6  # of a hot loop's time
_PREEMPTS = 3  # times the promise of the synthesis under way
_ATTEMPTS = 4  # at one head
_PATIENCE = 3  # a loop that failed is tried again when the guest has run this many times longer
_REVIEW_CYCLES = 20_000
_MOST_CREDIT = 10_000  # cycles that past gains count for
_MOST_DEBT = 1_500
_FEW_ENTRIES = 4


@dataclass
class _Candidate:
    """A hot loop, or with `waste` a region to remap, and the share of time that it may save."""

    promise: float = 0
    waste: str | None = None
    registers: dict[int, int] | None = None  # seen at its head, which shows that it still runs


@dataclass
class _Synthesis:
    head: int
    candidate: _Candidate
    record: RegionRecord
    region: Region | None
    ends: int


@dataclass
class _Account:
    """A region's record as it stood at the last point, and at the last review."""

    reviewed_at: int
    cycles: int
    entries: int
    saved: int
    loading: int = 0
    balance: int = 0


class Optimiser:
    def __init__(
        self, machine: Machine, profiler: ProfilerDriver, patcher: Patcher, settings: Settings
    ) -> None:
        self._machine = machine
        self._profiler = profiler
        self._patcher = patcher
        self._settings = settings
        self._guest = Guest(self._read, machine.target.nominal_cycles)
        self._profile = BranchProfile()
        self._tables = BranchTables((), {})
        self._tables_read_at = -1
        self._candidates: dict[int, _Candidate] = {}
        self._first_raised: dict[int, int] = {}
        self._lessons = Lessons()
        self._attempts: Counter[int] = Counter()
        self._preempted: set[int] = set()
        self._resting_until: dict[int, int] = {}
        self._accounts: dict[Region, _Account] = {}
        self._synthesis: _Synthesis | None = None
        self._last_point = (0, 0)
        self._dap_share = 1.0
        self._records: list[RegionRecord] = []
        self.breakpoints: set[int] = set()
        self.host_seconds: list[float] = []  # of each synthesis

    @property
    def next_event(self) -> int | None:
        return self._synthesis.ends if self._synthesis else None

    def sample(self, head: int) -> None:
        """The guest has reached a breakpoint."""
        self._disarm(head)
        self._candidates[head].registers = dict(enumerate(self._machine.registers))

    async def act(self) -> None:
        self._measure_dap_share()
        self._patcher.drop_overwritten()
        for region in self._patcher.overwritten:
            self._forgo_tables(region)
        self._patcher.overwritten.clear()
        for region in self._patcher.regions:
            await self._review(region)
        await self._finish_synthesis()

        raised = [head for head in await self._profiler.hot_heads() if self._may_try(head)]
        for head in raised:
            self._first_raised.setdefault(head, self._machine.cycles)
            self._candidates.setdefault(head, _Candidate())
        if self._candidates:
            await self._choose()
            await self._finish_synthesis()

    def records(self) -> list[RegionRecord]:
        """Every synthesis in order, then the hot loops that never had one."""
        tried = {record.head for record in self._records}
        inside = {
            step.instruction.address: region.record.head
            for region in self._patcher.regions
            for mapping in region.plan.mappings.values()
            for step in mapping.body.steps
        }
        skipped = []
        for head, cycle in self._first_raised.items():
            if head & ~1 not in tried:
                reason = "it stopped, or took too little time, before its turn came"
                if head & ~1 in inside:
                    reason = f"it is part of the region at {inside[head & ~1]:#x}"
                skipped.append(replace(self._record(head, reason), found_at=cycle))
        return self._records + skipped

    def _may_try(self, head: int) -> bool:
        return (
            self._attempts[head] < _ATTEMPTS
            and self._is_rested(head)
            and head not in self._patcher.entries
            and not (self._synthesis and self._synthesis.head == head)
        )

    def _measure_dap_share(self) -> None:
        ledger, cycles = self._patcher.ledger, self._machine.cycles
        away = ledger.dna_cycles + ledger.overhead_cycles
        elapsed, away_since = cycles - self._last_point[0], away - self._last_point[1]
        self._last_point = cycles, away
        weight = min(1.0, elapsed / (4 * _REVIEW_CYCLES))
        self._dap_share += weight * (1 - away_since / max(elapsed, 1) - self._dap_share)

    async def _read_tables(self) -> None:
        if self._tables_read_at != self._machine.cycles:
            self._tables_read_at = self._machine.cycles
            self._tables = await self._profiler.read_tables()
            patched = {
                step.instruction.address | step.instruction.thumb
                for region in self._patcher.regions
                for mapping in region.plan.mappings.values()
                for step in mapping.body.steps
            }
            self._profile.absorb(self._tables, patched)

    async def _choose(self) -> None:
        earlier = self._tables.heads
        await self._read_tables()
        candidates, synthesis = self._candidates, self._synthesis
        rivals = candidates | ({synthesis.head: synthesis.candidate} if synthesis else {})
        loops = [head for head, candidate in rivals.items() if not candidate.waste]
        for head, share in shares(self._tables, loops).items():
            rivals[head].promise = share * self._dap_share * _LIKELY_SAVING
        for head in [head for head in candidates if candidates[head].promise < _LEAST_PROMISE]:
            self._drop(head)

        bar = 0.0
        if synthesis:
            bar = _PREEMPTS * synthesis.candidate.promise
            head, count = synthesis.head, self._tables.heads.get(synthesis.head, 0)
            before = earlier.get(head, 0)
            stopped = count in (before, (before + 1) // 2)  # ageing halves it
            # A loop that has stopped gives way, unless it has come back from that before.
            if stopped and head not in self._preempted and not synthesis.candidate.waste:
                bar = synthesis.candidate.promise / _PREEMPTS
        ranked = sorted(candidates, key=lambda head: -candidates[head].promise)
        for head in ranked:
            if candidates[head].promise > bar and candidates[head].registers is not None:
                self._start_synthesis(head)
                return
            if candidates[head].promise > bar and head not in self.breakpoints:
                self.breakpoints.add(head)
                self._machine.patch(head & ~1, bool(head & 1))
                return
        for candidate in candidates.values():
            if not candidate.waste:
                candidate.registers = None  # by the time of its turn this would be stale

    def _disarm(self, head: int) -> None:
        if head in self.breakpoints:
            self.breakpoints.remove(head)
            if head not in self._patcher.entries:
                self._machine.unpatch(head & ~1, bool(head & 1))

    def _drop(self, head: int) -> None:
        self._disarm(head)
        self._candidates.pop(head, None)

    def _start_synthesis(self, head: int) -> None:
        if (old := self._synthesis) is not None:
            self._attempts[old.head] -= 1
            self._preempted.add(old.head)
            self._give_up(old, Status.SKIPPED, "a hotter loop took its turn")
        candidate = self._candidates[head]
        self._drop(head)
        self._attempts[head] += 1
        record = self._record(head, "the program ended during its synthesis")
        self._records.append(record)
        ends = self._machine.cycles + self._settings.synthesis_latency
        self._synthesis = synthesis = _Synthesis(head, candidate, record, None, ends)
        registers = candidate.registers or {}
        started = time.process_time()
        try:
            plan = self._plan(head, registers)
        except UnmappableError as error:
            record.status, record.reason = Status.REJECTED, str(error)
        else:
            record.contexts = [ContextRecord.of(mapping) for mapping in plan.mappings.values()]
            synthesis.region = Region(plan, self._lessons, registers, record)
            self._patcher.watch(synthesis.region)
        self.host_seconds.append(time.process_time() - started)

    def _plan(self, head: int, registers: dict[int, int]) -> Plan:
        settings = self._settings
        graph = FlowGraph(self._profile, self._fetch)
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
            if current.lessons == self._lessons and current.plan.shape == plan.shape:
                raise UnmappableError("remapping found nothing better than its present patch")
        return plan

    async def _finish_synthesis(self) -> None:
        synthesis = self._synthesis
        if synthesis is None or self._machine.cycles < synthesis.ends:
            return
        self._synthesis, region = None, synthesis.region
        if region is None:
            self._rest(synthesis.head)
        elif region.record.status is not Status.REMOVED:
            try:
                await self._patcher.install(region)
            except UnmappableError as error:
                self._forgo_tables(region)
                self._give_up(synthesis, Status.REJECTED, str(error))
                return
            record = region.record
            self._accounts[region] = _Account(
                self._machine.cycles, record.cycles, 0, record.cycles_saved
            )
            for mapping in region.plan.mappings.values():
                for step in mapping.body.steps:
                    self._drop(step.instruction.address | step.instruction.thumb)

    def _give_up(self, synthesis: _Synthesis, status: Status, reason: str) -> None:
        if synthesis.region:
            self._patcher.remove(synthesis.region, status, reason)

    def _forgo_tables(self, region: Region) -> None:
        heads = self._lessons.no_tables.union(region.plan.mappings)
        self._lessons = replace(self._lessons, no_tables=heads)

    def _rest(self, head: int) -> None:
        self._resting_until[head] = _PATIENCE * self._machine.cycles

    async def _review(self, region: Region) -> None:
        account, record, head = self._accounts[region], region.record, region.plan.head
        account.balance = min(_MOST_CREDIT, account.balance + record.cycles_saved - account.saved)
        account.saved = record.cycles_saved
        losing = account.balance < -_MOST_DEBT and not self._settings.patch_all
        cost, entries = record.cycles - account.cycles, record.entries - account.entries
        if not losing and cost < _REVIEW_CYCLES:
            return
        elapsed = self._machine.cycles - account.reviewed_at
        account.reviewed_at, account.cycles = self._machine.cycles, record.cycles
        loading = record.configuration_cycles - account.loading
        account.entries, account.loading = record.entries, record.configuration_cycles

        activities = await self._patcher.activities(region)
        diagnosis = None
        pending = head in self._candidates or (self._synthesis and self._synthesis.head == head)
        if self._attempts[head] < _ATTEMPTS and not pending:
            if entries > _FEW_ENTRIES:
                await self._read_tables()
            diagnosis = diagnose(
                region.plan, activities, cost, loading, self._lessons, self._profile
            )
        # With nothing new learnt, a remapping is worth one try: the profile has grown meanwhile.
        if diagnosis and (diagnosis.informative or self._attempts[head] == 1):
            self._lessons = diagnosis.lessons
            promise = diagnosis.waste / elapsed
            self._candidates[head] = _Candidate(promise, diagnosis.reason, region.registers)
        if losing:
            why = f": {diagnosis.reason}" if diagnosis else ""
            self._patcher.remove(region, Status.REMOVED, f"it was slower than the DAP{why}")
            self._rest(head)

    def _is_rested(self, head: int) -> bool:
        return self._resting_until.get(head, 0) <= self._machine.cycles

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

    def _fetch(self, location: int) -> Instruction | None:
        address, thumb = location & ~1, bool(location & 1)
        size = 2 if thumb else 4
        if address % size or not self._machine.memory.is_ram(address, size):
            return None
        return self._machine.instruction_at(address, thumb)
