"""The events of each run that cost energy (docs/energy.md)."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.rtl.dna_fabric.registers import Spent
from systemorph.rtl.dna_fabric.topology import elements
from systemorph.sim.dap.block_profile import Block, BlockCounts, BlockProfile
from systemorph.sw.energy.processor import instruction_events
from systemorph.sw.energy.table import Event, Events
from systemorph.sw.isa.ir import Instruction
from systemorph.sw.optimiser.records import ContextRecord, RegionRecord

# A cycle of a stub or of the optimiser's bus moves a word, as an instruction would.
_TRANSFER = {Event.FETCH: 1, Event.CONTROL: 1, Event.REGISTER: 1, Event.MEMORY: 1}
_BRANCH_PROFILED = {Event.TABLE: 2}
_TASKS: dict[str, Events] = {
    "alu": {Event.OPERATION: 1, Event.REGISTER: 3},
    "product": {Event.MULTIPLY: 1, Event.REGISTER: 3},
    "lookup": {Event.TABLE: 1, Event.REGISTER: 1},
    **{role: {Event.OPERATION: 1, Event.REGISTER: 4} for role in ("load", "store")},
    **{role: {Event.REGISTER: 2} for role in ("delay", "bridge")},
}
_RUNNING = [cause for cause in Spent if cause is Spent.USEFUL or cause >= Spent.FILL_AND_DRAIN]


def total(parts: Iterable[tuple[Events, float]]) -> dict[Event, int]:
    """Of events that each happened so many times."""
    sums: dict[Event, float] = defaultdict(float)
    for events, times in parts:
        for event, count in events.items():
            sums[event] += count * times
    return {event: round(sums[event]) for event in Event}


def processor_events(
    profile: BlockProfile, counts: Iterable[BlockCounts], idle_clocks: int
) -> dict[Event, int]:
    runs: Counter[Block] = sum((each.runs for each in counts), Counter())
    times: Counter[int] = Counter()
    found: dict[int, Instruction] = {}
    for block, count in runs.items():
        for instruction in profile.instructions(block):
            times[location := instruction.location] += count
            found[location] = instruction
    parts = [(instruction_events(found[location]), count) for location, count in times.items()]
    return total([*parts, ({Event.IDLE_CLOCK: 1}, idle_clocks)])


def system_events(
    regions: Sequence[RegionRecord],
    geometry: Geometry,
    *,
    cycles: int,
    overhead_cycles: int,
    branches: int,
    lines: int,
) -> dict[Event, int]:
    """Of all but the guest's own instructions. `lines` have crossed the array's memory port."""
    parts: list[tuple[Events, float]] = [
        (_TRANSFER, overhead_cycles),
        (_BRANCH_PROFILED, branches),
        ({Event.MEMORY: geometry.port_bits / 32}, lines),
        ({Event.IDLE_ELEMENT: len(elements(geometry))}, cycles),
    ]
    for region in regions:
        for place, context in enumerate(region.contexts):
            visits = context.spent[Spent.CONTEXT_SWITCH] + region.entries * (place == 0)
            parts += _context_events(context, geometry, visits)
    return total(parts)


def _context_events(
    context: ContextRecord, geometry: Geometry, visits: int
) -> Iterable[tuple[Events, float]]:
    """A unit acts once in each interval, whether or not that iteration will commit."""
    running = sum(context.spent[cause] for cause in _RUNNING)
    passes = running / (context.interval or max(context.latency, 1))
    yield {Event.CONTROL: 1}, context.iterations
    for role, tasks in context.elements.items():
        steps = geometry.shared or role in ("load", "store")  # others keep one word for a visit
        yield _TASKS.get(role, {}), tasks * passes
        yield {Event.CONFIGURATION: tasks}, passes if steps else visits
