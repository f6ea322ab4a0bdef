"""What every configurable unit shares: its timing, its schedule of slots, and its inputs."""

from dataclasses import dataclass, replace
from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, memory, wiring
from amaranth.lib.wiring import In, Out

from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.rtl.dna_fabric.resident.pools import pool_depth, stored_bits
from systemorph.rtl.dna_fabric.words import (
    EXTENSION_BITS,
    PAYLOAD_BITS,
    REGISTER_FILE,
    RESIDENT_STORE,
    STATUS,
    Condition,
    Mode,
    Unit,
)

ITERATION_BITS = 6  # tells apart any two iterations in flight, and which is older
SLOT_BITS = 6

# The sequencer's broadcast.
TIMING = {
    "select": 1,  # read the first words of `bank`; in a shared array, before `switch`
    "switch": 1,  # the next clock is the first of `bank`
    "bank": 4,
    "running": 1,
    "advance": 1,  # low while the memory unit stalls the array
    "phase": 7,
    "next_phase": 7,  # after an advance or a switch
    "newest": ITERATION_BITS,  # the iteration in stage 0
    "started": 6,  # the same, saturating
}
LOADER = {
    "busy": 1,
    "clear": 1,  # `bank` is about to be filled
    "write": 1,
    "bank": 4,
    "unit": Unit,
    "index": 8,
    "slot": SLOT_BITS,
    "last": 1,
    "payload": PAYLOAD_BITS + EXTENSION_BITS,
}


def timing_signals(geometry: Geometry) -> wiring.Signature:
    """In a resident array, `bank` is the context."""
    return broadcast(TIMING | ({"bank": geometry.context_bits} if geometry.resident else {}))


def loader_signals(geometry: Geometry) -> wiring.Signature:
    """`forget` empties a resident array's pools."""
    resident = {"bank": geometry.context_bits, "payload": RESIDENT_STORE.size, "forget": 1}
    return broadcast(LOADER | (resident if geometry.resident else {}))


def broadcast(fields: dict[str, Any]) -> wiring.Signature:
    return wiring.Signature({name: Out(shape) for name, shape in fields.items()})


def add_memory(m: Module, name: str, shape: Any, depth: int, style: str | None = None) -> Any:
    """`style` is `block` or `distributed`, where an FPGA's tools would choose badly.

    Nothing may use what a block RAM reads from a word as it is written.
    """
    attrs: dict[str, Any] = {"ram_style": style} if style else {}
    if style == "block":
        attrs["no_rw_check"] = 1  # or Yosys adds a multiplexer to each bit
    m.submodules[name] = memory.Memory(shape=shape, depth=max(depth, 2), init=[], attrs=attrs)
    return m.submodules[name]


def tap(width: int) -> wiring.Signature:
    """An input, as its unit sees it. It names an output and a guest register, and gets both.

    A tap that is as wide as a status takes the guest's flags.
    """
    return wiring.Signature(
        {"source": Out(8), "wire": In(width), "register": Out(4), "guest": In(width)}
    )


@dataclass(frozen=True)
class Upcoming:
    """The word that a shared unit has read, and will run after its present one."""

    word: Any
    number: Value
    taken: Value  # it is the present word from the next clock

    def by_then(self, now: Value, in_next_interval: Value) -> Value:
        """Slots are in order of phase, so the first one begins an interval."""
        return Mux(self.number == 0, in_next_interval, now)


@dataclass(frozen=True)
class Slot:
    """The word that a unit runs next."""

    word: Any
    number: Value
    used: Signal  # the running bank has words for the unit
    due: Signal  # this is the word's phase
    acts: Signal  # and it has an operation
    first: Value  # which is for the first iteration
    begun: Value  # or for any, as it is once the pipeline has filled
    upcoming: Upcoming | None = None


class Configurable(wiring.Component):
    """A unit that takes its words from `loader` and acts in time with `timing`."""

    timing: Any
    loader: Any

    def __init__(self, geometry: Geometry, ports: dict[str, wiring.Member]) -> None:
        self._geometry = geometry
        super().__init__(
            {
                "timing": In(timing_signals(geometry)),
                "loader": In(loader_signals(geometry)),
                **ports,
            }
        )

    def addressed(self, unit: Unit) -> Value:
        return Value.cast(self.loader.busy & self.loader.write & (self.loader.unit == unit))

    def schedule(
        self, m: Module, name: str, layout: data.Layout, unit: Unit, index: int, slots: int = 1
    ) -> Slot:
        """Keep a unit's words, and step through those of the running bank."""
        if self._geometry.resident:
            return self._schedule_from_pool(m, name, layout, unit, index)
        timing, loader, shared = self.timing, self.loader, self._geometry.shared
        has_routes = "idle" in dict(layout)
        width = layout["idle"].offset if has_routes and not shared else layout.size
        slot_bits = (slots - 1).bit_length()
        style = "block" if shared else None
        words = add_memory(m, f"{name}_words", width + 1, self._geometry.banks * slots, style)
        write, read = words.write_port(), words.read_port()
        written = self.addressed(unit) & (loader.index == index)
        m.d.comb += [
            write.en.eq(written),
            write.addr.eq(Cat(loader.slot[:slot_bits], loader.bank)),
            write.data.eq(Cat(loader.last, loader.payload)),
        ]

        due, acts = Signal(name=f"{name}_due"), Signal(name=f"{name}_acts")
        word: Any = data.View(layout, Cat(read.data[1:], Const(0, layout.size - width)))
        number: Value = Const(0, 1)
        step = timing.switch
        if slots == 1:
            m.d.comb += [read.en.eq(timing.select), read.addr.eq(timing.bank)]
        else:
            number = Signal(slot_bits, name=f"{name}_fetched")
            following = Mux(read.data[0] | timing.select, 0, number + 1)[:slot_bits]
            step = step | due & timing.advance
            m.d.comb += read.en.eq(timing.select | step)
            m.d.comb += read.addr.eq(Cat(following, timing.bank))
            with m.If(read.en):
                m.d.sync += number.eq(following)
        used, stage = self._used(m, name, written), word.time.stage
        slot = Slot(word, number, used, due, acts, timing.started == stage, timing.started >= stage)
        if shared:
            return self._decode(m, name, slot, Upcoming(word, number, step), steps=slots > 1)
        with m.If(used):
            m.d.comb += due.eq(timing.running & (word.time.phase == timing.phase))
        m.d.comb += acts.eq(due)
        return slot

    def _schedule_from_pool(
        self, m: Module, name: str, layout: data.Layout, unit: Unit, index: int
    ) -> Slot:
        timing, loader, geometry = self.timing, self.loader, self._geometry
        runs, depth = stored_bits(geometry, layout, unit, index), pool_depth(geometry, unit, index)
        kept = Cat(loader.last, *(loader.payload[run.start : run.stop] for run in runs))
        words = add_memory(m, f"{name}_words", len(kept), depth, "block")
        write, read = words.write_port(), words.read_port()
        written = self.addressed(unit) & (loader.index == index)
        m.d.comb += [write.en.eq(written), write.data.eq(kept)]
        fetched: Any = Signal(layout, name=f"{name}_next")
        at = 1
        for run in runs:
            m.d.comb += fetched.as_value()[run.start : run.stop].eq(read.data[at : at + len(run)])
            at += len(run)

        due, acts = Signal(name=f"{name}_due"), Signal(name=f"{name}_acts")
        steps = unit not in (Unit.HEADER, Unit.PROBE)
        number: Value = Const(0, 1)
        step, start = timing.switch, self._allocate(m, name, unit, depth, written, write.addr)
        if steps:
            number = Signal(SLOT_BITS, name=f"{name}_fetched")
            step = step | due & timing.advance
            first, address = Signal(range(depth)), Signal(range(depth), name=f"{name}_address")
            m.d.comb += read.en.eq(timing.select | step)
            m.d.comb += read.addr.eq(
                Mux(timing.select, start, Mux(read.data[0], first, address + 1))
            )
            with m.If(read.en):
                m.d.sync += address.eq(read.addr)
                m.d.sync += number.eq(Mux(read.data[0] | timing.select, 0, number + 1))
            with m.If(timing.select):
                m.d.sync += first.eq(start)
        else:
            m.d.comb += [read.en.eq(timing.select), read.addr.eq(start)]
        slot = Slot(fetched, number, self._used(m, name, written), due, acts, due, due)
        return self._decode(m, name, slot, Upcoming(fetched, number, step), steps=steps)

    def _allocate(
        self, m: Module, name: str, unit: Unit, depth: int, written: Value, free: Signal
    ) -> Value:
        """Count the pool's words in `free`. Returns where those of the selected context begin."""
        loader, contexts = self.loader, self._geometry.contexts
        if unit is Unit.HEADER:  # every context has one
            m.d.comb += free.eq(loader.bank)
            return Value.cast(self.timing.bank)
        taken = Signal(range(depth), name=f"{name}_taken")
        with m.If(loader.forget):
            m.d.sync += taken.eq(0)
        with m.Elif(written):
            m.d.sync += taken.eq(taken + 1)
        starts = add_memory(m, f"{name}_starts", len(taken), contexts, "distributed")
        write, read = starts.write_port(), starts.read_port(domain="comb")
        m.d.comb += [
            free.eq(taken),
            write.en.eq(loader.clear),
            write.addr.eq(loader.bank),
            write.data.eq(taken),
            read.addr.eq(self.timing.bank),
        ]
        return Value.cast(read.data)

    def _decode(self, m: Module, name: str, slot: Slot, upcoming: Upcoming, *, steps: bool) -> Slot:
        """Block RAM answers too late to steer a multiplexer, so it runs a slot ahead.

        That also leaves time for what depends on the phase and the iteration, and so a stall
        begins from registers.
        """
        timing, fetched = self.timing, upcoming.word
        word: Any = Signal(fetched.shape(), name=f"{name}_word", reset_less=True)
        number = Signal(len(upcoming.number), name=f"{name}_slot")
        in_phase, first, begun = (
            Signal(name=f"{name}_{flag}") for flag in ("in_phase", "first", "begun")
        )
        has_routes = "routes" in dict(word.shape())

        def by_then(count: Value) -> Value:
            return Mux(timing.running, count + (upcoming.number == 0), 0)

        with m.If(upcoming.taken):
            m.d.sync += [word.eq(fetched), number.eq(upcoming.number)]
            for port, _ in word.routes.shape() if has_routes else ():
                entry = fetched.routes[port].read + by_then(timing.newest)
                m.d.sync += word.routes[port].read.eq(entry)
        phase = fetched.time.phase
        if steps:
            phase = Mux(in_phase | ~timing.running, phase, word.time.phase)
            with m.If(upcoming.taken):
                started, stage = by_then(timing.started), fetched.time.stage
                m.d.sync += [first.eq(started == stage), begun.eq(started >= stage)]
        else:
            started, stage = timing.started, word.time.stage
            m.d.comb += [first.eq(started == stage), begun.eq(started >= stage)]
        with m.If(timing.advance | timing.switch):
            m.d.sync += in_phase.eq(slot.used & (phase == timing.next_phase))
        m.d.comb += slot.due.eq(in_phase & timing.running)
        m.d.comb += slot.acts.eq(slot.due & ~word.idle if has_routes else slot.due)
        return replace(slot, word=word, number=number, first=first, begun=begun, upcoming=upcoming)

    def _used(self, m: Module, name: str, written: Value) -> Signal:
        by_bank = add_memory(m, f"{name}_banks", 1, self._geometry.held_contexts, "distributed")
        write, read = by_bank.write_port(), by_bank.read_port(domain="comb")
        m.d.comb += [
            write.en.eq(self.loader.busy & (written | self.loader.clear)),
            write.addr.eq(self.loader.bank),
            write.data.eq(written),
            read.addr.eq(self.timing.bank),
        ]
        used = Signal(name=f"{name}_used")
        with m.If(self.timing.select):
            m.d.sync += used.eq(read.data)
        return used

    def operand(
        self, m: Module, slot: Slot, name: str, port: Any, constant: Value | None = None
    ) -> Signal:
        """The value of the input that the field `name` of the slot's word describes."""
        word, timing = slot.word, self.timing
        field = word[name]
        m.d.comb += port.source.eq(field.source)
        if name != "predicate":
            m.d.comb += port.register.eq(field.register)
        width = len(port.wire)
        from_guest = (field.mode == Mode.REGISTER) | (field.mode == Mode.CARRIED) & slot.first
        is_fixed = from_guest if constant is None else from_guest | (field.mode == Mode.CONSTANT)
        value, fixed = Signal(width, name=f"{name}_operand"), Signal(width, name=f"{name}_fixed")
        m.d.comb += fixed.eq(port.guest)
        if constant is not None:
            with m.If(field.mode == Mode.CONSTANT):
                m.d.comb += fixed.eq(constant)
        if not (self._geometry.shared and "routes" in dict(word.shape())):
            with m.If(is_fixed):
                m.d.comb += value.eq(fixed)
            with m.Else():
                m.d.comb += value.eq(port.wire)
            return value

        route = word.routes[name]
        file = add_memory(m, f"{name}_file", width, REGISTER_FILE, "distributed")
        write, read = file.write_port(), file.read_port(domain="comb")
        m.d.comb += [
            write.en.eq(slot.due & route.capture & timing.advance),
            write.addr.eq(route.write + timing.newest),
            write.data.eq(port.wire),
            read.addr.eq(route.read),
        ]
        # Two LUT4s a bit, with both late inputs in the second: the first gives it either the
        # fixed value, or which of those two to take.
        early = Signal(width, name=f"{name}_early")
        with m.If(is_fixed):
            m.d.comb += early.eq(fixed)
        with m.Else():
            m.d.comb += early.eq(route.buffered.replicate(width))
        m.d.comb += value.eq(Mux(is_fixed, early, early & read.data | ~early & port.wire))
        return value

    def predicate(self, m: Module, slot: Slot, port: Any) -> Value:
        return holds(slot.word.predicate.test, self.operand(m, slot, "predicate", port))


def holds(test: Any, status: Value) -> Value:
    """The word is known early and the status late, so the word picks terms, not a multiplexer."""
    flags: Any = data.View(STATUS, status)

    def among(*conditions: Condition) -> Value:
        return Value.cast(test.condition.as_value().matches(*(each.value for each in conditions)))

    by_sign = among(Condition.GE, Condition.GT) & (flags.n == flags.v)
    by_sign |= among(Condition.MI) & flags.n
    by_carry = among(Condition.CS, Condition.HI) & flags.c | among(Condition.VS) & flags.v
    met = by_sign | by_carry
    met_if_zero = met & ~among(Condition.HI, Condition.GT) | among(Condition.EQ)
    row = test.table.word_select(flags.enabled, 2)
    return Mux(flags.z, Mux(met_if_zero, row[1], row[0]), Mux(met, row[1], row[0]))  # Z is latest


def with_status(value: Value, is_zero: Value) -> Value:
    """A token with only N and Z, as loads and look-ups make it."""
    return Cat(value, Const(0, 2), is_zero, value[31])
