"""The performance monitor: what each clock went on. It only watches, so an array may leave it out.

Whether a running clock was useful is known only later. Each commit takes up to an interval of those
that are still unclaimed. The rest of a visit filled and drained the pipeline, or was thrown away.
"""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from systemorph.rtl.dna_fabric.commit import verdict_signals
from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.rtl.dna_fabric.registers import ADDRESS_BITS, SPENT_COUNTERS, Cause, Spent
from systemorph.rtl.dna_fabric.unit import add_memory, broadcast, timing_signals

# How a context is left in this clock. All zeros in any other.
EXIT = data.StructLayout({"cause": 5, "commit": 1, "leave": 1})
# What else the monitor must know of this clock.
STATE = {
    "counted": 1,  # the array is busy with a run
    "idle": 1,  # as the sequencer is, while the last stores leave
    "loading": 1,
    "waits_for_store": 1,  # if it waits for memory at all
    "interval": 7,
}
_CLOCK_BITS = 13  # of an iteration's latency
_GROUP = SPENT_COUNTERS // 2


def trace_signals(geometry: Geometry) -> wiring.Signature:
    """For waveforms or a logic analyser. While `busy`, `spent` is USEFUL in any running clock."""
    fields = {"busy": 1, "spent": 3, "exit": EXIT.size, "context": geometry.context_bits}
    return broadcast(fields | {"phase": 7, "started": 6})


class Monitor(wiring.Component):
    """`read_data` answers the last clock's `address`, which is a context, then a `Spent`.

    It has all of a run's clocks from the second one after the run.
    """

    state: Any
    context: Signal
    timing: Any
    verdict: Any
    trace: Any
    address: Signal
    read_data: Signal

    def __init__(self, geometry: Geometry) -> None:
        self._contexts = geometry.contexts
        super().__init__(
            {
                "state": In(broadcast(STATE)),
                "context": In(geometry.context_bits),
                "timing": In(timing_signals(geometry)),
                "verdict": In(verdict_signals(geometry)),
                "trace": Out(trace_signals(geometry)),
                "address": In(ADDRESS_BITS),
                "read_data": Out(32),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        state, timing, verdict, trace = self.state, self.timing, self.verdict, self.trace
        last_context = Signal.like(self.context)
        m.d.sync += last_context.eq(trace.context)
        m.d.comb += [
            trace.busy.eq(state.counted),
            trace.context.eq(Mux(state.idle, last_context, self.context)),
            trace.phase.eq(timing.phase),
            trace.started.eq(timing.started),
        ]
        with m.If(verdict.leave):
            m.d.comb += trace.exit.eq(Cat(verdict.cause, verdict.commit, 1))
        with m.If(timing.advance | ~state.counted):
            m.d.comb += trace.spent.eq(Spent.USEFUL)
        with m.Elif(state.loading):
            m.d.comb += trace.spent.eq(Spent.CONFIGURATION)
        with m.Elif(~timing.running & ~state.idle):
            m.d.comb += trace.spent.eq(Spent.CONTEXT_SWITCH)
        with m.Elif(state.waits_for_store):
            m.d.comb += trace.spent.eq(Spent.MEMORY_STALL_STORE)
        with m.Else():
            m.d.comb += trace.spent.eq(Spent.MEMORY_STALL_LOAD)

        earlier, unclaimed, claimed = (Signal(_CLOCK_BITS) for _ in range(3))
        m.d.comb += unclaimed.eq(earlier + 1)
        with m.If(verdict.commit):
            m.d.comb += claimed.eq(Mux(unclaimed < state.interval, unclaimed, state.interval))
        with m.If(timing.advance):
            m.d.sync += earlier.eq(Mux(verdict.leave, 0, unclaimed - claimed))

        waits = state.counted & ~timing.advance
        first = self._count(m, "clocks", waits | verdict.commit, trace.spent, claimed | waits)
        second = self._count(m, "losses", verdict.leave, self._loss(m), unclaimed - claimed)
        asked = Signal(range(SPENT_COUNTERS))
        m.d.sync += asked.eq(self.address)
        m.d.comb += self.read_data.eq(Mux(asked >= _GROUP, second, first))
        return m

    def _loss(self, m: Module) -> Signal:
        verdict, loss = self.verdict, Signal(range(SPENT_COUNTERS))
        m.d.comb += loss.eq(Mux(verdict.commit, Spent.FILL_AND_DRAIN, Spent.REPLAY_GUARD))
        for cause in (Cause.ADDRESS, Cause.ORDER, Cause.RESTART):
            with m.If(verdict.cause == cause):
                m.d.comb += loss.eq(Spent[f"REPLAY_{cause.name}"])
        return loss

    def _count(self, m: Module, name: str, when: Value, kind: Value, clocks: Value) -> Value:
        """Half of each context's counters, of which one may grow in a clock. Returns the bus's."""
        kind_bits = (_GROUP - 1).bit_length()
        counters = add_memory(m, name, 32, self._contexts * _GROUP)
        write, old, asked = counters.write_port(), counters.read_port(), counters.read_port()
        increase, again = Signal(_CLOCK_BITS, name=f"{name}_increase"), Signal(name=f"{name}_again")
        latest = Signal(32, name=f"{name}_latest")  # which the RAM would not yet give back
        m.d.sync += write.en.eq(when)
        with m.If(when):
            m.d.sync += [write.addr.eq(old.addr), increase.eq(clocks)]
            m.d.sync += [again.eq(write.en & (write.addr == old.addr)), latest.eq(write.data)]
        m.d.comb += [
            old.en.eq(when),
            old.addr.eq(Cat(kind[:kind_bits], self.trace.context)),
            write.data.eq(Mux(again, latest, old.data) + increase),
            asked.addr.eq(Cat(self.address[:kind_bits], self.address[kind_bits + 1 :])),
        ]
        return Value.cast(asked.data)
