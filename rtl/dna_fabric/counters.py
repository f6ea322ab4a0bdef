"""What each context really gained, for the optimiser to read. Counters wrap and never clear."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from systemorph.rtl.dna_fabric.commit import VERDICT
from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.rtl.dna_fabric.registers import CAUSES, CONFLICT, Cause, Total
from systemorph.rtl.dna_fabric.unit import add_memory, broadcast


class Counters(wiring.Component):
    """A visit to a context is added to its totals in the clock after it ends.

    `read_data` answers `address` (a TOTALS or LEAVES register) at once, between visits.
    """

    clocks: Signal
    context: Signal
    verdict: Any
    conflict: Any
    address: Signal
    read_data: Signal

    def __init__(self, geometry: Geometry) -> None:
        self._contexts = geometry.contexts
        super().__init__(
            {
                "clocks": In(8),  # to add to the visit in this clock
                "context": In(8),
                "verdict": In(broadcast(VERDICT)),
                "conflict": In(CONFLICT),
                "address": In(16),
                "read_data": Out(32),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        verdict = self.verdict
        totals = add_memory(m, "totals", data.ArrayLayout(32, 4), self._contexts)
        leaves = add_memory(m, "leaves", 32, self._contexts * CAUSES)

        ended, context, cause = Signal(), Signal(8), Signal(5)
        m.d.sync += [ended.eq(verdict.leave), context.eq(self.context), cause.eq(verdict.cause)]
        old_totals: Any = totals.read_port(domain="comb")
        new_totals: Any = totals.write_port()
        old_leaves, new_leaves = leaves.read_port(domain="comb"), leaves.write_port()
        m.d.comb += [
            old_totals.addr.eq(Mux(ended, context, self.address[2:14])),
            old_leaves.addr.eq(Mux(ended, Cat(cause, context), self.address[:15])),
            self.read_data.eq(
                Mux(self.address[15], old_leaves.data, old_totals.data[self.address[:2]])
            ),
            new_totals.addr.eq(context),
            new_totals.en.eq(ended),
            new_leaves.addr.eq(Cat(cause, context)),
            new_leaves.en.eq(ended),
            new_leaves.data.eq(old_leaves.data + 1),
        ]
        for total, increase in (
            (Total.CLOCKS, self.clocks),
            (Total.COMMITS, verdict.commit),
            (Total.REPLACED, Mux(verdict.commit, verdict.cycles, 0)),
        ):
            in_visit = Signal(32, name=total.name.lower())
            m.d.sync += in_visit.eq(Mux(ended, 0, in_visit) + increase)
            m.d.comb += new_totals.data[total].eq(old_totals.data[total] + in_visit)
        conflicted = (cause == Cause.ORDER) | (cause == Cause.RESTART)
        m.d.comb += new_totals.data[Total.CONFLICT].eq(
            Mux(conflicted, self.conflict.as_value(), old_totals.data[Total.CONFLICT])
        )
        return m
