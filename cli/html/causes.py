"""Why a run took what it did: the array's clocks, the code left on the DAP, and the energy."""

from collections.abc import Mapping

from systemorph.cli.html.markup import Content, Markup, tag
from systemorph.cli.html.page import meter, more, name, note, section, share, table
from systemorph.rtl.dna_fabric.registers import Spent
from systemorph.sim.runtime.cosimulate import Comparison
from systemorph.sw.energy.table import EnergyTable, Event
from systemorph.sw.toolchain.cxx_names import short_name

CAUSES = {
    Spent.USEFUL: "Useful work",
    Spent.FILL_AND_DRAIN: "Filling and draining the pipeline",
    Spent.CONTEXT_SWITCH: "Passing from one context to the next",
    Spent.CONFIGURATION: "Loading contexts and tables",
    Spent.MEMORY_STALL_LOAD: "Waiting for a load",
    Spent.MEMORY_STALL_STORE: "Waiting for stores to leave",
    Spent.REPLAY_GUARD: "Replays: a path that the region lacks",
    Spent.REPLAY_ADDRESS: "Replays: a refused address",
    Spent.REPLAY_ORDER: "Replays: a load passed a store of its own iteration",
    Spent.REPLAY_RESTART: "Restarts: a load passed a store of an earlier one",
}
_EVENTS = {
    Event.FETCH: "Fetching instructions",
    Event.CONTROL: "Control",
    Event.REGISTER: "Registers",
    Event.OPERATION: "Operations",
    Event.MULTIPLY: "Multiplications",
    Event.MEMORY: "Memory",
    Event.TABLE: "Look-up tables and the profiler",
    Event.CONFIGURATION: "Reading configuration",
    Event.IDLE_CLOCK: "The DAP's idle clocks",
    Event.IDLE_ELEMENT: "The array's standby",
}
_MOST_LEFTOVERS = 15


def cause_table(spent: Mapping[Spent, int]) -> Markup | None:
    clocks = sum(spent.values())
    rows = [
        (CAUSES[cause], f"{count:,}", share(count, clocks), meter(count, clocks))
        for cause, count in sorted(spent.items(), key=lambda item: -item[1])
        if count
    ]
    return table(["The DNA's clocks", ">Clocks", ">Share", ""], rows) if rows else None


def worst_loss(spent: Mapping[Spent, int]) -> Content:
    losses = {cause: count for cause, count in spent.items() if cause is not Spent.USEFUL and count}
    if not losses:
        return "–"
    cause = max(losses, key=losses.__getitem__)
    return f"{cause.name.lower().replace('_', ' ')}, {losses[cause] / sum(spent.values()):.0%}"


def leftovers_section(comparison: Comparison) -> Markup:
    run, title = comparison.accelerated, "Code that stayed on the DAP"
    if not run.leftovers:
        return section(title, note("None that took a thousandth of the time."))

    def row(address: int, function: str | None, cycles: int, reason: str) -> list[Content]:
        likely, limit = comparison.speedups_without(cycles)
        place = [tag("b", name(short_name(function or "code"))), " ", tag("code", f"{address:#x}")]
        speedups = (f"{each:.2f}×" if each else "–" for each in (likely, limit))
        return [
            place,
            f"{cycles:,}",
            share(cycles, run.cycles),
            *speedups,
            tag("span.prose", reason),
        ]

    return section(
        title,
        note(
            "The whole program's speed-up if this code gained as much as the run's regions did, "
            "and at most: if it took no time."
        ),
        table(
            ["Code", ">Cycles", ">Share", ">If moved", ">At most", "Why it stayed"],
            (row(**vars(each)) for each in run.leftovers[:_MOST_LEFTOVERS]),
        ),
        more(len(run.leftovers) - _MOST_LEFTOVERS),
    )


def energy_section(comparison: Comparison, prices: EnergyTable) -> Markup:
    runs = comparison.baseline_events, comparison.accelerated.events

    def cells(events: list[Event]) -> list[str]:
        return [f"{prices.price({e: run[e] for e in events}) / 1e6:,.3f}" for run in runs]

    rows: list[list[Content]] = [[text, *cells([event])] for event, text in _EVENTS.items()]
    return section(
        "Where the energy went",
        note("An estimate: counted events, each at its price in the energy table."),
        table(
            ["Event", ">The DAP alone, µJ", ">With the DNA, µJ"],
            [*rows, [tag("b", "In all"), *cells(list(Event))]],
        ),
    )
