"""The commit unit: makes pipelined iterations atomic, and retires them in order.

Probes are in program order. The first that fails or exits decides the iteration; the ones after it
saw a path that was not taken. An exit commits the registers and stores that come before it.
"""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib.wiring import In, Out

from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.rtl.dna_fabric.load_queue import violations
from systemorph.rtl.dna_fabric.registers import Cause
from systemorph.rtl.dna_fabric.unit import SERIAL_BITS, Configurable, add_memory, broadcast, tap
from systemorph.rtl.dna_fabric.words import (
    FLAGS_REGISTER,
    HEADER,
    PROBE,
    STATUS,
    WRITE_BACK,
    Action,
    Mode,
    Unit,
)

# What became of the oldest iteration, in its commit clock.
VERDICT = {
    "commit": 1,
    "instructions": 12,
    "cycles": 12,
    "leave": 1,
    "cause": 5,
    "chain": 1,  # go on in `context`, unless interrupted
    "context": 8,
    "resume": 32,
}


class CommitUnit(Configurable):
    """Holds the guest's registers. `set_register` writes one from outside, between runs."""

    values: Any
    flags: Any
    enables: Any
    probes: Any
    violations: Any
    interrupt: Signal
    context: Signal
    set_register: Any
    begin: Signal
    registers: Any
    changed: Signal
    written: Signal
    flags_written: Signal
    header: Any
    committed_stores: Signal
    ending: Signal
    last_iteration: Signal
    verdict: Any

    def __init__(self, geometry: Geometry) -> None:
        self._geometry = geometry
        self._iteration_bits = (geometry.iterations - 1).bit_length()
        super().__init__(
            geometry.banks,
            {
                "values": Out(tap(32)).array(FLAGS_REGISTER),
                "flags": Out(tap(STATUS.size)),
                "enables": Out(tap(STATUS.size)).array(16),
                "probes": Out(tap(STATUS.size)).array(geometry.probes),
                "violations": In(violations(geometry)),
                "interrupt": In(1),
                "context": In(8),
                "set_register": In(broadcast({"valid": 1, "number": 4, "value": 32})),
                "begin": In(1),
                "registers": Out(32).array(16),
                "changed": Out(16),  # the registers that are written in this clock
                "written": Out(FLAGS_REGISTER),
                "flags_written": Out(4),
                "header": Out(HEADER),
                "committed_stores": Out(SERIAL_BITS),
                "ending": Out(1),  # no iteration after `last_iteration` can commit
                "last_iteration": Out(SERIAL_BITS),
                "verdict": Out(broadcast(VERDICT)),
            },
        )
        self._retiring = Signal(name="retiring")
        self._oldest = Signal(self._iteration_bits, name="oldest")

    def elaborate(self, platform: object) -> Module:
        m = Module()
        header, used = self.word(m, "header", HEADER, Unit.HEADER, 0)
        due = self.due(m, "commit_due", header.commit, used)
        m.d.comb += [
            self.header.eq(header),
            self._retiring.eq(
                due & self.timing.advance & (self.timing.started >= header.commit.stage)
            ),
            self._oldest.eq(self.timing.newest - header.commit.stage),
        ]
        passed = self._judge(m, header)
        self._write_back(m, passed)
        return m

    def _queue(self, m: Module, name: str, due: Value, time: Any, sample: Value) -> Value:
        """Keep a sample from its own time until its iteration is the oldest."""
        queue = add_memory(m, f"{name}_queue", len(sample), self._geometry.iterations)
        write, read = queue.write_port(), queue.read_port(domain="comb")
        m.d.comb += [
            write.en.eq(due & self.timing.advance),
            write.addr.eq(self.timing.newest - time.stage),
            write.data.eq(sample),
            read.addr.eq(self._oldest),
        ]
        return Value.cast(read.data)

    def _queue_predicate(
        self, m: Module, name: str, port: Any, predicate: Any, time: Any, used: Value
    ) -> tuple[Value, Value]:
        """The predicate of the oldest iteration, and that which is being sampled now."""
        due, sample = self.due(m, f"{name}_due", time, used), Signal(name=name)
        with m.If(due):
            m.d.comb += sample.eq(self.predicate(m, port, predicate, time))
        return used & self._queue(m, name, due, time, sample), sample

    def _judge(self, m: Module, header: Any) -> Signal:
        """Give the verdict. Returns how many probes the iteration got past."""
        verdict, count = self.verdict, self._geometry.probes
        words, outcomes = [], []
        for number, port in enumerate(self.probes):
            name = f"probe{number}"
            word, used = self.word(m, name, PROBE, Unit.PROBE, number)
            words.append(word)
            outcome, fires = self._queue_predicate(m, name, port, word.predicate, word.time, used)
            outcomes.append(outcome)
            stops_now = fires & (word.action != Action.COUNT) & ~self.ending
            with m.If(stops_now & (self.timing.started >= word.time.stage)):
                m.d.sync += self.last_iteration.eq(self.timing.newest - word.time.stage)
                with m.If(self.timing.advance):
                    m.d.sync += self.ending.eq(1)
        with m.If(self.timing.switch):
            m.d.sync += self.ending.eq(0)

        fired, stops, counted = Signal(count), Signal(count), Signal(count)
        passed = Signal(5, init=31)
        decisive: Any = Signal(PROBE)
        with m.If(self._retiring):
            m.d.comb += fired.eq(Cat(outcomes))
        m.d.comb += [verdict.instructions.eq(header.instructions), verdict.cycles.eq(header.cycles)]
        with m.If(fired.any()):
            m.d.comb += [
                stops.eq(fired & Cat(word.action != Action.COUNT for word in words)),
                counted.eq(fired & (stops ^ (stops - 1))),
            ]
            for field in ("instructions", "cycles"):
                changes = [Mux(counted[n], word[field], 0)[:12] for n, word in enumerate(words)]
                m.d.comb += getattr(verdict, field).eq(_total([header[field], *changes]))
            for number, word in reversed(list(enumerate(words))):
                with m.If(stops[number]):
                    m.d.comb += [passed.eq(number), decisive.eq(word)]

        def marked(marks: Signal) -> Value:
            return marks.bit_select(self._oldest, 1)

        stores = Signal(6)
        m.d.comb += [verdict.resume.eq(header.head), verdict.context.eq(self.context)]
        with m.If(self._retiring):
            m.d.comb += verdict.leave.eq(1)
            # Values are wrong after a misordered load, and probes with them. A refused access
            # matters only if a guard does not discard it anyway.
            with m.If(marked(self.violations.misordered)):
                m.d.comb += verdict.cause.eq(Cause.ORDER)
            with m.Elif(marked(self.violations.refused) & (decisive.action != Action.FAIL)):
                m.d.comb += verdict.cause.eq(Cause.ADDRESS)
            with m.Elif(stops.any()):
                m.d.comb += [
                    verdict.commit.eq(decisive.action == Action.EXIT),
                    verdict.cause.eq(passed),
                    verdict.resume.eq(decisive.target),
                    verdict.chain.eq(decisive.chain),
                    verdict.context.eq(decisive.context),
                    stores.eq(decisive.stores),
                ]
            with m.Else():
                m.d.comb += [verdict.commit.eq(1), stores.eq(header.stores)]
                with m.If(marked(self.violations.restart)):
                    m.d.comb += [verdict.cause.eq(Cause.RESTART), verdict.chain.eq(1)]
                with m.Else():
                    m.d.comb += [
                        verdict.cause.eq(Cause.INTERRUPT),
                        verdict.leave.eq(self.interrupt),
                    ]
        with m.If(verdict.commit):
            m.d.sync += self.committed_stores.eq(self.committed_stores + stores)
        return passed

    def _write_back(self, m: Module, passed: Signal) -> None:
        for number, register in enumerate(self.registers):
            name = "flags" if number == FLAGS_REGISTER else f"r{number}"
            word, used = self.word(m, name, WRITE_BACK, Unit.WRITE_BACK, number)
            due = self.due(m, f"{name}_due", word.time, used)
            port = self.flags if number == FLAGS_REGISTER else self.values[number]
            sample = Signal(4 if number == FLAGS_REGISTER else 32, name=f"{name}_sample")
            with m.If(due):
                self.route(m, port, word.value, word.time)
                m.d.comb += sample.eq(
                    Mux(word.value.mode == Mode.CONSTANT, word.constant, port.data)
                )
            value = self._queue(m, name, due, word.time, sample)
            enabled, _ = self._queue_predicate(
                m, f"{name}_enable", self.enables[number], word.predicate, word.predicate_time, used
            )
            with m.If(self.verdict.commit & used):
                with m.If(enabled & (passed >= word.after)):
                    m.d.comb += self.changed[number].eq(1)
                    if number == FLAGS_REGISTER:
                        m.d.sync += register.eq(value & word.flags | register[:4] & ~word.flags)
                        m.d.sync += self.flags_written.eq(self.flags_written | word.flags)
                    else:
                        m.d.sync += [register.eq(value), self.written[number].eq(1)]
            with m.If(self.set_register.valid & (self.set_register.number == number)):
                m.d.comb += self.changed[number].eq(1)
                m.d.sync += register.eq(self.set_register.value[: len(sample)])
        with m.If(self.begin):
            m.d.sync += [self.written.eq(0), self.flags_written.eq(0)]


def _total(terms: list[Value]) -> Value:
    """A balanced sum, modulo 2 ** 12."""
    if len(terms) == 1:
        return terms[0]
    half = len(terms) // 2
    return (_total(terms[:half]) + _total(terms[half:]))[:12]
