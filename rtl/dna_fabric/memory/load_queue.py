"""The load queue: finds the iterations that memory accesses have spoiled."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.rtl.dna_fabric.one_hot import lowest, select
from systemorph.rtl.dna_fabric.registers import CONFLICT
from systemorph.rtl.dna_fabric.unit import ITERATION_BITS, SLOT_BITS, broadcast
from systemorph.rtl.dna_fabric.words import SERIAL_BITS

# `mask` is empty if it touched nothing. `number` counts the stores before it.
ACCESS = data.StructLayout(
    {
        "valid": 1,
        "address": 30,
        "mask": 4,
        "number": SERIAL_BITS,
        "iteration": ITERATION_BITS,
        "slot": SLOT_BITS,
    }
)
REFUSAL = {"valid": 1, "iteration": ITERATION_BITS}


def refusal_signals(geometry: Geometry) -> wiring.Signature:
    return broadcast(REFUSAL | ({"after": 5} if geometry.resident else {}))


def violations(geometry: Geometry) -> wiring.Signature:
    """One bit an iteration in flight. `spoiled_exits` has one for each probe of each."""
    marks = dict.fromkeys(("refused", "misordered", "restart"), geometry.iterations)
    exits = {"spoiled_exits": geometry.iterations * geometry.probes} if geometry.resident else {}
    return broadcast(marks | exits)


class LoadQueue(wiring.Component):
    """Remembers each lane's latest loads that ran ahead, and checks every store against them.

    A store that overlaps a younger load marks its own iteration: `misordered` if the load belongs
    to it, else `restart`. Marks stay until `clear`.
    """

    loads: Any
    stores: Any
    refusals: Any
    advance: Signal
    clear: Signal
    violations: Any
    conflict: Any

    def __init__(self, geometry: Geometry) -> None:
        self._geometry = geometry
        lanes = geometry.load_lanes + geometry.store_lanes
        super().__init__(
            {
                "loads": In(ACCESS).array(geometry.load_lanes),
                "stores": In(ACCESS).array(geometry.store_lanes),
                "refusals": In(refusal_signals(geometry)).array(lanes),
                "advance": In(1),
                "clear": In(1),
                "violations": Out(violations(geometry)),
                "conflict": Out(CONFLICT),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        iteration_bits = (self._geometry.iterations - 1).bit_length()
        conflict: Any = Signal(CONFLICT, name="last_conflict")  # `distance` is the load's iteration
        store_iteration = Signal(ITERATION_BITS)
        m.d.comb += self.conflict.eq(conflict)
        m.d.comb += self.conflict.distance.eq(conflict.distance - store_iteration)

        def mark(marks: Signal, access: Any) -> None:
            m.d.sync += marks.bit_select(access.iteration[:iteration_bits], 1).eq(1)

        histories = [self._remember(m, lane) for lane in range(len(self.loads))]
        filled = Cat(each for each, _ in histories)
        loads = [(lane, load) for lane, (_, each) in enumerate(histories) for load in each]
        records = [Cat(Const(lane, 2), load.slot, load.iteration) for lane, load in loads]
        for store_lane, store in enumerate(self.stores):
            same_word = Signal(len(loads), name=f"same_word{store_lane}")
            with m.If(store.valid & filled.any()):
                m.d.comb += same_word.eq(Cat(load.address == store.address for _, load in loads))
            overtook = Cat(
                (load.mask & store.mask).any() & (store.number - load.number)[SERIAL_BITS - 1]
                for _, load in loads
            )
            hits, first = Signal.like(same_word, name="hits"), Signal.like(same_word, name="first")
            m.d.comb += [hits.eq(same_word & filled & overtook), first.eq(lowest(hits))]
            own = Cat(load.iteration == store.iteration for _, load in loads)
            with m.If(same_word.any() & hits.any()):
                fields = Cat(conflict.load_lane, conflict.load_slot, conflict.distance)
                m.d.sync += fields.eq(select(first, records))
                m.d.sync += [conflict.store_lane.eq(store_lane), conflict.store_slot.eq(store.slot)]
                m.d.sync += store_iteration.eq(store.iteration)
                with m.If((hits & own).any()):
                    mark(self.violations.misordered, store)
                with m.If((hits & ~own).any()):
                    mark(self.violations.restart, store)

        for refusal in self.refusals:
            with m.If(refusal.valid):
                mark(self.violations.refused, refusal)
        if self._geometry.resident:
            self._spoil_exits(m, iteration_bits)
        with m.If(self.clear):
            for name in self.violations.signature.members:
                m.d.sync += getattr(self.violations, name).eq(0)
        return m

    def _spoil_exits(self, m: Module, iteration_bits: int) -> None:
        """A refused access spoils only the exits that come after it."""
        probes = self._geometry.probes
        with m.If(Cat(refusal.valid for refusal in self.refusals).any()):
            later = [Signal(probes, name=f"later{lane}") for lane in range(len(self.refusals))]
            for exits, refusal in zip(later, self.refusals, strict=True):
                m.d.comb += exits.eq(Mux(refusal.valid, Const(-1, probes) << refusal.after, 0))
            for iteration in range(self._geometry.iterations):
                marks = self.violations.spoiled_exits.word_select(iteration, probes)
                own = Cat(each.iteration[:iteration_bits] == iteration for each in self.refusals)
                m.d.sync += marks.eq(marks | select(own, later))

    def _remember(self, m: Module, lane: int) -> tuple[Signal, list[Any]]:
        """A lane's history, newest first, and which entries are filled."""
        load, depth = self.loads[lane], self._geometry.load_history
        filled = Signal(depth, name=f"filled{lane}")
        history = [Signal(ACCESS, name=f"load{lane}_{n}", reset_less=True) for n in range(depth)]
        with m.If(load.valid & self.advance):
            m.d.sync += filled.eq(Cat(1, filled))
            m.d.sync += [
                older.eq(newer) for older, newer in zip(history, [load, *history[:-1]], strict=True)
            ]
        with m.If(self.clear):
            m.d.sync += filled.eq(0)
        return filled, history
