"""Where accesses would go, by address arithmetic alone from the registers seen at the head.

It is a hint for the mapper. The hardware still checks everything.
"""

from collections import defaultdict
from collections.abc import Mapping

from systemorph.sw.isa.ir import MASK
from systemorph.sw.synthesis.graph.assumptions import Wait
from systemorph.sw.synthesis.graph.dataflow import Access, Dataflow
from systemorph.sw.synthesis.graph.nodes import ARITHMETIC, Node, Op, evaluate
from systemorph.sw.synthesis.graph.renaming import renamed

_ITERATIONS = 8  # more foresees conflicts at greater distances, and takes longer


def _values(flow: Dataflow, registers: Mapping[int, int]) -> dict[Node, int]:
    values: dict[Node, int] = {}
    for node in sorted(flow.users, key=lambda node: node.serial):
        if node.op is Op.CONSTANT:
            values[node] = node.number
        elif node.op is Op.REGISTER and node.number in registers:
            values[node] = registers[node.number]
        elif node.op in ARITHMETIC and all(argument in values for argument in node.arguments):
            values[node] = evaluate(node.op, *(values[argument] for argument in node.arguments))
    return values


def registers_after(flow: Dataflow, registers: Mapping[int, int]) -> dict[int, int]:
    """Those that can be foreseen for the code that follows, by the guest's numbers."""
    values = {} if flow.carried else _values(flow, renamed(registers, flow.renaming))
    wholes = {write.register: write.whole for write in flow.writes}
    written = {r: wholes[held_in] for r, held_in in flow.renaming.items() if held_in in wholes}
    changed = set(wholes).union(*flow.spills.stored)
    kept = {r: value for r, value in registers.items() if flow.renaming.get(r) not in changed}
    return kept | {r: values[node] for r, node in written.items() if node in values}


def preview(flow: Dataflow, registers: Mapping[int, int]) -> list[dict[Access, int]]:
    """For each of the next few iterations, the addresses that depend on no data."""
    iterations = []
    for _ in range(_ITERATIONS if flow.carried and registers else 1):
        values = _values(flow, registers)
        iterations.append(
            {
                access: access.sum.offset + sum(values[n] * k for n, k in access.sum.terms) & MASK
                for access in (*flow.loads, *flow.stores)
                if all(term in values for term, _ in access.sum.terms)
            }
        )
        following = flow.carried or {}
        steady = {r: value for r, value in registers.items() if not flow.changes(r)}
        registers = steady | {r: values[node] for r, node in following.items() if node in values}
    return iterations


def foreseen_waits(flow: Dataflow, registers: Mapping[int, int]) -> frozenset[Wait]:
    """The loads that are about to read what a store through another pointer wrote."""
    waits = set()
    writers: dict[int, list[tuple[int, Access]]] = defaultdict(list)
    for iteration, addresses in enumerate(preview(flow, registers)):
        for store in filter(addresses.__contains__, flow.stores):
            for byte in range(addresses[store], addresses[store] + store.size):
                writers[byte].append((iteration, store))
        for load in filter(addresses.__contains__, flow.loads):
            for byte in range(addresses[load], addresses[load] + load.size):
                for then, store in writers.get(byte, ()):
                    if then < iteration or store.position < load.position:
                        trips = flow.trips(store, load, iteration - then)
                        waits.add(Wait(load.site, store.site, trips))
    return frozenset(waits)
