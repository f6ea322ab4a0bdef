"""What every configurable unit shares: its timing, its banks of words, and its input taps."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, memory, wiring
from amaranth.lib.wiring import In, Out

from systemorph.rtl.dna_fabric.words import FLAGS_REGISTER, STATUS, WORD, Mode, Unit

SERIAL_BITS = 12  # iterations and stores have serial numbers, which wrap

# The sequencer's broadcast.
TIMING = {
    "switch": 1,  # the next clock is the first of `bank`
    "bank": 3,
    "running": 1,
    "advance": 1,  # low while the memory system stalls the array
    "phase": 7,
    "newest": SERIAL_BITS,  # the iteration in stage 0
    "started": 6,  # the same, saturating
}
LOADER = {"busy": 1, "clear": 1, "write": 1, "bank": 3, "word": WORD}


def broadcast(fields: dict[str, Any]) -> wiring.Signature:
    return wiring.Signature({name: Out(shape) for name, shape in fields.items()})


def add_memory(m: Module, name: str, shape: Any, depth: int) -> Any:
    m.submodules[name] = memory.Memory(shape=shape, depth=depth, init=[])
    return m.submodules[name]


def tap(shape: Any) -> wiring.Signature:
    """An input, as its unit sees it: the unit names a source, and gets it in the same clock."""
    return wiring.Signature(
        {"enable": Out(1), "from_register": Out(1), "index": Out(8), "data": In(shape)}
    )


class Configurable(wiring.Component):
    """A unit that takes its words from `loader` and acts in time with `timing`."""

    timing: Any
    loader: Any

    def __init__(self, banks: int, ports: dict[str, wiring.Member]) -> None:
        self._banks = banks
        super().__init__(
            {"timing": In(broadcast(TIMING)), "loader": In(broadcast(LOADER)), **ports}
        )

    def addressed(self, unit: Unit) -> Value:
        return Value.cast(self.loader.busy & self.loader.write & (self.loader.word.unit == unit))

    def used(self, m: Module, name: str, written: Value) -> Signal:
        """Whether the running bank has a word for this unit."""
        by_bank = Signal(self._banks, name=f"{name}_banks")
        used = Signal(name=f"{name}_used")
        with m.If(self.loader.busy):
            with m.If(written | self.loader.clear):
                m.d.sync += by_bank.bit_select(self.loader.bank, 1).eq(written)
        with m.If(self.timing.switch):
            m.d.sync += used.eq(by_bank.bit_select(self.timing.bank, 1))
        return used

    def word(
        self, m: Module, name: str, layout: data.Layout, unit: Unit, index: int
    ) -> tuple[Any, Signal]:
        """The running bank's word for one unit, and whether there is one."""
        written = self.addressed(unit) & (self.loader.word.index == index)
        words = add_memory(m, f"{name}_words", layout.size, max(self._banks, 2))
        write, read = words.write_port(), words.read_port()
        m.d.comb += [
            write.en.eq(written),
            write.addr.eq(self.loader.bank),
            write.data.eq(self.loader.word.payload),
            read.en.eq(self.timing.switch),
            read.addr.eq(self.timing.bank),
        ]
        return data.View(layout, read.data), self.used(m, name, written)

    def due(self, m: Module, name: str, time: Any, used: Value) -> Signal:
        due = Signal(name=name)
        with m.If(used):
            m.d.comb += due.eq(self.timing.running & (time.phase == self.timing.phase))
        return due

    def route(self, m: Module, port: Any, operand: Any, time: Any, register: Any = None) -> None:
        """Point a tap at an operand. Call it under the condition in which the unit acts."""
        first = self.timing.started == time.stage
        from_register = (operand.mode == Mode.REGISTER) | (operand.mode == Mode.CARRIED) & first
        number = operand.register if register is None else register
        m.d.comb += [
            port.enable.eq(1),
            port.from_register.eq(from_register),
            port.index.eq(Mux(port.from_register, number, operand.source)),
        ]

    def predicate(self, m: Module, port: Any, predicate: Any, time: Any) -> Value:
        self.route(m, port, predicate, time, FLAGS_REGISTER)
        return holds(predicate.test, port.data)


def holds(test: Any, status: Value) -> Value:
    flags: Any = data.View(STATUS, status)
    signed_at_least = flags.n == flags.v
    conditions = Cat(
        flags.z,
        flags.c,
        flags.n,
        flags.v,
        flags.c & ~flags.z,
        signed_at_least,
        signed_at_least & ~flags.z,
    )
    condition = conditions.bit_select(test.condition.as_value(), 1)
    return Value.cast(test.table.bit_select(Cat(condition, flags.enabled), 1))


def with_status(value: Value) -> Value:
    """A token with N and Z of its value, as loads and products make it."""
    return Cat(value, Value.cast(False), Value.cast(False), value == 0, value[31])
