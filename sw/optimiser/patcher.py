"""Putting regions into the running guest, entering them, and taking them out again."""

from collections import Counter
from dataclasses import dataclass, field
from functools import partial

from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.rtl.dna_fabric.registers import CAUSES, FENCES, WINDOWS, Register, Total
from systemorph.sim.dap.machine import Machine
from systemorph.sim.dap.memory import Range, merge_ranges
from systemorph.sim.fabric.driver import FabricDriver
from systemorph.sim.runtime.model import ExposedCode, StubRunner
from systemorph.sw.isa.instruction_set import Stub
from systemorph.sw.optimiser.records import Ledger, RegionRecord, Status
from systemorph.sw.synthesis.errors import UnmappableError
from systemorph.sw.synthesis.graph.assumptions import Lessons
from systemorph.sw.synthesis.image.configuration import context_words, table_words
from systemorph.sw.synthesis.image.ram_space import RamSpace
from systemorph.sw.synthesis.image.stub import transferred_registers
from systemorph.sw.synthesis.planning.feedback import Activity
from systemorph.sw.synthesis.planning.planner import Plan

_CROWDING_WEIGHT = 1 / 64


@dataclass(eq=False)
class Region:
    plan: Plan
    lessons: Lessons  # that it was planned with
    registers: dict[int, int]
    record: RegionRecord
    watches: list[int] = field(default_factory=list)
    contexts: dict[int, int] = field(default_factory=dict)  # numbers, by head
    counters: dict[int, list[int]] = field(default_factory=dict)  # as last read, by head
    last_entered: int = 0


class Patcher:
    """A region is watched from the start of its synthesis, since that is when its code is read."""

    def __init__(self, machine: Machine, fabric: FabricDriver, geometry: Geometry) -> None:
        self._machine = machine
        self._fabric = fabric
        self._geometry = geometry
        self._free_contexts = list(range(geometry.contexts))
        self._ram_space = RamSpace(geometry.ram_words)
        self._watched: dict[Region, list[Range]] = {}
        self._fences: list[Range] | None = None
        self._fences_stale = True
        self._exposed = ExposedCode(machine)
        self.ledger = Ledger()
        self.crowding = 0.0  # the share of recent entries that had to load a context
        self.entries: dict[int, tuple[Region, StubRunner]] = {}
        self.overwritten: list[Region] = []  # for the optimiser to learn from

    @property
    def regions(self) -> list[Region]:
        return list(dict.fromkeys(region for region, _ in self.entries.values()))

    def watch(self, region: Region) -> None:
        ranges = []
        for mapping in region.plan.mappings.values():
            code = [step.instruction for step in mapping.body.steps]
            ranges += [(i.address, i.address + i.size) for i in code] + mapping.flow.folded
        self._watched[region] = merge_ranges(ranges)
        region.watches = [self._machine.watch(*span) for span in self._watched[region]]
        self._fences_stale = True

    def drop_overwritten(self) -> None:
        triggered = set(self._machine.triggered_watches)
        for region in [region for region in self._watched if triggered & set(region.watches)]:
            self.remove(
                region, Status.REMOVED, "the guest wrote to its code or to a constant in it"
            )
            self.overwritten.append(region)

    async def install(self, region: Region) -> None:
        """Raises UnmappableError if the array has no room for it."""
        machine, fabric, plan = self._machine, self._fabric, region.plan
        if len(plan.mappings) > self._geometry.contexts:
            raise UnmappableError("it has more contexts than the sequencer can name")
        while len(self._free_contexts) < len(plan.mappings):
            idlest = min(self.regions, key=lambda other: other.last_entered)
            self.remove(idlest, Status.REMOVED, "a newer region needed its contexts")
        region.contexts = {head: self._free_contexts.pop(0) for head in plan.mappings}
        table_base = partial(self._ram_space.place, region)
        for head, mapping in plan.mappings.items():
            words = context_words(mapping, self._geometry, region.contexts, table_base)
            fabric.store_context(region.contexts[head], words)

        await fabric.access([(Register.FORGET, 0)])  # a bank may hold a context's last user
        self._charge(region, overhead=1)
        for element, base, table in self._ram_space.tables(region):
            content = machine.memory.read(table.address, table.end - table.address)
            outcome = await fabric.fill_tables(table_words(element, base, table, content))
            self._charge(region, overhead=1, clocks=outcome.clocks)
        await self.activities(region)

        # A region gives way to one that holds all of its loops. Others keep their own entries.
        heads = dict.fromkeys(plan.entries)
        for old in self.regions:
            owned = {head for head, (owner, _) in self.entries.items() if owner is old}
            if plan.head in owned or owned <= set(plan.mappings):
                heads |= dict.fromkeys(sorted(owned & set(plan.mappings)))
                await self.activities(old)
                self.remove(old, Status.SUPERSEDED, f"by the region at {plan.head & ~1:#x}")
        for head in [head for head in heads if head not in self.entries]:
            sent, taken = transferred_registers(head, plan.mappings)
            stub = Stub(sent, region.contexts[head], taken)
            self.entries[head] = region, StubRunner(stub, machine)
            machine.patch(head & ~1, bool(head & 1))
        region.record.status, region.record.reason = Status.PATCHED, "runs on the array"
        region.record.patched_at = region.last_entered = machine.cycles

    def remove(self, region: Region, status: Status, reason: str) -> None:
        """Also for a region that was never installed."""
        for head in [head for head, (owner, _) in self.entries.items() if owner is region]:
            del self.entries[head]
            self._machine.unpatch(head & ~1, bool(head & 1))
        for handle in region.watches:
            self._machine.unwatch(handle)
        self._free_contexts += region.contexts.values()
        self._ram_space.release(region)
        self._watched.pop(region, None)
        self._fences_stale = True
        region.watches, region.contexts = [], {}
        region.record.status, region.record.reason = status, reason
        if region.record.patched_at is not None:
            region.record.ended_at = self._machine.cycles

    def trapped(self) -> RegionRecord | None:
        """The region whose trap the guest has reached, unless it has just overwritten it."""
        if self._machine.triggered_watches:
            self.drop_overwritten()
        entry = self.entries.get(self._machine.pc | self._machine.thumb)
        return entry[0].record if entry else None

    async def enter(self, deadline: int) -> None:
        """Take the trap at the guest's PC."""
        machine, ledger = self._machine, self.ledger
        region, stub = self.entries[machine.pc | machine.thumb]
        if self._fences_stale:
            await self._set_fences(region)
        code = self._exposed.read(self._fences or [])
        outcome = await stub.run(machine, self._fabric, max(1, deadline - machine.cycles))
        if self._exposed.read(self._fences or []) != code:
            machine.drop_translations()
        ledger.dna_cycles += outcome.clocks
        ledger.overhead_cycles += stub.cycles
        ledger.configuration_cycles += outcome.loading
        ledger.dna_instructions += outcome.instructions
        record, cycles = region.record, outcome.clocks + stub.cycles
        record.entries += 1
        record.replays += outcome.replay
        record.instructions += outcome.instructions
        record.cycles += cycles
        record.configuration_cycles += outcome.loading
        record.cycles_saved += outcome.replaced - cycles
        region.last_entered = machine.cycles
        self.crowding += _CROWDING_WEIGHT * (bool(outcome.loading) - self.crowding)

    async def activities(self, region: Region) -> dict[int, Activity]:
        """What each context's counters have gained since the last call."""
        found = {}
        for (head, context), record in zip(
            region.contexts.items(), region.record.contexts, strict=True
        ):
            totals = Register.TOTALS + 4 * context
            leaves = range(
                Register.LEAVES + CAUSES * context, Register.LEAVES + CAUSES * (context + 1)
            )
            reads = [
                totals + Total.CONFLICT,
                totals + Total.CLOCKS,
                totals + Total.COMMITS,
                *leaves,
            ]
            conflict, *now = (await self._fabric.access([], reads)).values
            before, region.counters[head] = region.counters.get(head, now), now
            clocks, commits, *causes = (
                (new - old) % (1 << 32) for new, old in zip(now, before, strict=True)
            )
            record.cycles += clocks
            record.iterations += commits
            found[head] = Activity(commits, +Counter(dict(enumerate(causes))), conflict)
        return found

    def _charge(self, region: Region, overhead: int, clocks: int = 0) -> None:
        self.ledger.overhead_cycles += overhead
        self.ledger.dna_cycles += clocks
        self.ledger.configuration_cycles += clocks
        self._machine.cycles += overhead + clocks
        region.record.cycles += overhead + clocks
        region.record.cycles_saved -= overhead + clocks

    async def _set_fences(self, region: Region) -> None:
        """Keep the array's stores off the read-only segments, and all that was mapped or folded."""
        machine = self._machine
        self._fences_stale = False
        segments = machine.program.segments
        fences = merge_ranges(
            [(segment.address, segment.end) for segment in segments if not segment.writable]
            + [span for spans in self._watched.values() for span in spans]
        )
        while len(fences) > FENCES:
            nearest = min(range(1, len(fences)), key=lambda i: fences[i][0] - fences[i - 1][1])
            fences[nearest - 1 : nearest + 1] = [(fences[nearest - 1][0], fences[nearest][1])]
        if fences != self._fences:
            self._fences = fences
            windows = sorted(machine.memory.ram_ranges(), key=lambda span: span[0] - span[1])
            self._charge(region, await self._fabric.set_ranges(windows[:WINDOWS], fences))
