"""Which memory to hold inside the array: look-up tables, and the stack's spill slots."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.rtl.dna_fabric.words import FRAME_REGISTER
from systemorph.sw.isa.ir import MASK, signed
from systemorph.sw.synthesis.graph.assumptions import Assumptions, GuestView
from systemorph.sw.synthesis.graph.dataflow import Access, Dataflow, Site
from systemorph.sw.synthesis.graph.nodes import Node, Op, Table
from systemorph.sw.synthesis.graph.preview import foreseen_waits, preview

_ARRAY_GAP = 32  # unused stack bytes that suggest a local array rather than more spill slots
_MOST_SHARING = 8  # look-ups on one RAM; more spares the load lanes, until the RAM is the limit
_MOST_ENTRIES = 1024  # of a table; each takes a clock to fill, and RAM from other regions


@dataclass(frozen=True)
class MemoryPlan:
    reuse_loads: bool = False  # even across stores through other pointers
    frame: tuple[int, int] | None = None  # stack offsets that only stores to the stack may write
    tables: frozenset[tuple[Site, int]] = frozenset()  # loads, with their copy of the loop
    pinned: Mapping[int, int] = field(default_factory=dict)  # registers that point at tables
    # Loads and stores whose addresses are compared, so that the load need not wait (Nicolau, 1989).
    compared: frozenset[tuple[Site, Site]] = frozenset()

    def table_for(self, load: Access) -> tuple[Table, Node] | None:
        return _as_table(load, self.pinned) if (load.site, load.copy) in self.tables else None


def plan_memory(
    flow: Dataflow,
    first: MemoryPlan,
    guest: GuestView,
    assumptions: Assumptions,
    geometry: Geometry,
) -> MemoryPlan:
    """Improve on `first`, with which `flow` was lifted."""
    steady = {r: value for r, value in assumptions.registers.items() if not flow.changes(r)}
    steady.pop(FRAME_REGISTER, None)
    written = [_start(store, assumptions.registers) for store in flow.stores]
    tables: set[tuple[Site, int]] = set()
    pinned: dict[int, int] = {}
    for load in flow.loads if flow.carried and assumptions.tables else ():
        found = _as_table(load, steady)
        if found is None or len(tables) == geometry.rams * min(geometry.slots, _MOST_SHARING):
            continue
        table, _ = found
        if (
            table.entries <= min(_MOST_ENTRIES, geometry.ram_words)
            and guest.read(table.address, table.end - table.address) is not None
            and not any(table.address <= start < table.end for start in written)
        ):
            tables.add((load.site, load.copy))
            pinned |= {n.number: steady[n.number] for n, _ in load.sum.terms if _in(n, steady)}
    passing = {(load.site, store.site) for load in flow.loads for store in load.passed}
    waits = assumptions.waits | foreseen_waits(flow, assumptions.registers) if passing else ()
    reuse_loads = first.reuse_loads and not any(wait[:2] in passing for wait in waits)
    # Code that runs once gains little by a frame, and often stores to a local through a pointer.
    frame = _frame(flow, assumptions.registers) if flow.carried or not geometry.resident else None
    return MemoryPlan(reuse_loads, frame, frozenset(tables), pinned, first.compared)


def _in(node: Node, registers: Mapping[int, int]) -> bool:
    return node.op is Op.REGISTER and node.number in registers


def _start(access: Access, registers: Mapping[int, int]) -> int:
    """The address if the terms that are not known registers were zero."""
    known = [(n, factor) for n, factor in access.sum.terms if _in(n, registers)]
    return access.sum.offset + sum(registers[n.number] * factor for n, factor in known) & MASK


def _as_table(load: Access, registers: Mapping[int, int]) -> tuple[Table, Node] | None:
    """A load at a known address plus one index of a few bits."""
    unknown = [term for term in load.sum.terms if not _in(term[0], registers)]
    if len(unknown) != 1:
        return None
    ((index, stride),) = unknown
    address = _start(load, registers)
    spacing = index.possible & -index.possible  # an index that is already scaled
    small = 0 < index.possible < 1 << 16 and stride < 1 << 8
    if not small or (address | stride * spacing) % load.size:
        return None
    entries = 1 << (index.possible // spacing).bit_length()
    return Table(address, stride * spacing, entries, load.size, load.signed), index


def _frame(flow: Dataflow, registers: Mapping[int, int]) -> tuple[int, int] | None:
    """The busiest run of stack slots, if any store could otherwise be taken to hit them."""
    if flow.changes(FRAME_REGISTER) or all(store.in_frame for store in flow.stores):
        return None
    runs: list[list[int]] = []
    for offset in sorted(signed(load.sum.offset) for load in flow.loads if load.in_frame):
        if not runs or offset - runs[-1][-1] > _ARRAY_GAP:
            runs.append([])
        runs[-1].append(offset)
    frames = [(run[0] & ~3, (run[-1] & ~3) + 4) for run in sorted(runs, key=len, reverse=True)]
    written = [
        signed(addresses[store] - registers.get(FRAME_REGISTER, 0) & MASK)
        for addresses in preview(flow, registers)
        for store in flow.stores
        if store in addresses and not store.in_frame
    ]
    clear = (f for f in frames if not any(f[0] - _ARRAY_GAP <= at < f[1] for at in written))
    return next(clear, None)
