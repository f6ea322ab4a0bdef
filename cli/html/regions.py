"""What became of each hot loop of a `sim` run."""

from collections.abc import Iterator, Sequence

from systemorph.cli.html.causes import cause_table, worst_loss
from systemorph.cli.html.dataflow import dataflow
from systemorph.cli.html.listing import Blocks, Listings, blocks_from
from systemorph.cli.html.markup import Content, Markup, tag
from systemorph.cli.html.page import chip, counted, fold, key, more, name, note, section, table
from systemorph.cli.html.placement import placement
from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.sw.isa.instruction_set import InstructionSet
from systemorph.sw.optimiser.records import ContextRecord, RegionRecord, Status
from systemorph.sw.toolchain.cxx_names import short_name
from systemorph.sw.toolchain.elf import Program

_MOST_REGIONS = 12  # with listings, in each of the two sections
_MOST_LISTED = 24  # contexts of a region
_MOST_DRAWN = 16  # contexts
_MOST_TASKS = 1200  # in all of those together
_ROLES = {
    "load": "load or store",
    "alu": "ALU",
    "product": "multiplier",
    "lookup": "RAM table",
    "delay": "DEL or bridge",
    "write": "commit unit",
}


class RegionSections:
    def __init__(self, regions: Sequence[RegionRecord], program: Program, geometry: Geometry):
        self._geometry, self._isa = geometry, program.isa
        patched = [region for region in regions if region.patched_at is not None]
        self._ran = sorted(patched, key=lambda region: -region.cycles_saved)
        self._stayed = _stayed(regions)
        self._drawn = _busiest(self._ran[:_MOST_REGIONS])
        listed = self._ran[:_MOST_REGIONS] + self._stayed[:_MOST_REGIONS]
        self._paths = {id(r): blocks_from(program, r.hot_path or [r.location]) for r in listed}
        shown = [*self._paths.values(), *(_code(each, program.isa) for each in self._drawn)]
        self._listings = Listings(program.path, program, shown)

    def on_the_array(self) -> Markup:
        title = "Regions on the array"
        if not self._ran:
            return section(title, note("No loop was patched."))
        return section(
            title,
            note("What a region saved is the most that its synthesis could cost and still pay."),
            self._listings.advice(),
            (self._region(region, n == 0) for n, region in enumerate(self._ran[:_MOST_REGIONS])),
            more(len(self._ran) - _MOST_REGIONS),
        )

    def on_the_dap(self) -> Markup:
        title = "Hot loops that stayed on the DAP"
        if not self._stayed:
            return section(title, note("None."))
        listed, rest = self._stayed[:_MOST_REGIONS], self._stayed[_MOST_REGIONS:]
        rows = ((_name(region), str(region.status), region.explanation) for region in rest)
        return section(
            title,
            (
                fold([_heading(region), region.explanation], self._path(region), is_open=False)
                for region in listed
            ),
            table(["Loop", "Status", "Why"], rows) if rest else None,
        )

    def _path(self, region: RegionRecord) -> Iterator[Content]:
        blocks = self._paths[id(region)]
        yield tag("h3", f"Hot path, {counted(len(blocks), 'block')}")
        yield self._listings.table(blocks)

    def _region(self, region: RegionRecord, is_open: bool) -> Markup:
        story = f"Patched at cycle {region.patched_at:,}"
        if region.entries:
            story += (
                f". Entered {counted(region.entries, 'time')}, "
                f"{region.replays:,} of them ending in a replay on the DAP. It did the work of "
                f"{region.instructions:,} instructions in {region.cycles:,} cycles."
            )
        else:
            story += ", and never entered."
        if region.ended_at is not None:
            story += (
                f" Taken out at cycle {region.ended_at:,}: {region.status}, {region.explanation}."
            )
        contexts = sorted(region.contexts, key=lambda context: -context.cycles)
        headings = [">Instructions", ">Interval", ">Lower bound", "Limited by", ">Latency"]
        drawn = [context for context in contexts if any(context is d for d in self._drawn)]
        gain = "saved" if region.cycles_saved >= 0 else "lost"
        return fold(
            [_heading(region), f"{gain} {counted(abs(region.cycles_saved), 'cycle')}"],
            tag("p", story),
            cause_table(region.spent),
            self._path(region),
            tag("h3", "Contexts"),
            table(
                ["Head", *headings, ">Iterations", ">Cycles", "Largest loss"],
                map(_figures, contexts[:_MOST_LISTED]),
            ),
            more(len(contexts) - _MOST_LISTED),
            (self._context(context, n == 0) for n, context in enumerate(drawn)),
            is_open=is_open,
        )

    def _context(self, context: ContextRecord, is_open: bool) -> Markup:
        graph = tag("figure", tag("h3", "Data flow"), tag("div.scroll", dataflow(context.tasks)))
        placed = placement(context.tasks, self._geometry, context.interval)
        array = tag("figure.array", tag("h3", "Placement"), placed)
        return fold(
            ["Context ", tag("code", f"{context.head:#x}")],
            tag("p", (key(text, role) for role, text in _ROLES.items())),
            tag("div.pair", graph, array),
            note("Dashed values go to the next iteration. Point at an element for its wires."),
            fold(
                "Its instructions", self._listings.table(_code(context, self._isa)), is_open=False
            ),
            is_open=is_open,
        )


def _stayed(regions: Sequence[RegionRecord]) -> list[RegionRecord]:
    """The last word on each head that no patch covers in the end; those that were tried first."""
    live = [region for region in regions if region.status is Status.PATCHED]
    covered = {at.address for region in live for context in region.contexts for at in context.code}
    last = {region.head: region for region in regions if region.head not in covered}
    stayed = [region for region in last.values() if region.status is not Status.PATCHED]
    return sorted(stayed, key=lambda region: region.status is Status.SKIPPED)


def _busiest(regions: Sequence[RegionRecord]) -> list[ContextRecord]:
    contexts = [context for region in regions for context in region.contexts if context.tasks]
    drawn, tasks = [], 0
    for context in sorted(contexts, key=lambda context: -context.cycles)[:_MOST_DRAWN]:
        if tasks < _MOST_TASKS:
            drawn.append(context)
            tasks += len(context.tasks)
    return drawn


def _code(context: ContextRecord, isa: InstructionSet) -> Blocks:
    blocks: list[list[int]] = []
    for at in context.code:
        if not blocks or at - blocks[-1][-1] not in isa.state(at).sizes:
            blocks.append([])
        blocks[-1].append(at)
    return blocks


def _name(region: RegionRecord) -> Content:
    return [
        tag("b", name(short_name(region.function or "loop"))),
        " ",
        tag("code", f"{region.head:#x}"),
    ]


def _heading(region: RegionRecord) -> Content:
    style = "good" if region.status is Status.PATCHED else ""
    return [_name(region), chip(region.state.name), chip(region.status, style)]


def _figures(context: ContextRecord) -> list[Content]:
    return [
        [tag("code", f"{context.head:#x}"), " ", name(short_name(context.function or ""))],
        f"{context.instructions}" + f" × {context.unrolled}" * (context.unrolled > 1),
        str(context.interval or "–"),
        str(context.lower_bound or "–"),
        context.limited_by or "it does not loop",
        str(context.latency),
        f"{context.iterations:,}",
        f"{context.cycles:,}",
        worst_loss(context.spent),
    ]
