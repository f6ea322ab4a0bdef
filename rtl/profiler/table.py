"""A set-associative table of counts in block RAM. It serves as both of Yoshida's tables (4.4).

One operation starts in each clock and takes five more: fetch, compare, choose, add, write. The
fetch stage, which `ram_latency` 1 leaves out, only registers the RAM's late output. An operation
waits while another is under way in its set. That is rare behind the compressor, and far smaller
than forwarding whole entries.
"""

from dataclasses import dataclass
from functools import reduce
from itertools import combinations, pairwise
from operator import or_
from typing import Any

from amaranth import Array, Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from systemorph.rtl.profiler.compare import below
from systemorph.rtl.profiler.ram import block_ram

_OPERATION = data.StructLayout({"add": 1, "age": 1, "read": 1, "clear": 1})  # at most one is set


@dataclass(frozen=True, kw_only=True)
class TableShape:
    key_bits: int
    amount_bits: int
    count_bits: int
    sets: int
    ways: int
    ram_latency: int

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
        self.operation: Any = Signal(_OPERATION, name=f"{name}_operation")
        self.active = Signal(name=f"{name}_active")
        self.set = Signal(shape.set_bits, name=f"{name}_set", reset_less=True)
        self.way = Signal(range(shape.ways), name=f"{name}_way", reset_less=True)
        self.key = Signal(shape.key_bits, name=f"{name}_key", reset_less=True)
        self.amount = Signal(shape.amount_bits, name=f"{name}_amount", reset_less=True)

    def follow(self, m: Module, earlier: "_Stage") -> None:
        for field in ("operation", "active", "set", "way", "key", "amount"):
            m.d.sync += getattr(self, field).eq(getattr(earlier, field))


class CountTable(wiring.Component):
    """Counts by key. An entry whose count is 0 is empty; reset empties them all.

    When `valid` and `ready` are high and `hold` is low, `amount` is added to the count of `key` in
    `set`. A new key displaces the lowest count of its set. A count whose top bit is set grows no
    more. A pulse on `age` has every count halved, one after each clock in which `valid` is low; it
    rounds up, so that a rare key stays until its room is needed. Whatever is displaced, refused or
    halved away appears on `lost` for one clock, so the amounts added always equal the counts plus
    the losses.

    With `raises`, `raised` is high for a clock when an addition leaves the count of `raised_key`
    at `threshold` or more. That happens once between two ageings, and only while `may_raise`.
    """

    valid: Signal
    hold: Signal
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
            "hold": In(1),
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
        names = ("issue", *["fetch"] * (shape.ram_latency - 1), "compare", "choose", "add", "write")
        stages = issue, *_, compare, choose, add, write = [_Stage(name, shape) for name in names]
        for earlier, later in pairwise(stages):
            later.follow(m, earlier)
        self._issue(m, stages)

        # Beside each count lies the bit that says its key has been raised.
        word_bits = shape.count_bits + self._raises
        key_rams = [block_ram(m, f"keys{way}", shape.key_bits, shape.sets) for way in ways]
        count_rams = [block_ram(m, f"counts{way}", word_bits, shape.sets) for way in ways]
        m.d.comb += [reader.addr.eq(issue.set) for reader, _ in key_rams + count_rams]
        keys = [reader.data for reader, _ in key_rams]
        words = [reader.data for reader, _ in count_rams]
        if shape.ram_latency == 1:
            read_key = Array(keys)[compare.way]
        else:
            # A read zeroes the other ways. A flip-flop's reset is free, and an OR is half a mux.
            fetch = stages[1]
            for way in ways:
                unwanted = fetch.operation.read & (fetch.way != way)
                keys[way] = _delay(m, Mux(unwanted, 0, keys[way]), f"compare_key{way}")
                words[way] = _delay(m, words[way], f"compare_word{way}")
            read_key = reduce(or_, keys)
        with m.If(compare.operation.read):
            m.d.sync += self.read.key.eq(read_key)

        counts = [word[: shape.count_bits] for word in words]
        matches = Cat((keys[way] == compare.key) & counts[way].any() for way in ways)
        hits = _delay(m, matches, "choose_hits")
        more = {
            (first, second): _delay(
                m, below(counts[second], counts[first]), f"choose_{first}_over_{second}"
            )
            for first, second in combinations(ways, 2)
        }
        candidates = [_delay(m, word, f"choose_word{way}") for way, word in enumerate(words)]

        lowest = Cat(
            Cat(
                ~more[way, other] if way < other else more[other, way]
                for other in ways
                if other != way
            ).all()
            for way in ways
        )
        adding = choose.operation.add
        chosen = Signal(shape.ways)
        m.d.comb += chosen.eq(Mux(adding, Mux(hits.any(), hits, lowest), Const(1) << choose.way))
        picked = reduce(or_, (Mux(chosen[way], candidates[way], 0) for way in ways))
        old_word = _delay(m, picked, "add_word")
        hit = _delay(m, hits.any(), "add_hit")
        add_ways = _delay(m, chosen, "add_ways")

        new_word = self._add(m, add, old_word[: shape.count_bits], hit)
        if self._raises:
            was_raised = old_word[-1] & hit & add.operation.add
            flag = self._raise(m, write, new_word, _delay(m, was_raised, "write_was_raised"))
            new_word = Cat(new_word, flag)

        changes = add.operation.add | add.operation.age
        changed = Cat(add.operation.clear | (changes & add_ways[way]) for way in ways)
        write_ways = _delay(m, changed, "write_ways")
        for way, ((_, key_port), (_, count_port)) in enumerate(
            zip(key_rams, count_rams, strict=True)
        ):
            m.d.comb += [
                key_port.addr.eq(add.set),
                key_port.data.eq(add.key),
                key_port.en.eq(add.operation.add & add_ways[way]),
                count_port.addr.eq(write.set),
                count_port.data.eq(new_word),
                count_port.en.eq(write_ways[way]),
            ]
        return m

    def _issue(self, m: Module, stages: list[_Stage]) -> None:
        """Pick the next operation: an addition, or a chore, which is any other."""
        shape, issue = self._shape, stages[0]
        clearing = Signal(init=1)
        ageing = Signal()
        swept = Signal(shape.entry_bits)
        reading = Signal()
        read_entry = Signal(shape.entry_bits, reset_less=True)
        # `ready` enables hundreds of flip-flops, so both its terms are settled a clock ahead.
        chores_turn = Signal(init=1)
        waiting = Signal()

        chore = clearing | reading | ageing
        reads_next = reading & ~clearing
        starts = Mux(chores_turn, chore, self.valid & ~self.hold)
        chore_entry = Mux(reads_next, read_entry, swept)
        next_set = Mux(chores_turn, chore_entry[: shape.set_bits], self.set)
        m.d.sync += chores_turn.eq(clearing | reading | self.read.start | (ageing & ~self.valid))
        m.d.comb += [
            self.ready.eq(~waiting & ~chores_turn),
            self.idle.eq(~Cat(chore, chores_turn, *(stage.active for stage in stages)).any()),
        ]

        # A bit for each later stage but the last: whether it holds what `issue` waits for.
        blockers = Signal(len(stages) - 2)
        with m.If(waiting):
            m.d.sync += [stages[1].operation.eq(0), stages[1].active.eq(0)]
            m.d.sync += [blockers.eq(blockers << 1), waiting.eq(blockers.any())]
        with m.Else():
            same_set = Cat(stage.active & (stage.set == next_set) for stage in stages[:-1])
            m.d.sync += [
                blockers.eq(same_set),
                waiting.eq(starts & same_set.any()),
                issue.active.eq(starts),
                issue.operation.eq(0),
                issue.set.eq(next_set),
                issue.way.eq(chore_entry[shape.set_bits :]),
                issue.key.eq(self.key),
                issue.amount.eq(self.amount),
            ]
            with m.If(~chores_turn):
                m.d.sync += issue.operation.add.eq(starts)
            with m.Elif(clearing):
                last = swept[: shape.set_bits].all()
                m.d.sync += [issue.operation.clear.eq(1), clearing.eq(~last)]
                m.d.sync += swept.eq(Mux(last, 0, swept + 1))
            with m.Elif(reading):
                m.d.sync += [issue.operation.read.eq(1), reading.eq(0)]
            with m.Elif(ageing):
                m.d.sync += [issue.operation.age.eq(1), ageing.eq(~swept.all())]
                m.d.sync += swept.eq(swept + 1)

        with m.If(self.age):
            m.d.sync += ageing.eq(1)
        with m.If(self.read.start):
            m.d.sync += [reading.eq(1), read_entry.eq(self.read.entry), self.read.busy.eq(1)]

    def _add(self, m: Module, add: _Stage, old: Value, hit: Value) -> Value:
        new = Signal(len(old), name="write_count", reset_less=True)
        kept = Signal(len(old))
        gained = Signal(len(add.amount))
        m.d.sync += [new.eq(kept + gained), self.lost.eq(0)]
        with m.If(add.operation.age):
            m.d.comb += [kept.eq(old[1:]), gained.eq(old[0])]
            m.d.sync += self.lost.eq(old[1:])
        with m.Elif(add.operation.add):
            with m.If(~hit):
                m.d.comb += gained.eq(add.amount)
                m.d.sync += self.lost.eq(old)
            with m.Elif(old[-1]):
                m.d.comb += kept.eq(old)
                m.d.sync += self.lost.eq(add.amount)
            with m.Else():
                m.d.comb += [kept.eq(old), gained.eq(add.amount)]
        with m.If(add.operation.read):
            m.d.sync += [self.read.count.eq(old), self.read.busy.eq(0)]
        return new

    def _raise(self, m: Module, write: _Stage, count: Value, was_raised: Value) -> Value:
        hot = write.operation.add & ~below(count, self.threshold)
        m.d.comb += [
            self.raised.eq(hot & ~was_raised & self.may_raise),
            self.raised_key.eq(write.key),
        ]
        return was_raised | self.raised


def _delay(m: Module, value: Value, name: str) -> Signal:
    register = Signal(len(value), name=name, reset_less=True)
    m.d.sync += register.eq(value)
    return register
