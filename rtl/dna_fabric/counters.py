"""What each context really gained, for the optimiser to read. Counters wrap and never clear."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from systemorph.rtl.dna_fabric.commit import TALLY, verdict_signals
from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.rtl.dna_fabric.registers import ADDRESS_BITS, CAUSES, CONFLICT, Cause, Total
from systemorph.rtl.dna_fabric.unit import add_memory, broadcast


class Counters(wiring.Component):
    """A visit to a context is added to its totals in the two clocks after it ends.

    `read_data` answers the last clock's `address` (a TOTALS or LEAVES register), unless the
    counters were `updating` then.
    """

    active: Signal
    context: Signal
    verdict: Any
    tally: Any
    conflict: Any
    address: Signal
    read_data: Signal
    updating: Signal

    def __init__(self, geometry: Geometry) -> None:
        self._contexts = geometry.contexts
        super().__init__(
            {
                "active": In(1),  # this clock belongs to the visit
                "context": In(geometry.context_bits),
                "verdict": In(verdict_signals(geometry)),
                "tally": In(broadcast(TALLY)),
                "conflict": In(CONFLICT),
                "address": In(ADDRESS_BITS),
                "read_data": Out(32),
                "updating": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        totals = add_memory(m, "totals", data.ArrayLayout(32, 4), self._contexts, "block")
        leaves = add_memory(m, "leaves", 32, self._contexts * CAUSES, "block")

        reading, writing, was_active = Signal(), Signal(), Signal()
        context, cause, asked = Signal(len(self.context)), Signal(5), Signal(ADDRESS_BITS)
        conflict = Signal(CONFLICT.size)
        m.d.sync += [reading.eq(self.verdict.leave), writing.eq(reading)]
        m.d.sync += [was_active.eq(self.active), asked.eq(self.address)]
        with m.If(self.verdict.leave):
            m.d.sync += [context.eq(self.context), cause.eq(self.verdict.cause)]
        with m.If(reading):
            m.d.sync += conflict.eq(self.conflict)

        old_totals, new_totals = totals.read_port(), totals.write_port()
        old_leaves, new_leaves = leaves.read_port(), leaves.write_port()
        m.d.comb += [
            self.updating.eq(reading | writing),
            old_totals.en.eq(~writing),
            old_leaves.en.eq(~writing),
            old_totals.addr.eq(Mux(reading, context, self.address[2:14])),
            old_leaves.addr.eq(Mux(reading, Cat(cause, context), self.address[:15])),
            self.read_data.eq(Mux(asked[15], old_leaves.data, old_totals.data[asked[:2]])),
            new_totals.addr.eq(context),
            new_totals.en.eq(writing),
            new_leaves.addr.eq(Cat(cause, context)),
            new_leaves.en.eq(writing),
            new_leaves.data.eq(old_leaves.data + 1),
        ]
        for total, counts, increase in (
            (Total.CLOCKS, was_active, 1),
            (Total.COMMITS, self.tally.valid, 1),
            (Total.REPLACED, self.tally.valid, self.tally.cycles),
        ):
            in_visit = Signal(32, name=total.name.lower())
            with m.If(counts):
                m.d.sync += in_visit.eq(Mux(writing, 0, in_visit) + increase)
            with m.Elif(writing):
                m.d.sync += in_visit.eq(0)
            m.d.comb += new_totals.data[total].eq(old_totals.data[total] + in_visit)
        conflicted = (cause == Cause.ORDER) | (cause == Cause.RESTART)
        m.d.comb += new_totals.data[Total.CONFLICT].eq(
            Mux(conflicted, conflict, old_totals.data[Total.CONFLICT])
        )
        return m
