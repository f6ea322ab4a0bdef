"""An image from a cover of the whole program.

A region is checked, watched and withdrawn as one, and chains only within itself. So the code that
the ELF file holds is one region, code that appears later is another, and each loop that looks up a
table which the guest may write is its own.
"""

from collections.abc import Collection, Hashable
from collections.abc import Mapping as Map
from functools import partial

import numpy as np

from systemorph.sw.isa.instruction_set import Read
from systemorph.sw.isa.location import Location
from systemorph.sw.optimiser.images.image import (
    Image,
    ImageRegion,
    TableCopy,
    array_revision,
    program_digest,
)
from systemorph.sw.optimiser.policy import Policy
from systemorph.sw.optimiser.records import ContextRecord
from systemorph.sw.optimiser.system import PATCHES
from systemorph.sw.ranges import Range, merge_ranges
from systemorph.sw.synthesis.cover.contexts import Context
from systemorph.sw.synthesis.cover.planner import Cover
from systemorph.sw.synthesis.image.configuration import Links, context_words, relied_on
from systemorph.sw.synthesis.image.dispatch import dispatch_ways
from systemorph.sw.synthesis.image.ram_space import RamSpace, table_uses
from systemorph.sw.synthesis.image.stub import TRAP_CYCLES, shared_stub
from systemorph.sw.synthesis.mapping.mapper import Mapping
from systemorph.sw.toolchain.elf import Program

_WORTH_ENTERING = 1.25  # times its stub's cycles, that a run must save; less patches more that lose
_SURE = 0.9999  # no run is taken to last for ever


def link(cover: Cover, program: Program, read: Read, policy: Policy) -> tuple[Image, list[Mapping]]:
    """Also returns each context's mapping, by number. `read` gives memory as it was mapped."""
    groups: dict[Hashable, dict[Location, Context]] = {}
    for head in sorted(cover.contexts, key=lambda head: -cover.entries[head]):
        context = cover.contexts[head]
        groups.setdefault(_group(context, program, read), {})[head] = context
    ordered = sorted(groups.values(), key=len)  # as only the first contexts can have patches
    linker = _Linker(read, policy)
    regions = [linker.region(group, dispatches=group is ordered[-1]) for group in ordered]
    image = Image(
        program=program_digest(program),
        geometry=policy.geometry,
        revision=array_revision(policy.geometry),
        regions=[region for region in regions if region],
    )
    return image, linker.mappings


def _group(context: Context, program: Program, read: Read) -> Hashable:
    if not all(
        program.is_constant(table.address, table.end) for _, table in table_uses(context.mappings)
    ):
        return context.mapping.body.head
    spans = ((start, end - start) for start, end in _constants(context.mappings))
    return str(all(program.read(*span) == read(*span) for span in spans))


def _constants(mappings: Collection[Mapping]) -> list[Range]:
    """All that they rely on but their tables, which may hold anything."""
    spans = {span for mapping in mappings for span in relied_on(mapping)}
    return merge_ranges(spans - {(table.address, table.end) for _, table in table_uses(mappings)})


class _Linker:
    def __init__(self, read: Read, policy: Policy) -> None:
        self._read, self._policy = read, policy
        self._space = RamSpace(policy.geometry.ram_words)
        self.mappings: list[Mapping] = []

    def region(self, group: Map[Location, Context], *, dispatches: bool) -> ImageRegion | None:
        mappings = [mapping for context in group.values() for mapping in context.mappings]
        stub = shared_stub(mappings)
        least = _WORTH_ENTERING * (TRAP_CYCLES + len(mappings[0].flow.isa.assemble_stub(stub)))
        numbers = {mapping: number for number, mapping in enumerate(mappings, len(self.mappings))}
        chained = {head: numbers[context.mapping] for head, context in group.items()}
        entries = [
            head
            for head, gain in _gains(group).items()
            if chained[head] < PATCHES and (gain > least or self._policy.patch_all)
        ]
        if not entries:
            return None

        geometry = self._policy.geometry
        table_base = partial(self._space.place, entries[0])
        ways = dispatch_ways(group if dispatches else (), geometry)
        contexts = {}
        for head, context in group.items():
            fallback = numbers[context.fallback] if context.fallback else None
            own = Links(chained[head], fallback, dispatches, ways.get(head))
            contexts[own.number] = context_words(context.mapping, chained, table_base, own)
            if context.fallback:
                links = Links(numbers[context.fallback], None, dispatches)
                contexts[links.number] = context_words(context.fallback, chained, table_base, links)
        self.mappings += mappings
        return ImageRegion(
            patches={head: stub._replace(context=chained[head]) for head in entries},
            contexts=contexts,
            constants={at: self._read(at, end - at) or b"" for at, end in _constants(mappings)},
            tables=[TableCopy(*each) for each in self._space.tables(entries[0])],
            hot_path=entries[:1],
            figures=[ContextRecord.of(mapping) for mapping in mappings],
        )


def _gains(group: Map[Location, Context]) -> dict[Location, float]:
    """The cycles that a run from each head saves, until the processor takes over."""
    number = {head: place for place, head in enumerate(group)}
    onward = np.zeros((len(group), len(group)))
    for head, context in group.items():
        for target, share in context.footprint.exits.items():
            if target in group:
                onward[number[head], number[target]] = _SURE * share
    own = [context.replaced - context.clocks for context in group.values()]
    gains = np.linalg.solve(np.eye(len(group)) - onward, own).round(3).tolist()
    return dict(zip(group, gains, strict=True))
