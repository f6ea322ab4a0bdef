"""What lets a context that does not loop leave by any exit, as soon as that exit's work is done."""

from typing import Any

from amaranth import Cat, Const, Module, Signal, Value
from amaranth.lib import data

from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.rtl.dna_fabric.one_hot import before, encode, lowest
from systemorph.rtl.dna_fabric.resident.pools import DISPATCH_WAYS, dispatch_entries
from systemorph.rtl.dna_fabric.unit import add_memory
from systemorph.rtl.dna_fabric.words import DISPATCH, JUMP

# Where a computed exit goes, and the context that begins there if `found`.
TARGET = data.StructLayout({"location": 32, "context": 9, "found": 1})


class Versions:
    """The values that one register has at a context's exits, until `switch`.

    A version holds for the probes from its word's `after` up to `until`. `value` is the one for the
    `decisive` probe, if it `covers` that.
    """

    def __init__(self, m: Module, name: str, width: int, decisive: Signal, switch: Value) -> None:
        self._m, self._switch = m, switch
        probes = len(decisive)
        versions = add_memory(m, f"{name}_versions", width, probes, "distributed")
        self._write, read = versions.write_port(), versions.read_port(domain="comb")
        self._begins = Signal(probes, name=f"{name}_begins")
        self._covered = Signal(probes, name=f"{name}_covered")
        begun, latest = (Signal(probes, name=f"{name}_{each}") for each in ("begun", "latest"))
        self.covers = (self._covered & decisive).any()
        self.value = Value.cast(read.data)
        with m.If(self.covers):
            m.d.comb += begun.eq((self._begins & ~before(decisive))[::-1])
        m.d.comb += [latest.eq(lowest(begun)[::-1]), read.addr.eq(encode(latest))]

    def keep(self, when: Value, word: Any, value: Value) -> None:
        m, ones = self._m, Const(-1, len(self._begins))
        m.d.comb += [self._write.en.eq(when), self._write.addr.eq(word.after)]
        m.d.comb += self._write.data.eq(value)
        with m.If(self._switch):
            m.d.sync += [self._begins.eq(0), self._covered.eq(0)]
        with m.Elif(when):
            m.d.sync += self._begins.eq(self._begins | 1 << word.after)
            m.d.sync += self._covered.eq(self._covered | ones << word.after & ~(ones << word.until))


def look_up_target(
    m: Module, geometry: Geometry, loaded: Value, loader: Any, due: Value, word: Any, jump: Value
) -> tuple[Signal, Any, Any]:
    """The dispatch table, for which the `loader` has an entry when `loaded`.

    A clock after the value of a jump is `due`, returns that it was, its word, and its `TARGET`.
    """
    entry: Any = data.View(DISPATCH, loader.payload[: DISPATCH.size])
    rule: Any = data.View(JUMP, word.flags)
    location, asked = Signal(32, name="jump_target"), Signal(name="jump_asked")
    target: Any = Signal(TARGET, name="dispatched")
    asked_for, its_word = Signal(32, reset_less=True), Signal(word.shape(), reset_less=True)
    low = jump[:2] & rule.kept | rule.odd
    m.d.comb += location.eq(Cat(low[0], low[1] & (low[0] | ~rule.exchanges), jump[2:]))
    m.d.sync += asked.eq(due)
    with m.If(due):
        m.d.sync += [asked_for.eq(location), its_word.eq(word)]

    m.d.comb += target.location.eq(asked_for)
    for way in range(DISPATCH_WAYS):
        table = add_memory(m, f"dispatch{way}", DISPATCH, geometry.contexts, "block")
        write, read = table.write_port(), table.read_port()
        m.d.comb += [
            write.en.eq(loaded & (loader.index == way)),
            write.addr.eq(dispatch_entries(geometry, entry.location)[way]),
            write.data.eq(entry),
            read.en.eq(due),
            read.addr.eq(dispatch_entries(geometry, location)[way]),
        ]
        with m.If(read.data.valid & (read.data.location == asked_for)):
            m.d.comb += [target.found.eq(1), target.context.eq(read.data.context)]
    return asked, its_word, target
