"""A set-associative table of counts in block RAM. It serves as both of Yoshida's tables (4.4).

One operation starts in each clock and takes five more: fetch, compare, choose, add, write. The
fetch stage only registers the RAM's output, which arrives too late in a clock to be used. An
operation waits while another is under way in its set. That is rare behind the compressor, and
far smaller than forwarding whole entries.
"""

from dataclasses import dataclass
from functools import reduce
from itertools import combinations
from operator import or_
from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import enum, memory, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2


class Operation(enum.IntEnum, shape=2):
    NONE = 0
    ADD = 1
    AGE = 2
    READ = 3


@dataclass(frozen=True, kw_only=True)
class TableShape:
    key_bits: int
    amount_bits: int
    count_bits: int
    sets: int
    ways: int

    @property
    def set_bits(self) -> int:
        return exact_log2(self.sets)

    @property
    def entry_bits(self) -> int:
        """An entry's number has its set in the low bits and its way above them."""
        return exact_log2(self.sets * self.ways)


def read_signature(shape: TableShape) -> wiring.Signature:
    """Pulse `start` while `busy` is low. Once it is low again, `key` and `count` hold the entry."""
    return wiring.Signature(
        {
            "start": Out(1),
            "entry": Out(shape.entry_bits),
            "busy": In(1),
            "key": In(shape.key_bits),
            "count": In(shape.count_bits),
        }
    )


class _Stage:
    """An operation's registers in one stage. Those that a stage never reads cost nothing."""

    def __init__(self, name: str, shape: TableShape) -> None:
        self.operation = Signal(Operation, name=f"{name}_operation")
        self.set = Signal(shape.set_bits, name=f"{name}_set", reset_less=True)
        self.way = Signal(range(shape.ways), name=f"{name}_way", reset_less=True)
        self.key = Signal(shape.key_bits, name=f"{name}_key", reset_less=True)
        self.amount = Signal(shape.amount_bits, name=f"{name}_amount", reset_less=True)

    @property
    def active(self) -> Value:
        return self.operation != Operation.NONE

    def follow(self, m: Module, earlier: "_Stage") -> None:
        for field in ("operation", "set", "way", "key", "amount"):
            m.d.sync += getattr(self, field).eq(getattr(earlier, field))


class CountTable(wiring.Component):
    """Counts by key. An entry whose count is 0 is empty; reset empties them all.

    When `valid` and `ready` are high, `amount` is added to the count of `key` in `set`. A new key
    displaces the lowest count of its set. A count whose top bit is set grows no more. A pulse on
    `age` has every count halved, in clocks that are otherwise free; it rounds up, so that a rare
    key stays until its room is needed. Whatever is displaced, refused or halved away appears on
    `lost` for one clock, so the amounts added always equal the counts plus the losses.

    With `raises`, `raised` is high for a clock when an addition leaves the count of `raised_key`
    at `threshold` or more. That happens once between two ageings, and only while `may_raise`.
    """

    valid: Signal
    ready: Signal
    key: Signal
    set: Signal
    amount: Signal
    age: Signal
    read: Any
    lost: Signal
    idle: Signal
    threshold: Signal
    may_raise: Signal
    raised: Signal
    raised_key: Signal

    def __init__(self, shape: TableShape, *, raises: bool = False) -> None:
        self._shape = shape
        self._raises = raises
        ports = {
            "valid": In(1),
            "ready": Out(1),
            "key": In(shape.key_bits),
            "set": In(shape.set_bits),
            "amount": In(shape.amount_bits),
            "age": In(1),
            "read": In(read_signature(shape)),
            "lost": Out(shape.count_bits),
            "idle": Out(1),
        }
        if raises:
            ports |= {"threshold": In(shape.count_bits), "may_raise": In(1)}
            ports |= {"raised": Out(1), "raised_key": Out(shape.key_bits)}
        super().__init__(ports)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        shape, ways = self._shape, range(self._shape.ways)
        names = ("issue", "fetch", "compare", "choose", "add", "write")
        stages = issue, _, compare, choose, add, write = [_Stage(n, shape) for n in names]
        for later, earlier in zip(stages[1:], stages, strict=False):
            later.follow(m, earlier)
        clearing, cleared_set = self._issue(m, issue, stages[1:])

        # Beside each count lies the bit that says its key has been raised.
        word_bits = shape.count_bits + self._raises
        key_rams = [self._ram(m, f"keys{way}", shape.key_bits, issue.set) for way in ways]
        count_rams = [self._ram(m, f"counts{way}", word_bits, issue.set) for way in ways]
        keys = [_delay(m, ram[0], f"compare_key{way}") for way, ram in enumerate(key_rams)]
        words = [_delay(m, ram[0], f"compare_word{way}") for way, ram in enumerate(count_rams)]
        counts = [word[: shape.count_bits] for word in words]

        matches = Cat((keys[way] == compare.key) & counts[way].any() for way in ways)
        hits = _delay(m, matches, "choose_hits")
        no_more = {
            (first, second): _delay(m, counts[first] <= counts[second], f"choose_{first}_{second}")
            for first, second in combinations(ways, 2)
        }
        candidates = [_delay(m, word, f"choose_word{way}") for way, word in enumerate(words)]
        with m.If(compare.operation == Operation.READ):
            with m.Switch(compare.way):
                for way in ways:
                    with m.Case(way):
                        m.d.sync += self.read.key.eq(keys[way])

        lowest = Cat(
            Cat(
                no_more[way, other] if way < other else ~no_more[other, way]
                for other in ways
                if other != way
            ).all()
            for way in ways
        )
        adding = choose.operation == Operation.ADD
        chosen = Signal(shape.ways)
        m.d.comb += chosen.eq(Mux(adding, Mux(hits.any(), hits, lowest), Const(1) << choose.way))
        picked = reduce(or_, (Mux(chosen[way], candidates[way], 0) for way in ways))
        old_word = _delay(m, picked, "add_word")
        hit = _delay(m, hits.any(), "add_hit")
        written_ways = _delay(m, _delay(m, chosen, "add_ways"), "write_ways")

        new_word = self._add(m, add, old_word[: shape.count_bits], hit)
        if self._raises:
            was_raised = old_word[-1] & hit & (add.operation == Operation.ADD)
            flag = self._raise(m, write, new_word, _delay(m, was_raised, "write_was_raised"))
            new_word = Cat(new_word, flag)

        added = write.operation == Operation.ADD
        changed = added | (write.operation == Operation.AGE)
        for way in ways:
            key_port, count_port = key_rams[way][1], count_rams[way][1]
            m.d.comb += [
                key_port.addr.eq(write.set),
                key_port.data.eq(write.key),
                key_port.en.eq(added & written_ways[way]),
                count_port.addr.eq(Mux(clearing, cleared_set, write.set)),
                count_port.data.eq(Mux(clearing, 0, new_word)),
                count_port.en.eq(clearing | (changed & written_ways[way])),
            ]
        return m

    def _ram(self, m: Module, name: str, width: int, address: Value) -> tuple[Value, Any]:
        # No word is read while it is being written, so synthesis need not guard against that.
        attributes = {"ram_style": "block", "no_rw_check": "1"}
        ram: Any = memory.Memory(shape=width, depth=self._shape.sets, init=[], attrs=attributes)
        m.submodules[name] = ram
        reader = ram.read_port()
        m.d.comb += reader.addr.eq(address)
        return reader.data, ram.write_port()

    def _issue(self, m: Module, issue: _Stage, under_way: list[_Stage]) -> tuple[Value, Value]:
        """Pick the next operation, and run the sweeps that empty and age the table."""
        shape = self._shape
        clearing = Signal(init=1)
        ageing = Signal()
        swept = Signal(shape.entry_bits)
        reading = Signal()
        read_entry = Signal(shape.entry_bits)

        conflict = Cat(stage.active & (stage.set == issue.set) for stage in under_way).any()
        waiting = Signal()
        m.d.comb += [
            waiting.eq(issue.active & conflict),
            self.ready.eq(~waiting & ~clearing & ~reading),
            self.idle.eq(
                ~(clearing | ageing | reading | Cat(s.active for s in [issue, *under_way]).any())
            ),
        ]

        place = Cat(issue.set, issue.way)
        with m.If(waiting):
            m.d.sync += under_way[0].operation.eq(Operation.NONE)
        with m.Else():
            m.d.sync += [issue.key.eq(self.key), issue.amount.eq(self.amount)]
            with m.If(clearing):
                last = swept[: shape.set_bits].all()
                m.d.sync += [swept.eq(Mux(last, 0, swept + 1)), clearing.eq(~last)]
            with m.Elif(reading):
                m.d.sync += [issue.operation.eq(Operation.READ), place.eq(read_entry)]
                m.d.sync += reading.eq(0)
            with m.Elif(self.valid):
                m.d.sync += [issue.operation.eq(Operation.ADD), issue.set.eq(self.set)]
            with m.Elif(ageing):
                m.d.sync += [issue.operation.eq(Operation.AGE), place.eq(swept)]
                m.d.sync += [swept.eq(swept + 1), ageing.eq(~swept.all())]
            with m.Else():
                m.d.sync += issue.operation.eq(Operation.NONE)

        with m.If(self.age):
            m.d.sync += ageing.eq(1)
        with m.If(self.read.start):
            m.d.sync += [reading.eq(1), read_entry.eq(self.read.entry), self.read.busy.eq(1)]
        return clearing, swept[: shape.set_bits]

    def _add(self, m: Module, add: _Stage, old: Value, hit: Value) -> Value:
        new = Signal(len(old), name="write_count", reset_less=True)
        kept = Signal(len(old))
        gained = Signal(len(add.amount))
        m.d.sync += [new.eq(kept + gained), self.lost.eq(0)]
        with m.Switch(add.operation):
            with m.Case(Operation.ADD):
                with m.If(~hit):
                    m.d.comb += gained.eq(add.amount)
                    m.d.sync += self.lost.eq(old)
                with m.Elif(old[-1]):
                    m.d.comb += kept.eq(old)
                    m.d.sync += self.lost.eq(add.amount)
                with m.Else():
                    m.d.comb += [kept.eq(old), gained.eq(add.amount)]
            with m.Case(Operation.AGE):
                m.d.comb += [kept.eq(old[1:]), gained.eq(old[0])]
                m.d.sync += self.lost.eq(old[1:])
            with m.Case(Operation.READ):
                m.d.sync += [self.read.count.eq(old), self.read.busy.eq(0)]
        return new

    def _raise(self, m: Module, write: _Stage, count: Value, was_raised: Value) -> Value:
        hot = (write.operation == Operation.ADD) & (count >= self.threshold)
        m.d.comb += [
            self.raised.eq(hot & ~was_raised & self.may_raise),
            self.raised_key.eq(write.key),
        ]
        return was_raised | self.raised


def _delay(m: Module, value: Value, name: str) -> Signal:
    register = Signal(len(value), name=name, reset_less=True)
    m.d.sync += register.eq(value)
    return register
