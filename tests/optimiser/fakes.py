"""A system for the optimiser with no simulator in it: a test says what the hardware would."""

import asyncio
from collections import defaultdict
from dataclasses import replace
from itertools import count

from systemorph.rtl.dna_fabric.geometry import FPGA, SMALL
from systemorph.rtl.dna_fabric.registers import CAUSES, Spent
from systemorph.sw.hotpath.path import Route
from systemorph.sw.hotpath.tables import Edge, Kind
from systemorph.sw.optimiser.optimiser import Optimiser
from systemorph.sw.optimiser.policy import Policy
from systemorph.sw.optimiser.system import BREAKPOINTS, WATCHES, StubRun
from systemorph.sw.toolchain.elf import read_elf
from tests.guests import build_assembly

LATENCY, QUANTUM = 10_000, 1_000
GAINING = StubRun(
    stub_cycles=10, clocks=990, loading=0, instructions=4000, replaced=4000, replay=False
)
LOSING = GAINING._replace(instructions=4, replaced=4)

# Loops of four instructions. The array cannot run `mrs`, so no region holds two of them.
_LOOP = "{0}: {1}; eor r7, r7, r5; subs r2, r2, #1; bne {0}; mrs r3, cpsr\n"
_SOURCE = "".join(
    _LOOP.format(*loop)
    for loop in [
        ("first", "add r5, r5, r2"),
        ("second", "sub r5, r5, r2"),
        ("third", "orr r5, r5, r2"),
        ("fourth", "and r5, r5, r2"),
        ("loading", "ldr r5, [r0], #4"),
        ("unmappable", "mrs r5, cpsr"),
    ]
)


class FakeProfiler:
    """Each look-up takes one transfer."""

    def __init__(self):
        self.raised, self.back_edges = [], defaultdict(int)
        self.transfers, self.thresholds, self.blocks_read = 0, [], []

    async def hot_heads(self):
        heads, self.raised = self.raised, []
        self.transfers += len(heads)
        return heads

    async def set_threshold(self, count):
        self.thresholds.append(count)

    async def events(self):
        return 0

    async def head_counts(self, heads):
        self.transfers += len(heads)
        return {head: self.back_edges[head] for head in heads}

    async def walk(self, head):
        return Route((head,), closed=True)

    async def edges_from(self, blocks):
        self.transfers += len(blocks)
        self.blocks_read += blocks
        counts = [(at, self.back_edges[at]) for at in blocks if at in self.back_edges]
        return [Edge(at, at + 12, at, Kind.BRANCH, count) for at, count in counts]


class FakeArray:
    def __init__(self):
        self.contexts, self.fences, self.fills = {}, [], []
        self.commits, self.leaves, self.savings = 0, [0] * CAUSES, defaultdict(int)

    def store_context(self, context, words):
        self.contexts[context] = words

    async def empty_banks(self):
        pass

    async def fill_tables(self, words):
        self.fills.append(words)
        return len(words)

    async def set_ranges(self, windows, fences):
        self.fences.append(fences)
        return 14

    async def read_counters(self, context, causes):
        return 0, [0, self.commits, *(self.leaves[cause] for cause in causes)]

    async def read_spent(self, context):
        return [0] * len(Spent)

    async def read_savings(self, contexts):
        return sum(self.savings[context] for context in contexts) % 2**32


class FakeGuest:
    def __init__(self, source):
        self.program = read_elf(build_assembly(source))
        self.written = {}  # bytes, by address
        self.ram, self.spill_area = [(0, 1 << 20)], None
        self.cycles = 0
        self.breakpoints, self.patches, self.watches, self.triggered_watches = set(), {}, {}, []
        self.next_run = GAINING
        self._handles = count()

    def stall(self, cycles):
        self.cycles += cycles

    def nominal_cycles(self, instruction):
        return 1

    def read_registers(self):
        return {}

    def watch(self, start, end):
        self.watches[handle := next(self._handles)] = range(start, end)
        assert len(self.watches) <= WATCHES
        return handle

    def unwatch(self, handle):
        del self.watches[handle]
        self.triggered_watches = [other for other in self.triggered_watches if other != handle]

    def read(self, address, size):
        content = self.program.read(address, size)
        return content and bytes(self.written.get(*each) for each in enumerate(content, address))

    def write(self, address, byte=None):
        if byte is not None:
            self.written[address] = byte
        self.triggered_watches += [h for h, span in self.watches.items() if address in span]

    def set_breakpoint(self, location, armed):
        (self.breakpoints.add if armed else self.breakpoints.remove)(location)
        assert len(self.breakpoints) <= BREAKPOINTS

    def set_patch(self, location, stub):
        if stub:
            self.patches[location] = stub
        else:
            del self.patches[location]

    async def run_stub(self, deadline):
        self.cycles += self.next_run.stub_cycles + self.next_run.clocks
        return self.next_run


class FakeSystem:
    def __init__(self, source=_SOURCE, **changes):
        self.profiler, self.array, self.guest = FakeProfiler(), FakeArray(), FakeGuest(source)
        policy = Policy(geometry=SMALL, synthesis_latency=LATENCY, quantum=QUANTUM)
        self.source, self.policy = source, replace(policy, **changes)
        self.optimiser = Optimiser(self.profiler, self.array, self.guest, self.policy)

    def head(self, label):
        return self.guest.program.locate(self.guest.program.symbol(label))

    def run(self, quanta, **iterations):
        """In each quantum, each named loop goes round so many times on the processor."""
        for _ in range(quanta):
            for label, trips in iterations.items():
                head = self.head(label)
                self.profiler.back_edges[head] += trips
                self.profiler.raised.append(head)
                if head in self.guest.breakpoints:
                    self.optimiser.trapped(head)
            self.guest.cycles += QUANTUM
            asyncio.run(self.optimiser.act())

    def patch(self, label):
        """Run a loop until it has a new patch."""
        head, old = self.head(label), self.guest.patches.get(self.head(label))
        for _ in range(100):
            self.run(1, **{label: 200})
            if self.guest.patches.get(head) is not old:
                return self.optimiser.patcher.entries[head].record
        raise AssertionError(self.records(label))

    def enter(self, label, run, times=1):
        self.guest.next_run = run
        for _ in range(times):
            region = self.optimiser.trapped(self.head(label))
            self.array.savings[region.contexts[self.head(label)]] += run.replaced - run.clocks
            asyncio.run(self.optimiser.enter(region, deadline=1 << 32))

    def records(self, label):
        records = asyncio.run(self.optimiser.finish())
        return [record for record in records if record.location == self.head(label)]

    def reasons(self, label):
        return [record.reason for record in self.records(label)]


def with_tables(patch_all=True, **offsets):
    """Loops that each look up 256 words. The array has room for two such tables."""
    loop = "{}: ldr r4, =table + {}; and r5, r7, #255; ldr r7, [r4, r5, lsl #2]; b {}\n"
    loops = "".join(loop.format(name, offset, name) for name, offset in offsets.items())
    geometry = replace(FPGA, ram_words=512)
    return FakeSystem(f"{loops}.ltorg\ntable: .space 4096", geometry=geometry, patch_all=patch_all)


def many_loops(count, **changes):
    """With a word between each two, so that each needs a watch."""
    loops = "".join(_LOOP.format(f"loop{n}", "add r5, r5, r2") for n in range(count))
    return FakeSystem(loops, geometry=replace(SMALL, contexts=64), **changes)
