"""Writing Python along one path through a region, while tracking what is known there.

A variable may hold any integer that equals the guest's value modulo 2**32. Its bounds are known,
so it is reduced only where the upper bits matter, and at the end of the path if it is live.
"""

from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import NamedTuple

from systemorph.sim.dap.trace import BranchTrace, Event
from systemorph.sw.isa.ir import MASK

SIGN = 1 << 31
REGISTERS = tuple(f"r{number}" for number in range(15))
_SURELY_WIDE = 1 << 44
ONE_DIGIT = (1 << 30) - 1  # CPython compares integers up to here three times as fast


@dataclass(slots=True)
class Value:
    """An expression, its bounds, and the variables it reads. `offset` is set for `name + k`."""

    text: str
    low: int
    high: int
    names: tuple[str, ...] = ()
    offset: int | None = None
    alignment: int = 1
    """A power of two that is known to divide it."""

    @property
    def bare(self) -> str:
        """Without the brackets round it, which Python is slow to parse."""
        return self.text[1:-1] if self.text[0] == "(" else self.text

    @property
    def is_constant(self) -> bool:
        return not self.names

    @property
    def is_variable(self) -> bool:
        return self.offset == 0

    @property
    def is_reduced(self) -> bool:
        return self.low >= 0 and self.high <= MASK


@lru_cache(1 << 12)
def constant(number: int) -> Value:
    text = str(number) if number >= 0 else f"({number})"
    return Value(text, number, number, (), None, (4, 1, 2, 1)[number & 3])


@cache
def _any_word(name: str) -> Value:
    return Value(name, 0, MASK, (name,), 0)


def expression(text: str, low: int, high: int, *operands: Value, alignment: int = 1) -> Value:
    names: tuple[str, ...] = ()
    for operand in operands:
        names += operand.names
    if not names:
        return constant(low if low == high else int(eval(text)))
    return Value(f"({text})", low, high, names, None, alignment)


class Checkpoint(NamedTuple):
    """How to rebuild the exact state before an instruction from the function's variables."""

    location: int
    cycles: int
    stalls: int
    events: tuple[Event, ...]
    deferred: dict[str, Value]


@dataclass(slots=True)
class Line:
    depth: int
    text: str
    checkpoint: Checkpoint | None = None


@dataclass(slots=True)
class Path:
    """Appends to `lines`. Counts, branch events and flags are owed until the path ends."""

    lines: list[Line]
    written: set[str]
    trace: BranchTrace | None
    depth: int = 0
    known: dict[str, Value] = field(default_factory=dict)
    """By variable. Any other holds some unsigned 32-bit number."""
    permits: dict[tuple[str, str], tuple[int, int]] = field(default_factory=dict)
    """For (table, variable): the alignment checked, and how far the variable has moved since."""
    deferred: dict[str, Value] = field(default_factory=dict)
    """Assignments to flag variables that have not been written out."""
    flag_forms: dict[str, int] = field(default_factory=dict)
    conditions: dict[int, str] = field(default_factory=dict)
    """Variables that are true if a condition holds under the present flags."""
    signed_copies: dict[str, str] = field(default_factory=dict)
    cycles: int = 0
    stalls: int = 0
    """The part of `cycles` beyond one for each instruction."""
    events: tuple[Event, ...] = ()
    temps: int = 0
    code_line: int | None = None
    """The line that is known to be in the instruction cache."""
    checked: set[int] = field(default_factory=set)
    """The locations that have a checkpoint, on this path or on one with the same start."""

    def branch(self, header: str) -> "Path":
        """Open an indented suite, and return the path inside it."""
        self.emit(header)
        inner = self.fork()
        inner.lines = self.lines
        return inner

    def choose(self, test: str, then: "Path", otherwise: "Path") -> None:
        """The shorter arm goes first: CPython 3.11 speeds up a comparison before a short jump."""
        if not then.lines or 0 < len(otherwise.lines) < len(then.lines):
            test, then, otherwise = f"not ({test})", otherwise, then
        if then.lines:
            self.emit(f"if {test}:")
            self.lines += then.lines
        if otherwise.lines:
            self.emit("else:")
            self.lines += otherwise.lines

    def fork(self) -> "Path":
        """One arm of a choice, with lines of its own until `choose` or `join`."""
        return Path(
            [],
            self.written,
            self.trace,
            self.depth + 1,
            self.known.copy(),
            self.permits.copy(),
            self.deferred.copy(),
            self.flag_forms.copy(),
            self.conditions.copy(),
            self.signed_copies.copy(),
            self.cycles,
            self.stalls,
            self.events,
            self.temps,
            self.code_line,
            self.checked,
        )

    def join(self, test: str, then: "Path", otherwise: "Path") -> None:
        """Write the choice, and keep what is true after either arm."""
        quicker = min(then, otherwise, key=lambda arm: arm.cycles)
        self.cycles, self.stalls, self.code_line = quicker.cycles, quicker.stalls, then.code_line
        for arm in then, otherwise:
            if arm.cycles > self.cycles:
                arm.emit(arm.passing(arm.cycles - self.cycles))
        self.choose(test, then, otherwise)

        for name in then.known.keys() | otherwise.known.keys():
            a, b = then.read(name), otherwise.read(name)
            if a is b:
                self.known[name] = a
            else:
                low, high = min(a.low, b.low), max(a.high, b.high)
                self.learn(name, low, high, min(a.alignment, b.alignment))
        self.permits = dict(then.permits.items() & otherwise.permits.items())
        self.flag_forms = dict(then.flag_forms.items() & otherwise.flag_forms.items())
        self.deferred = then.deferred
        self.conditions = dict(then.conditions.items() & otherwise.conditions.items())
        self.signed_copies = dict(then.signed_copies.items() & otherwise.signed_copies.items())
        self.temps = max(then.temps, otherwise.temps)

    def emit(self, text: str, checkpoint: Checkpoint | None = None) -> None:
        self.lines.append(Line(self.depth, text, checkpoint))

    def retire(self, cycles: int) -> None:
        self.cycles += cycles
        self.stalls += cycles - 1

    def stall(self, cycles: int) -> None:
        self.cycles += cycles
        self.stalls += cycles

    def wait(self, cycles: str, *also_assigned: str) -> None:
        """Stall for a number of cycles that is known only at run time."""
        self.record_events()
        self.emit(f"{', '.join(('wait', *also_assigned))} = {cycles}; {self.passing('wait')}")

    def passing(self, cycles: int | str) -> str:
        """The statements for a stall that does not wait for the end of the path."""
        record = f"; records.append({cycles})" if self.trace else ""
        return f"now += {cycles}; stalls += {cycles}{record}"

    def record_events(self) -> None:
        """Their cycles count from `now`, so this comes before anything that moves it."""
        if self.trace and self.events:
            self.emit(f"records.append({self.trace.path(self.events, 0)})")
        self.events = ()

    def checkpoint(self, location: int) -> Checkpoint:
        self.checked.add(location)
        return Checkpoint(location, self.cycles, self.stalls, self.events, self.deferred.copy())

    def read(self, name: str) -> Value:
        return self.known.get(name) or _any_word(name)

    def learn(self, name: str, low: int, high: int, alignment: int = 1) -> Value:
        value = constant(low) if low == high else Value(name, low, high, (name,), 0, alignment)
        self.known[name] = value
        return value

    def current(self, value: Value) -> Value:
        """A variable's bounds change when it is reduced."""
        return self.read(value.text) if value.offset == 0 else value

    def assign(self, name: str, value: Value) -> Value:
        value = self.current(value)
        if value.text == name:
            return value
        self.write_out_readers(name)
        self.emit(f"{name} = {value.bare}")
        self.written.add(name)
        self.signed_copies.pop(name, None)
        if self.permits:
            moved = {
                (table, name): (alignment, distance + value.offset)
                for (table, holder), (alignment, distance) in self.permits.items()
                if value.offset is not None and holder == value.names[0]
            }
            self.permits = {key: fact for key, fact in self.permits.items() if key[1] != name}
            self.permits.update(moved)
        return self.learn(name, value.low, value.high, value.alignment)

    def hold(self, value: Value) -> Value:
        """The value as a variable or a constant, so that it can be used twice."""
        if value.is_constant or value.is_variable:
            return self.current(value)
        return self.copy(value)

    def copy(self, value: Value) -> Value:
        self.temps += 1
        return self.assign(f"t{self.temps}", value)

    def stable(self, value: Value) -> Value:
        """The value in a form whose bounds survive the reduction of the variables it reads."""
        if all(self.read(name).is_reduced for name in value.names):
            return value
        return self.hold(value)

    def reduce(self, value: Value) -> Value:
        """The value as an unsigned 32-bit number."""
        value = self.current(value)
        if value.low == value.high:
            return constant(value.low & MASK)
        if value.is_reduced:
            return value
        is_wide = value.high > _SURELY_WIDE
        if is_wide and not value.is_variable:
            return expression(f"{value.text} & {MASK}", 0, MASK, value, alignment=value.alignment)
        name = self.hold(value).text
        # Masking makes a new integer, which costs as much as ten comparisons.
        tests = [f"{name} > {ONE_DIGIT}"] * (value.high > MASK) + [f"{name} < 0"] * (value.low < 0)
        self.emit(f"{name} &= {MASK}" if is_wide else f"if {' or '.join(tests)}: {name} &= {MASK}")
        return self.learn(name, 0, MASK, value.alignment)

    def signed(self, value: Value) -> Value:
        value = self.current(value)
        if value.low >= -SIGN and value.high < SIGN:
            return value
        if value.low == value.high:
            return constant((value.low + SIGN & MASK) - SIGN)
        value = self.hold(value)
        name = value.text
        if name not in self.signed_copies:
            wrapped = f"({name} + {SIGN} & {MASK}) - {SIGN}"
            if value.low >= -SIGN and value.high <= MASK:
                text = f"{name} if {name} < {SIGN} else {name} - {1 << 32}"
            else:
                text = f"{name} if {name} < {SIGN} and {name} >= {-SIGN} else {wrapped}"
            self.signed_copies[name] = self.copy(Value(text, -SIGN, SIGN - 1, (name,))).text
        return self.read(self.signed_copies[name])

    def write_out_readers(self, name: str) -> None:
        """Make the deferred assignments that read a variable, before it changes."""
        if self.deferred:
            for flag in [flag for flag, value in self.deferred.items() if name in value.names]:
                self.write_out(flag)

    def write_out(self, flag: str) -> None:
        value = self.current(self.deferred.pop(flag))
        self.emit(f"{flag} = {value.bare}")
        self.written.add(flag)
        self.signed_copies.pop(flag, None)
        self.learn(flag, value.low, value.high)

    def write_out_flags(self) -> None:
        for flag in list(self.deferred):
            self.write_out(flag)

    def reduce_registers(self, live: int) -> set[str]:
        """Reduce those whose bit is set. Returns the others that would have needed it."""
        unreduced = set()
        for number, name in enumerate(REGISTERS):
            value = self.known.get(name)
            if value and not value.is_reduced:
                if live >> number & 1:
                    self.reduce(value)
                else:
                    unreduced.add(name)
        return unreduced
