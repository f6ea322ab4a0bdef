"""The commit unit: makes pipelined iterations atomic, and retires them in order.

Probes are in program order. The first that fails or exits decides the iteration; the ones after it
saw a path that was not taken. An exit commits the registers and stores that come before it.
"""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data
from amaranth.lib.wiring import In, Out, Signature

from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.rtl.dna_fabric.memory.load_queue import violations
from systemorph.rtl.dna_fabric.one_hot import before, encode, lowest, of_lowest, select
from systemorph.rtl.dna_fabric.registers import Cause
from systemorph.rtl.dna_fabric.topology import write_ports
from systemorph.rtl.dna_fabric.unit import (
    ITERATION_BITS,
    Configurable,
    Slot,
    add_memory,
    broadcast,
    tap,
)
from systemorph.rtl.dna_fabric.words import (
    FLAGS_REGISTER,
    HEADER,
    PROBE,
    SERIAL_BITS,
    STATUS,
    WRITE_BACK,
    WRITE_ENABLE,
    Action,
    Unit,
)

# What became of the oldest iteration, in its commit clock. The rest matters only with `leave`.
VERDICT = {
    "commit": 1,
    "leave": 1,
    "cause": 5,
    "chain": 1,  # go on in `context`, unless interrupted
    "context": 8,
}
# What a committed iteration stood for in the guest, a clock after its verdict.
TALLY = {"valid": 1, "instructions": 12, "cycles": 12}

_ALL_PASSED = 31
# A probe's target is needed only after a run, so one RAM holds them all.
_WATCH = data.StructLayout({name: field.shape for name, field in PROBE if name != "target"})


def verdict_signals(geometry: Geometry) -> Signature:
    return broadcast(VERDICT | {"context": geometry.context_bits})


class CommitUnit(Configurable):
    """Holds the guest's registers. `set_register` writes one from outside, between runs.

    `resume` is where the guest goes on, from the clock after a context is left.
    """

    _PROBE, _WRITE_BACK = _WATCH, WRITE_BACK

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
    tally: Any
    resume: Signal

    def __init__(self, geometry: Geometry) -> None:
        ports = len(write_ports(geometry))
        super().__init__(
            geometry,
            {
                "values": Out(tap(32)).array(ports - 1 + geometry.resident),  # and the target's
                "flags": Out(tap(STATUS.size)),
                "enables": Out(tap(STATUS.size)).array(ports),
                "probes": Out(tap(STATUS.size)).array(geometry.probes),
                "violations": In(violations(geometry)),
                "interrupt": In(1),
                "context": In(geometry.context_bits),
                "set_register": In(broadcast({"valid": 1, "number": 4, "value": 32})),
                "begin": In(1),
                "registers": Out(32).array(16),
                "changed": Out(16),  # the registers that are written in this clock
                "written": Out(FLAGS_REGISTER),
                "flags_written": Out(4),
                "header": Out(HEADER),
                "committed_stores": Out(SERIAL_BITS),
                "ending": Out(1),  # no iteration after `last_iteration` can commit
                "last_iteration": Out(ITERATION_BITS),
                "verdict": Out(verdict_signals(geometry)),
                "tally": Out(broadcast(TALLY)),
                "resume": Out(32),
            },
        )
        self._oldest = Signal(range(geometry.iterations), name="oldest")

    def elaborate(self, platform: object) -> Module:
        m = Module()
        timing = self.timing
        slot = self.schedule(m, "header", HEADER, Unit.HEADER, 0)
        retiring = Signal()
        m.d.comb += [self.header.eq(slot.word), retiring.eq(self._is_due(slot) & timing.advance)]
        with m.If(retiring):
            m.d.sync += self._oldest.eq(self._oldest + 1)
        with m.If(timing.switch):
            m.d.sync += self._oldest.eq(0)

        words, fired = self._watch(m)
        stops, decisive = Signal(len(words)), Signal(len(words))
        passed = Signal(5, init=_ALL_PASSED)
        m.d.comb += stops.eq(fired & Cat(word.action != Action.COUNT for word in words))
        with m.If(stops.any()):
            m.d.comb += passed.eq(encode(decisive))
        m.d.comb += decisive.eq(lowest(stops))
        self._judge(m, retiring, words, stops, decisive, passed)
        self._count(m, words, fired & ~before(stops))
        self._write_back(m, stops, decisive)
        return m

    def _is_due(self, header: Slot) -> Value:
        return header.due & header.begun

    def _has_fired(self, m: Module, name: str, slot: Slot, fires: Value) -> Value:
        return slot.used & self._queue(m, name, slot, slot.due, fires)

    def _is_refused(self, stops: Signal, decisive: Signal) -> Value:
        return Value.cast(self.violations.refused.bit_select(self._oldest, 1))

    def _queue(self, m: Module, name: str, slot: Slot, due: Value, sample: Value) -> Value:
        """Keep a sample from its own time until its iteration is the oldest."""
        iterations = self._geometry.iterations
        queue = add_memory(m, f"{name}_queue", len(sample), iterations, "distributed")
        write, read = queue.write_port(), queue.read_port(domain="comb")
        m.d.comb += [
            write.en.eq(due & self.timing.advance),
            write.addr.eq(self.timing.newest - slot.word.time.stage),
            write.data.eq(sample),
            read.addr.eq(self._oldest),
        ]
        return Value.cast(read.data)

    def _watch(self, m: Module) -> tuple[list[Any], Signal]:
        """The probes' words, and which of them fired in the oldest iteration."""
        timing, words, fired = self.timing, [], []
        stopping = Signal(len(self.probes))
        for number, port in enumerate(self.probes):
            slot = self.schedule(m, f"probe{number}", self._PROBE, Unit.PROBE, number)
            word, fires = slot.word, self.predicate(m, slot, port)
            words.append(word)
            fired.append(self._has_fired(m, f"probe{number}", slot, fires))
            with m.If(slot.due & slot.begun):
                m.d.comb += stopping[number].eq((word.action != Action.COUNT) & fires)

        stopped, newest = Signal(len(words)), Signal(ITERATION_BITS)
        first = Signal.like(stopped, name="first_stopped")
        m.d.comb += first.eq(lowest(stopped))
        with m.If(stopped.any()):
            with m.If(~self.ending):
                stage = select(first, [word.time.stage for word in words])
                m.d.sync += [self.ending.eq(1), self.last_iteration.eq(newest - stage)]
        with m.Elif(timing.advance):
            m.d.sync += [stopped.eq(stopping), newest.eq(timing.newest)]
        with m.If(timing.switch):
            m.d.sync += [stopped.eq(0), self.ending.eq(0)]
        all_fired = Signal(len(fired), name="fired")
        m.d.comb += all_fired.eq(Cat(fired))
        return words, all_fired

    def _judge(
        self,
        m: Module,
        retiring: Signal,
        words: list[Any],
        stops: Signal,
        decisive: Signal,
        passed: Signal,
    ) -> None:
        verdict, header, stopped = self.verdict, self.header, stops.any()
        misordered, restart = (
            getattr(self.violations, kind).bit_select(self._oldest, 1)
            for kind in ("misordered", "restart")
        )
        refused = self._is_refused(stops, decisive)

        def of_decisive(field: str) -> Value:
            return select(decisive, [word[field] for word in words])

        fails, cause = Signal(), Signal(5)
        chains = of_lowest(stops, Cat(word.chain for word in words))
        spoiled = misordered | refused
        m.d.comb += [
            fails.eq(of_lowest(stops, Cat(word.action != Action.EXIT for word in words))),
            verdict.context.eq(Mux(stopped, of_decisive("context"), self.context)),
            verdict.chain.eq(~spoiled & Mux(stopped, chains, restart)),
        ]
        # Values are wrong after a misordered load, and probes with them. A refused access
        # matters only if a guard does not discard it anyway.
        with m.If(misordered):
            m.d.comb += cause.eq(Cause.ORDER)
        with m.Elif(refused):
            m.d.comb += cause.eq(Mux(fails, passed, Cause.ADDRESS))
        with m.Elif(stopped):
            m.d.comb += cause.eq(passed)
        with m.Else():
            m.d.comb += cause.eq(Mux(restart, Cause.RESTART, Cause.INTERRUPT))
        with m.If(retiring):
            m.d.comb += verdict.commit.eq(~spoiled & ~fails)
            m.d.comb += verdict.leave.eq(spoiled | restart | self.interrupt | stopped)
            m.d.comb += verdict.cause.eq(cause)
        with m.If(verdict.commit):
            stores = Mux(stopped, of_decisive("stores"), header.stores)
            m.d.sync += self.committed_stores.eq(self.committed_stores + stores)

        self._resume(m, retiring, words, decisive, passed, stopped & ~spoiled & ~fails)

    def _resume(
        self,
        m: Module,
        retiring: Signal,
        words: list[Any],
        decisive: Signal,
        passed: Signal,
        exits: Value,
    ) -> None:
        probe_bits = (len(words) - 1).bit_length()
        targets = add_memory(m, "targets", 32, self._geometry.banks << probe_bits, "block")
        write, read, exited = targets.write_port(), targets.read_port(), Signal()
        loaded: Any = data.View(PROBE, self.loader.payload[: PROBE.size])
        m.d.comb += [
            write.en.eq(self.addressed(Unit.PROBE)),
            write.addr.eq(Cat(self.loader.index[:probe_bits], self.loader.bank)),
            write.data.eq(loaded.target),
            read.en.eq(retiring),
            read.addr.eq(Cat(passed[:probe_bits], self.timing.bank)),
            self.resume.eq(Mux(exited, read.data, self.header.head)),
        ]
        with m.If(retiring):
            m.d.sync += exited.eq(exits)

    def _count(self, m: Module, words: list[Any], reached: Value) -> None:
        """A context's words outlast its last commit by a clock, which the adders get."""
        counted = Signal(len(words))
        m.d.sync += self.tally.valid.eq(self.verdict.commit)
        with m.If(self.verdict.commit):
            m.d.sync += counted.eq(reached)
        # Synthesis lets every path of a module be as long as its longest, so these have their own.
        m.submodules.adders = adders = Module()
        for field in ("instructions", "cycles"):
            changes = [Mux(counted[n], word[field], 0)[:12] for n, word in enumerate(words)]
            adders.d.comb += getattr(self.tally, field).eq(_total([*changes, self.header[field]]))

    def _write_back(self, m: Module, stops: Signal, decisive: Signal) -> None:
        ports = zip(
            write_ports(self._geometry).items(),
            (*self.values[: len(self.enables) - 1], self.flags),
            self.enables,
            strict=True,
        )
        for (port, numbers), value_tap, enable_tap in ports:
            slots = 1 << (len(numbers) - 1).bit_length()
            write = self.schedule(m, f"write{port}", self._WRITE_BACK, Unit.WRITE_BACK, port, slots)
            gate = self.schedule(m, f"enable{port}", WRITE_ENABLE, Unit.WRITE_ENABLE, port, slots)
            sample = self.operand(m, write, "value", value_tap, write.word.constant)
            enables = self.predicate(m, gate, enable_tap)
            earlier_probes = ~(Const(-1, len(stops)) << write.word.after)
            for number in numbers:
                name = "flags" if number == FLAGS_REGISTER else f"r{number}"
                due, gate_due = (
                    slot.due & (slot.word.register == number) for slot in (write, gate)
                )
                width = 4 if number == FLAGS_REGISTER else 32
                versioned = self._versions(m, name, write, due, sample[:width], decisive)
                if versioned:
                    due = due & (write.word.until == 0)
                value = self._queue(m, name, write, due, sample[:width])
                enabled = self._queue(m, f"{name}_enable", gate, gate_due, enables)
                # The word has moved on by the commit. Its first sample comes before any commit.
                word: Any = Signal(WRITE_BACK, name=f"{name}_word", reset_less=True)
                used = Signal(name=f"{name}_used")
                earlier = Signal.like(stops, name=f"{name}_after", reset_less=True)
                with m.If(due):
                    m.d.sync += [used.eq(1), word.eq(write.word), earlier.eq(earlier_probes)]
                with m.If(self.timing.switch):
                    m.d.sync += used.eq(0)
                takes = used & (enabled | ~word.conditional) & ~(stops & earlier).any()
                flags = word.flags
                if versioned:
                    takes |= versioned.covers
                    both = Mux(used, Cat(value, flags), versioned.value)
                    value, flags = both[:width], both[width:]
                self._update(m, number, self.verdict.commit & takes, value, flags)
        with m.If(self.begin):
            m.d.sync += [self.written.eq(0), self.flags_written.eq(0)]

    def _versions(
        self, m: Module, name: str, write: Slot, due: Value, sample: Value, decisive: Signal
    ) -> Any:
        """Here a register has one value for all exits."""
        return None

    def _update(self, m: Module, number: int, commit: Value, value: Value, flags: Value) -> None:
        register = self.registers[number]
        is_set = self.set_register.valid & (self.set_register.number == number)
        if number == FLAGS_REGISTER:
            value = value & flags | register[:4] & ~flags
        with m.If(commit):
            m.d.comb += self.changed[number].eq(1)
            m.d.sync += register.eq(value)
            if number == FLAGS_REGISTER:
                m.d.sync += self.flags_written.eq(self.flags_written | flags)
            else:
                m.d.sync += self.written[number].eq(1)
        with m.If(is_set):
            m.d.comb += self.changed[number].eq(1)
            m.d.sync += register.eq(self.set_register.value[: len(value)])


def _total(terms: list[Value]) -> Value:
    """A balanced sum, modulo 2 ** 12."""
    if len(terms) == 1:
        return terms[0]
    half = len(terms) // 2
    return (_total(terms[:half]) + _total(terms[half:]))[:12]
