"""The page of `systemorph sim`."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from systemorph.cli.html.causes import cause_table, energy_section, leftovers_section
from systemorph.cli.html.markup import Content, Markup, tag
from systemorph.cli.html.page import (
    alert,
    console,
    key,
    meter,
    name,
    section,
    share,
    table,
    tile,
    write_page,
)
from systemorph.cli.html.regions import RegionSections
from systemorph.cli.html.timeline import timeline
from systemorph.cli.select.page import selection_sections
from systemorph.cli.simulate.summary import microjoules, premise
from systemorph.sim.runtime.cosimulate import Comparison
from systemorph.sim.runtime.settings import Settings
from systemorph.sw.selector.result import Selection
from systemorph.sw.toolchain.cxx_names import short_name
from systemorph.sw.toolchain.elf import read_elf

_HOST_PARTS = {
    "selector": "Compiling and selecting",
    "compiler": "Compiling",
    "simulator_build": "Finding or building the simulator",
    "simulator_start": "Starting the simulator",
    "dap": "The DAP model",
    "array": "The array's RTL",
    "profiler": "The profiler's RTL",
    "optimiser": "The optimiser",
    "synthesis": "Synthesis",
    "verification": "The plain run, and the comparison",
}


def write_sim_page(
    out: Path,
    subject: str,
    comparison: Comparison,
    settings: Settings,
    selection: Selection | None,
    host_seconds: Mapping[str, float],
    command: str = "sim",
) -> None:
    run = comparison.accelerated
    regions = RegionSections(run.regions, read_elf(settings.elf), settings.geometry)
    write_page(
        out,
        command,
        subject,
        _verdict(comparison, settings),
        section("Timeline", timeline(run.timeline, run.regions)),
        _cycles(comparison),
        leftovers_section(comparison),
        regions.on_the_array(),
        regions.on_the_dap(),
        energy_section(comparison, settings.energy),
        console("Output", run.snapshot.stdout.text),
        console("Error output", run.snapshot.stderr.text),
        selection_sections(selection) if selection else None,
        _host_time(host_seconds),
    )


def _verdict(comparison: Comparison, settings: Settings) -> Iterator[Content]:
    run = comparison.accelerated
    if comparison.mismatch:
        verdict = tile("Result", "Mismatch", "the run differs from the plain run", "bad")
        yield alert(f"The first difference, with the array's value first: {comparison.mismatch}")
        if bad := comparison.bad_run:
            yield alert(
                f"The first bad run of the array is number {bad.number:,}, of the region at "
                f"{bad.head:#x} in {name(short_name(bad.function or 'a loop'))}, from cycle "
                f"{bad.first_cycle:,} to {bad.last_cycle:,}: {bad.difference}"
            )
    else:
        status = "" if run.problem else f" and exit status ({run.snapshot.exit_code})"
        checked = f"registers, flags, memory, output{status} equal the plain run's"
        verdict = tile("Result", "Verified", checked, "" if run.problem else "good")
    if run.problem:
        yield alert(f"The guest did not exit: {run.problem}")
    yield [alert(f"Warning: {warning}") for warning in run.warnings]
    rests_on = premise(comparison, settings)
    array = f"of the instructions, on the {settings.geometry.name} geometry"
    alone = f"against {comparison.baseline_cycles:,} on the DAP alone"
    energy_alone, energy = microjoules(comparison, settings)
    yield tag(
        "div.tiles",
        verdict,
        tile("Whole-program speed-up", f"{comparison.speedup:.2f}×", rests_on),
        tile("Cycles", f"{run.cycles:,}", alone + ", both with caches" * settings.caches),
        tile("On the array", share(run.ledger.dna_instructions, run.instructions), array),
        tile("Energy, estimated", f"{energy:,.2f} µJ", f"against {energy_alone:,.2f} µJ alone"),
        _interrupts(comparison),
    )


def _interrupts(comparison: Comparison) -> Markup | None:
    run = comparison.accelerated
    if not run.interrupts.taken:
        return None
    remark = f"cycles, of which at most {run.array_delay:,} waiting for the array"
    return tile("Worst interrupt latency", f"{run.interrupts.worst_latency:,}", remark)


def _cycles(comparison: Comparison) -> Markup:
    run, ledger = comparison.accelerated, comparison.accelerated.ledger
    overhead = "Traps, stubs and register transfer" + ", and the image" * bool(ledger.image_cycles)
    parts = {
        "dap": ("The guest's own instructions on the DAP", run.dap_cycles),
        "dna": ("The DNA, running", ledger.dna_cycles - ledger.configuration_cycles),
        "loading": ("The DNA, loading contexts and tables", ledger.configuration_cycles),
        "overhead": (overhead, ledger.overhead_cycles),
    }
    longest = max(run.cycles, comparison.baseline_cycles, 1)

    def bar(label: str, lengths: Mapping[str, int]) -> Content:
        pieces = (tag(f"i.{s}", style=f"width:{n / longest:.2%}") for s, n in lengths.items())
        total = tag("span.number", f"{sum(lengths.values()):,}")
        return [tag("span", label), tag("span.stack", pieces), total]

    return section(
        "Where the cycles went",
        tag(
            "div.bars",
            bar("The DAP alone", {"dap": comparison.baseline_cycles}),
            bar("With the DNA", {style: cycles for style, (_, cycles) in parts.items()}),
        ),
        table(
            ["With the DNA", ">Cycles", ">Share"],
            ((key(text, s), f"{n:,}", share(n, run.cycles)) for s, (text, n) in parts.items()),
        ),
        cause_table(run.spent),
    )


def _host_time(seconds: Mapping[str, float]) -> Markup:
    total = sum(seconds.values())
    rows = [
        (_HOST_PARTS.get(part, part), f"{time:.2f}", meter(time, total))
        for part, time in sorted(seconds.items(), key=lambda item: -item[1])
    ]
    rows.append((tag("b", "In all"), f"{total:.2f}", Markup()))
    return section("Where the host's time went", table(["Part", ">Seconds", "Share"], rows))
