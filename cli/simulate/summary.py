"""What `systemorph sim` prints."""

from collections.abc import Iterator

from systemorph.cli.select.summary import describe_modes
from systemorph.sim.runtime.audit import BadRun
from systemorph.sim.runtime.cosimulate import Comparison
from systemorph.sim.runtime.settings import Settings
from systemorph.sw.optimiser.records import ContextRecord, RegionRecord, Status
from systemorph.sw.selector.result import Selection
from systemorph.sw.toolchain.cxx_names import short_name

_SHOWN_BLOCKS = 6
_SHOWN_REGIONS = 12
_ELEMENT_NAMES = {"alu": "ALU", "product": "AMAM", "lookup": "RAM", "delay": "DEL"}
_SHOWN_CONTEXTS = 10
_LEAST_SHOWN_SHARE = 0.01
_OPERATION_NAMES = {"alu": "ALU", "product": "multiply", "lookup": "look-up", "delay": "copy"}


def summarise(comparison: Comparison, settings: Settings, selection: Selection | None) -> str:
    run, ledger = comparison.accelerated, comparison.accelerated.ledger
    lines = describe_modes(selection) if selection else [f"Modes: as built in {settings.elf}"]
    for name, output in (("Output", run.snapshot.stdout), ("Errors", run.snapshot.stderr)):
        if output.start:
            lines += [f"{name}:", *(f"  {line}" for line in output.text.splitlines())]
    alone, together = microjoules(comparison, settings)
    lines += _regions(run.regions, settings.geometry.shared)
    lines += [
        f"Cycles: {comparison.baseline_cycles:,} on the DAP alone, {run.cycles:,} with the DNA",
        f"  {run.dap_cycles:,} DAP + {ledger.dna_cycles:,} DNA"
        f" + {ledger.overhead_cycles:,} overhead",
        *_causes(comparison),
        f"Speed-up: {comparison.speedup:.2f}x, {premise(comparison, settings)}",
        f"Energy, estimated: {alone:,.2f} uJ on the DAP alone, {together:,.2f} uJ with the DNA",
        *_waiting_and_interrupts(comparison),
    ]
    if comparison.mismatch:
        lines.append(f"MISMATCH with the plain run, in {comparison.mismatch}")
        lines.append(_bad_run(comparison.bad_run))
    else:
        status = "" if run.problem else f" and exit status ({run.snapshot.exit_code})"
        lines.append(f"verified: registers, flags, memory, output{status} equal the plain run's")
    return "\n".join([*lines, *(f"WARNING: {warning}" for warning in run.warnings)])


def microjoules(comparison: Comparison, settings: Settings) -> tuple[float, float]:
    """Of the plain run, and of the accelerated one."""
    price = settings.energy.price
    return price(comparison.baseline_events) / 1e6, price(comparison.accelerated.events) / 1e6


def _causes(comparison: Comparison) -> Iterator[str]:
    run = comparison.accelerated
    if shares := [
        f"{share:.0%} {cause.name.lower().replace('_', ' ')}"
        for cause, clocks in run.spent.most_common()
        if (share := clocks / run.ledger.dna_cycles) >= _LEAST_SHOWN_SHARE
    ]:
        yield f"  the DNA's: {', '.join(shares)}"
    for most in run.leftovers[:1]:
        place = f"{most.address:#x} {_within(most.function)}"
        yield f"  the DAP's: {most.cycles / run.dap_cycles:.0%} near {place}; {most.reason}"


def premise(comparison: Comparison, settings: Settings) -> str:
    """What the speed-up rests on."""
    if settings.image:
        return f"with {comparison.accelerated.ledger.image_cycles:,} cycles to load the image"
    return f"assuming that a synthesis takes {settings.synthesis_latency:,} cycles"


def _waiting_and_interrupts(comparison: Comparison) -> Iterator[str]:
    run = comparison.accelerated
    if run.idle_cycles or comparison.baseline_idle_cycles:
        alone = comparison.baseline_cycles - comparison.baseline_idle_cycles
        yield (
            f"Busy cycles, without waiting: {alone:,} on the DAP alone, "
            f"{run.cycles - run.idle_cycles:,} with the DNA"
        )
    if run.interrupts.taken:
        yield (
            f"Interrupts: {run.interrupts.taken:,}, with a worst latency of "
            f"{run.interrupts.worst_latency:,} cycles; the array held one up for at most "
            f"{run.array_delay:,}"
        )


def _within(function: str | None) -> str:
    return f"in {short_name(function or '?')}"


def _bad_run(run: BadRun | None) -> str:
    if run is None:
        return "  yet the guest's state was right after each run of the array"
    return (
        f"  The first bad run of the array is number {run.number:,}: the region at {run.head:#x} "
        f"{_within(run.function)}, cycles {run.first_cycle:,} to {run.last_cycle:,}.\n"
        f"  It left {run.difference}"
    )


def _regions(regions: list[RegionRecord], shared: bool) -> Iterator[str]:
    yield "Hot paths:" if regions else "Hot paths: none"
    tried = [region for region in regions if region.status is not Status.SKIPPED] or regions
    shown = sorted(tried, key=lambda region: -region.cycles_saved)[:_SHOWN_REGIONS]
    for region in shown:
        blocks = [f"{block.address:#x}" for block in region.hot_path or [region.location]]
        path = " > ".join(blocks[:_SHOWN_BLOCKS]) + " > ..." * (len(blocks) > _SHOWN_BLOCKS)
        place = f"{path} {_within(region.function)} ({region.state.name})"
        if region.status is Status.PATCHED:
            gain = f"saved {region.cycles_saved:,}" if region.entries else "never entered again"
            yield f"  {place}: patched at cycle {region.patched_at:,}, {gain}"
            ran = sorted((c for c in region.contexts if c.cycles), key=lambda c: -c.cycles)
            yield from (f"    {_context(each, region, shared)}" for each in ran[:_SHOWN_CONTEXTS])
            if len(ran) > _SHOWN_CONTEXTS:
                yield f"    and {len(ran) - _SHOWN_CONTEXTS} more contexts"
        else:
            yield f"  {place}: {region.status}, {region.explanation}"
    if len(shown) < len(regions):
        yield f"  and {len(regions) - len(shown)} more in report.json"


def _context(context: ContextRecord, region: RegionRecord, shared: bool) -> str:
    """Where elements are `shared`, the counts are of slots, and exceed the array's elements."""
    names = _OPERATION_NAMES if shared else _ELEMENT_NAMES
    elements = ", ".join(f"{n} {names.get(role, role)}" for role, n in context.elements.items())
    if shared and elements:
        elements = f"slots: {elements}"
    if context.interval is None:
        timing = f"once in {context.latency} clocks"
    else:
        unrolled = f"x{context.unrolled} " if context.unrolled > 1 else ""
        timing = f"{unrolled}looping at interval {context.interval} (limit: {context.limited_by})"
    length = f"{context.instructions} instruction" + "s" * (context.instructions > 1)
    place = f" {_within(context.function)}" * (context.function != region.function)
    return f"{context.head:#x}{place}: {length} {timing}; {elements or 'no elements'}"
