"""The registers of registers.py behind a Wishbone port."""

from collections.abc import Sequence
from typing import Any

from amaranth import Array, Elaboratable, Module, Signal, Value

from systemorph.rtl.dna_fabric.commit import CommitUnit
from systemorph.rtl.dna_fabric.counters import Counters
from systemorph.rtl.dna_fabric.loader import Loader
from systemorph.rtl.dna_fabric.monitor import Monitor
from systemorph.rtl.dna_fabric.registers import SPENT, STATUS_WORD, Register
from systemorph.rtl.dna_fabric.sequencer import Sequencer


class RegisterPort(Elaboratable):
    """Acknowledges a write, and a read of a guest's register, in the clock of the request.

    So a stub moves a register in each clock. Any other read takes a clock more, and up to two
    more just after a context is left, while its counts are added up.
    """

    def __init__(
        self,
        bus: Any,
        *,
        busy: Signal,
        interrupt: Signal,
        sequencer: Sequencer,
        loader: Loader,
        commit: CommitUnit,
        counters: Counters,
        monitor: Monitor | None,
        windows: Sequence[Any],
        fences: Sequence[Any],
    ) -> None:
        self._bus, self._busy, self._interrupt = bus, busy, interrupt
        self._sequencer, self._loader = sequencer, loader
        self._commit, self._counters, self._monitor = commit, counters, monitor
        self._ranges = {Register.WINDOW: windows, Register.FENCE: fences}

    def elaborate(self, platform: object) -> Module:
        m = Module()
        bus, commit, counters = self._bus, self._commit, self._counters
        requested, is_guests = bus.cyc & bus.stb, bus.adr[4:] == 0
        answering, answer = Signal(), Signal(32)
        waits = requested & ~bus.we & ~is_guests
        m.d.sync += answering.eq(waits & ~answering & ~counters.updating)
        m.d.comb += [bus.ack.eq(requested & (~waits | answering)), counters.address.eq(bus.adr)]
        outcome = self._outcome(m)
        with m.If(waits):
            m.d.sync += answer.eq(0)
            with m.Switch(bus.adr):
                for register, value in outcome.items():
                    with m.Case(register):
                        m.d.sync += answer.eq(value)
        with m.If(is_guests):
            m.d.comb += bus.dat_r.eq(Array(commit.registers)[bus.adr[:4]])
        with m.Elif(bus.adr >= Register.TOTALS):
            m.d.comb += bus.dat_r.eq(counters.read_data)
        if self._monitor:
            with m.Elif(bus.adr >= SPENT):
                m.d.comb += bus.dat_r.eq(self._monitor.read_data)
        with m.Else():
            m.d.comb += bus.dat_r.eq(answer)
        self._write(m, requested & bus.we, is_guests)
        return m

    def _write(self, m: Module, requested: Value, is_guests: Value) -> None:
        bus, sequencer, commit = self._bus, self._sequencer, self._commit
        writes = requested & ~self._busy

        def written(register: int) -> Value:
            return Value.cast(writes & (bus.adr == register))

        stopped = Signal()
        with m.If(sequencer.run):
            m.d.sync += stopped.eq(0)
        with m.Elif(requested & (bus.adr == Register.STOP)):
            m.d.sync += stopped.eq(1)
        with m.If(written(Register.PRIVATE)):
            m.d.sync += self._loader.base.eq(bus.dat_w)
        for first, ranges in self._ranges.items():
            bounds = [bound for span in ranges for bound in (span.start, span.end)]
            for offset, bound in enumerate(bounds):
                with m.If(written(first + offset)):
                    m.d.sync += bound.eq(bus.dat_w[2:])
        m.d.comb += [
            sequencer.run.eq(written(Register.RUN)),
            sequencer.fill.eq(written(Register.FILL)),
            sequencer.forget.eq(written(Register.FORGET)),
            sequencer.argument.eq(bus.dat_w),
            sequencer.interrupt.eq(self._interrupt | stopped),
            commit.interrupt.eq(sequencer.interrupt),
            commit.begin.eq(sequencer.run),
            commit.set_register.valid.eq(writes & is_guests),
            commit.set_register.number.eq(bus.adr),
            commit.set_register.value.eq(bus.dat_w),
        ]

    def _outcome(self, m: Module) -> dict[Register, Value]:
        commit, sequencer = self._commit, self._sequencer
        status: Any = Signal(STATUS_WORD)
        replay = Signal()
        with m.If(commit.verdict.leave):
            m.d.sync += replay.eq(~commit.verdict.commit)
        m.d.comb += [
            status.busy.eq(self._busy),
            status.replay.eq(replay),
            status.flags_written.eq(commit.flags_written),
            status.written.eq(commit.written),
        ]
        outcome = {Register.STATUS: status.as_value(), Register.RESUME: commit.resume}
        for register, counts, increase in (
            (Register.INSTRUCTIONS, commit.tally.valid, commit.tally.instructions),
            (Register.REPLACED, commit.tally.valid, commit.tally.cycles),
            (Register.LOADING, self._loader.words.busy, 1),
            (Register.CLOCKS, self._busy, 1),
        ):
            outcome[register] = total = Signal(32, name=register.name.lower())
            with m.If(sequencer.run | sequencer.fill):
                m.d.sync += total.eq(0)
            with m.Elif(counts):
                m.d.sync += total.eq(total + increase)
        return outcome
