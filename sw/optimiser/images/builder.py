"""An image from all the regions that a run has had, whenever they were patched."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial

from systemorph.sw.isa.location import Location
from systemorph.sw.optimiser.images.image import (
    Image,
    ImageRegion,
    TableCopy,
    array_revision,
    program_digest,
)
from systemorph.sw.optimiser.policy import Policy
from systemorph.sw.optimiser.records import ContextRecord, Status
from systemorph.sw.optimiser.region import Region
from systemorph.sw.ranges import merge_ranges
from systemorph.sw.synthesis.image.configuration import context_words, relied_on
from systemorph.sw.synthesis.image.ram_space import RamSpace, table_uses
from systemorph.sw.synthesis.image.stub import stub_for
from systemorph.sw.toolchain.elf import Program


def build_image(installed: Sequence[Region], program: Program, policy: Policy) -> Image:
    """Where the array cannot name all their contexts, the loops that saved most come first."""
    geometry = policy.geometry
    savings: Counter[Location] = Counter()
    for region in installed:
        savings[region.plan.head] += region.record.cycles_saved
    heads = _assign_heads(installed, policy.patch_all)

    regions, used, space = [], 0, RamSpace(geometry.ram_words)
    for region in sorted(heads, key=lambda region: -savings[region.plan.head]):
        mappings = region.plan.mappings
        if used + len(mappings) > geometry.contexts:
            continue
        if not space.fits(table_uses(mappings.values())):
            space = RamSpace(geometry.ram_words)  # an overlay: the loader swaps the tables
        numbers = {head: number for number, head in enumerate(mappings, start=used)}
        regions.append(_encode(region, heads[region], numbers, space))
        used += len(mappings)
    return Image(
        program=program_digest(program),
        geometry=geometry,
        revision=array_revision(geometry),
        regions=regions,
    )


def _assign_heads(installed: Sequence[Region], patch_all: bool) -> dict[Region, list[Location]]:
    """A head goes to the region that had it in the end, or else to the one that saved most."""
    live = [region for region in installed if region.record.status is Status.PATCHED]
    paid = [region for region in installed if region.record.cycles_saved > 0 or patch_all]
    heads: dict[Region, list[Location]] = {}
    taken: set[Location] = set()
    for region in live + sorted(paid, key=lambda region: -region.record.cycles_saved):
        if region.plan.head not in taken:
            heads[region] = [head for head in region.heads if head not in taken]
            taken.update(region.heads)
    return heads


def _encode(
    region: Region, heads: list[Location], numbers: dict[Location, int], space: RamSpace
) -> ImageRegion:
    mappings = region.plan.mappings
    contexts = {
        numbers[head]: context_words(mapping, numbers, partial(space.place, region))
        for head, mapping in mappings.items()
    }
    patches = {head: stub_for(head, mappings, numbers[head]) for head in heads}
    tables = [TableCopy(*each) for each in space.tables(region)]
    return ImageRegion(
        patches=patches,
        contexts=contexts,
        constants=dict(_constants(region, tables)),
        tables=tables,
        hot_path=region.record.hot_path,
        figures=[ContextRecord.of(mapping) for mapping in mappings.values()],
    )


def _constants(region: Region, tables: list[TableCopy]) -> Iterator[tuple[int, bytes]]:
    """All that it relies on but its tables, which may hold anything."""
    spans = {span for mapping in region.plan.mappings.values() for span in relied_on(mapping)}
    spans -= {(copy.table.address, copy.table.end) for copy in tables}
    for start, end in merge_ranges(spans):
        base = max(address for address in region.memory if address <= start)
        yield start, region.memory[base][start - base : end - base]
