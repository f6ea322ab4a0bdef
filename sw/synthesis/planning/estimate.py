"""What a mapping, or a region of them, should gain. The fabric's counters have the last word."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from systemorph.rtl.dna_fabric import latencies
from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.rtl.dna_fabric.memory.store_queue import drain_width
from systemorph.rtl.dna_fabric.words import WORD_BYTES
from systemorph.sw.hotpath.body import AGAIN, Leave
from systemorph.sw.isa.ir import signed
from systemorph.sw.isa.location import Location
from systemorph.sw.synthesis.graph.assumptions import GuestView
from systemorph.sw.synthesis.graph.dataflow import Access, Dataflow
from systemorph.sw.synthesis.image.stub import stub_cycles
from systemorph.sw.synthesis.mapping.mapper import Contexts, Mapping

_SCATTERED_MISSES = 0.6  # of loads with no stride; more shuns loops that may stall on the port
_SURE = 0.999  # nothing is taken to repeat for ever; more makes a loop's entry count for less
_UNHIDDEN = 0.7  # of a last pass's pipeline and transfers together; less favours short visits


@dataclass(frozen=True)
class Neighbours:
    """The other regions: their patched heads, and how often an entry finds its bank taken."""

    patched: frozenset[Location] = frozenset()
    crowding: float = 0


@dataclass(frozen=True)
class Visit:
    """Averages from entering a context to leaving it."""

    passes: float  # through the body
    iterations: float  # of the guest's loop
    replaced: float  # DAP cycles
    clocks: float
    exits: dict[Location, float]  # probabilities, by target


@dataclass(frozen=True)
class Estimate:
    """Averages from one trap to the return to the DAP."""

    replaced: float
    cost: float
    iterations: float  # of the loop at the entry
    open_exits: dict[Location, float]  # how often the DAP takes over, by location
    passes: dict[Location, float]  # through each context's body

    @property
    def gain(self) -> float:
        """Cycles saved for each iteration at the entry, which makes rival regions comparable."""
        return (self.replaced - self.cost) / self.iterations


def transfers(flow: Dataflow, geometry: Geometry) -> float:
    """Uses of the memory port in one iteration."""
    line_bytes = geometry.line_bytes

    lowest: dict[object, int] = {}
    for access in (*flow.loads, *flow.stores):
        offset = signed(access.sum.offset)
        lowest[access.sum.terms] = min(offset, lowest.get(access.sum.terms, offset))

    def line(access: Access) -> tuple[object, int]:
        return access.sum.terms, (
            signed(access.sum.offset) - lowest[access.sum.terms]
        ) // line_bytes

    def lines(accesses: list[Access], scattered: float) -> float:
        streams: dict[object, float] = {}
        for access in accesses:
            stride = flow.stride(access) if flow.carried else None
            share = scattered if stride is None else min(1, abs(signed(stride)) / line_bytes)
            streams[line(access)] = share
        return sum(streams.values())

    # Stores are gathered only while they follow each other into one line.
    targets = list(map(line, flow.stores))
    runs = sum(target != targets[index - 1] for index, target in enumerate(targets))
    return lines(flow.loads, _SCATTERED_MISSES) + max(
        runs, lines(flow.stores, 1), len(flow.stores) / drain_width(geometry)
    )


def estimate_visit(mapping: Mapping, guest: GuestView) -> Visit:
    body = mapping.body
    reach = body.reach()
    length = len(body.steps) // body.copies
    again = min(reach[AGAIN], _SURE)
    passes = 1 / (1 - again)
    exits = {to.target: share * passes for to, share in reach.items() if isinstance(to, Leave)}
    scale = min(1, _SURE / max(sum(exits.values()), _SURE))

    # Only the steps of a pass that goes on to commit are taken off the DAP.
    commits, replaced = body.commits(), 0.0
    for index, step in reversed(list(enumerate(body.steps))):
        replaced += reach[index] * commits[index] * guest.cycles(step.instruction)

    busy = transfers(mapping.flow, mapping.geometry)
    commit = _mean_commit(mapping)
    last_pass = max(commit, (commit + busy * commit / mapping.commit) * _UNHIDDEN)
    last_pass += latencies.switch(mapping.geometry)
    return Visit(
        passes=passes,
        iterations=passes * sum(reach[copy * length] for copy in range(body.copies)),
        replaced=passes * replaced,
        clocks=(passes - 1) * max(mapping.interval, busy) + last_pass,
        exits={target: share * scale for target, share in exits.items()},
    )


def _mean_commit(mapping: Mapping) -> float:
    odds = zip(mapping.flow.probes, mapping.flow.odds, strict=True)
    early = mapping.early_exits
    return mapping.commit - sum(p * (mapping.commit - early[it]) for it, p in odds if it in early)


def estimate_region(
    mappings: Contexts, guest: GuestView, banks: int, neighbours: Neighbours
) -> Estimate:
    """The entry is the first of `mappings`."""
    heads = list(mappings)
    visits = [estimate_visit(mapping, guest) for mapping in mappings.values()]
    for number, head in enumerate(heads):
        if number and head in neighbours.patched:
            # It runs on the array already: its clocks are spent either way, and its stub is saved.
            stub = stub_cycles(head, {head: mappings[head]})
            visits[number] = replace(visits[number], replaced=stub, clocks=0)
    onward = np.array([[visit.exits.get(head, 0.0) for visit in visits] for head in heads])
    counts = np.linalg.solve(np.eye(len(heads)) - onward, np.eye(len(heads))[0]).round(9).tolist()
    weighted = list(zip(counts, visits, strict=True))

    # Each visit to a context that has no bank of its own is taken to displace all the others.
    loads = [_load_clocks(mapping) for mapping in mappings.values()]
    refill = sum(loads) * (banks + 1) / len(heads)
    reloads = sum(sorted(counts, reverse=True)[banks:]) * refill
    first_uses = zip(counts, loads, strict=True)
    reloads += neighbours.crowding * sum(min(1, count) * clocks for count, clocks in first_uses)
    open_exits: dict[Location, float] = defaultdict(float)
    for count, visit in weighted:
        for target, share in visit.exits.items():
            if target not in mappings:
                open_exits[target] += count * share
    return Estimate(
        replaced=sum(count * visit.replaced for count, visit in weighted),
        cost=sum(count * visit.clocks for count, visit in weighted)
        + reloads
        + stub_cycles(heads[0], mappings),
        iterations=counts[0] * visits[0].iterations,
        open_exits=open_exits,
        passes={head: n * visit.passes for head, (n, visit) in zip(heads, weighted, strict=True)},
    )


def _load_clocks(mapping: Mapping) -> int:
    binding = mapping.binding
    extensions = len(binding.captures) + sum(feed.buffered for feed in binding.feeds.values()) // 2
    words = 1 + sum(map(len, mapping.slots.values())) + extensions  # about; with the header
    return words * WORD_BYTES // mapping.geometry.line_bytes + latencies.CONFIGURE
