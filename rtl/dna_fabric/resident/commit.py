"""A resident array's commit unit. Loops retire as in any array; other contexts leave early."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data

from systemorph.rtl.dna_fabric.commit import CommitUnit
from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.rtl.dna_fabric.one_hot import select
from systemorph.rtl.dna_fabric.resident.exits import TARGET, Versions, look_up_target
from systemorph.rtl.dna_fabric.unit import Slot
from systemorph.rtl.dna_fabric.words import RESIDENT_PROBE, RESIDENT_WRITE_BACK, TARGET_PORT, Unit


class ResidentCommitUnit(CommitUnit):
    """A probe `leaves` only once all that the guest does before it has been sampled and checked."""

    _PROBE, _WRITE_BACK = RESIDENT_PROBE, RESIDENT_WRITE_BACK

    def __init__(self, geometry: Geometry) -> None:
        super().__init__(geometry)
        self._early = Signal(name="early")

    def _is_due(self, header: Slot) -> Value:
        return super()._is_due(header) | self._early

    def _has_fired(self, m: Module, name: str, slot: Slot, fires: Value) -> Value:
        sampled = Signal(name=f"{name}_sampled")
        with m.If(self.timing.switch):
            m.d.sync += sampled.eq(0)
        with m.Elif(slot.due & self.timing.advance):
            m.d.sync += sampled.eq(1)
        return sampled & self._queue(m, name, slot, slot.due, fires)

    def _is_refused(self, stops: Signal, decisive: Signal) -> Value:
        spoiled = self.violations.spoiled_exits.word_select(self._oldest, len(stops))
        matters: Value = ~stops.any() | (spoiled & decisive).any()
        return super()._is_refused(stops, decisive) & matters

    def _versions(
        self, m: Module, name: str, write: Slot, due: Value, sample: Value, decisive: Signal
    ) -> Versions:
        value = Cat(sample, write.word.flags) if len(sample) == 4 else sample
        versions = Versions(m, name, len(value), decisive, self.timing.switch)
        versions.keep(due & self.timing.advance & (write.word.until != 0), write.word, value)
        return versions

    def _resume(
        self,
        m: Module,
        retiring: Signal,
        words: list[Any],
        decisive: Signal,
        passed: Signal,
        exits: Value,
    ) -> None:
        timing, verdict = self.timing, self.verdict
        leaves, computed = Signal(7), Signal()
        target: Any = data.View(TARGET, self._targets(m, decisive))
        with m.If(decisive.any()):
            m.d.comb += leaves.eq(select(decisive, [word.leaves for word in words]))
            m.d.comb += computed.eq((decisive & Cat(word.computed for word in words)).any())
        m.d.comb += self._early.eq((leaves != 0) & (timing.phase >= leaves))
        with m.If(computed):
            m.d.comb += verdict.context.eq(target.context)
            with m.If(~target.found):
                m.d.comb += verdict.chain.eq(0)
        with m.If(retiring):
            fixed = select(decisive, [word.target for word in words])
            location = Mux(computed, target.location, fixed)
            m.d.sync += self.resume.eq(Mux(exits, location, self.header.head))

    def _targets(self, m: Module, decisive: Signal) -> Value:
        slot = self.schedule(m, "target", RESIDENT_WRITE_BACK, Unit.WRITE_BACK, TARGET_PORT)
        jump = self.operand(m, slot, "value", self.values[-1])
        loaded, due = self.addressed(Unit.DISPATCH), slot.due & self.timing.advance
        versions = Versions(m, "target", TARGET.size, decisive, self.timing.switch)
        asked, word, target = look_up_target(
            m, self._geometry, loaded, self.loader, due, slot.word, jump
        )
        versions.keep(asked, word, target)
        return versions.value
