"""The modulo reservation table: what is taken of each site, output, input and register file."""

from typing import Any

from systemorph.rtl.dna_fabric.words import REGISTER_FILE, Unit
from systemorph.sw.synthesis.mapping.binding import Binding, Capture, Feed, Input
from systemorph.sw.synthesis.mapping.netlist import Port, Task
from systemorph.sw.synthesis.mapping.sites import Site

_ABSENT = object()
_LONGEST_HOLD = 12  # clocks; more saves further words, and keeps ALUs from other work


class Reservations:
    """A method that fails may leave part of its work done: `undo` to an earlier `mark`."""

    def __init__(self, interval: int, *, frugal: bool = False) -> None:
        """If `frugal`, an ALU holds its output for a reader, to save the word of a capture."""
        self.frugal = frugal
        self.binding = Binding(interval)
        self._interval = interval
        self._journal: list[tuple[dict[Any, Any], Any, Any]] = []
        self._issued: dict[tuple[Site, int], Task] = {}
        self._shown: dict[tuple[Site, int], Task] = {}  # whose result an output must show
        # The output that an input's wire picks, and for which of its clocks. None is zero.
        self._picked: dict[tuple[Site, Port, int], tuple[Task, int] | None] = {}
        self._words: dict[Site, int] = {}  # a bit for each phase that needs one
        self._files: dict[Input, int] = {}  # see `_arc`

    def mark(self) -> int:
        return len(self._journal)

    def undo(self, mark: int) -> None:
        while len(self._journal) > mark:
            table, key, old = self._journal.pop()
            if old is _ABSENT:
                del table[key]
            else:
                table[key] = old

    def set(self, table: dict[Any, Any], key: Any, value: Any) -> None:
        self._journal.append((table, key, table.get(key, _ABSENT)))
        table[key] = value

    def words(self, site: Site) -> int:
        return self._words.get(site, 0).bit_count()

    def is_free(self, task: Task, site: Site, time: int) -> bool:
        interval = self._interval
        if task.latency and (site, (time + task.latency) % interval) in self._shown:
            return False
        for clock in range(time, time + task.issue):
            if (site, clock % interval) in self._issued:
                return False
        return self._has_word(site, time % interval)

    def occupy(self, task: Task, site: Site, time: int) -> None:
        """The caller has seen that it `is_free`."""
        for clock in range(time, time + task.issue):
            self.set(self._issued, (site, clock % self._interval), task)
        if task.latency:
            self.set(self._shown, (site, (time + task.latency) % self._interval), task)
        self._take_word(site, time % self._interval)
        self.set(self.binding.times, task, time)
        self.set(self.binding.sites, task, site)

    def pick(self, site: Site, port: Port, clock: int, source: Task | None) -> bool:
        """Point an input's wire at a task's output, or at zero. The task need not be placed yet."""
        key, choice = (site, port, clock % self._interval), source and (source, clock)
        if self._picked.get(key, choice) != choice:
            return False
        self.set(self._picked, key, choice)
        return True

    def connect(self, source: Task, site: Site, port: Port, time: int) -> Feed | None:
        """Bring a placed task's result to an input for clock `time`. Failing changes nothing."""
        binding, interval = self.binding, self._interval
        origin, ready = binding.sites[source], binding.times[source] + source.latency
        if time < ready or origin.index not in site.sources[port]:
            return None
        kept = binding.captures.get((site, port, source))
        if kept and kept.clock < time and self._keep(site, port, source, kept.clock, time):
            return Feed(source, buffered=True)

        # Taking the value early leaves its producer free, unless that holds it anyway.
        held = time - ready < interval and self._shown.get((origin, time % interval)) is source
        if self.frugal and origin.unit is Unit.ELEMENT and not held:
            users = (self._shown.get((origin, at), source) for at in range(ready, time + 1))
            held = time < min(interval, ready + _LONGEST_HOLD) and all(it is source for it in users)
        for clock in range(ready, min(time + 1, ready + interval)):
            if self._shown.get((origin, clock % interval), source) is not source:
                break
            for taken in (time, clock) if held and clock == ready < time else (clock,):
                if self._take(source, site, port, taken, time):
                    for shown in range(ready + 1, taken + 1):
                        self.set(self._shown, (origin, shown % interval), source)
                    return Feed(source, buffered=taken < time)
        return None

    def _take(self, source: Task, site: Site, port: Port, clock: int, time: int) -> bool:
        phase = clock % self._interval
        if self._picked.get((site, port, phase), (source, clock)) != (source, clock):
            return False
        if clock < time:
            if not (site.buffered and self._has_word(site, phase)):
                return False
            if not self._keep(site, port, source, clock, time):
                return False
            self._take_word(site, phase)
        return self.pick(site, port, clock, source)

    def _keep(self, site: Site, port: Port, source: Task, clock: int, time: int) -> bool:
        """Find the value an entry from `clock` to its last read, in place of any that it has."""
        taken = self._files.get((site, port), 0)
        if old := self.binding.captures.get((site, port, source)):
            if clock > old.clock:  # its first readers would come too early
                return False
            taken, time = taken & ~self._arc(old), max(time, old.last_read)
        if time - clock > REGISTER_FILE * self._interval:
            return False
        for offset in range(REGISTER_FILE):
            capture = Capture(clock, time, (clock // self._interval - offset) % REGISTER_FILE)
            if not taken & (arc := self._arc(capture)):
                self.set(self._files, (site, port), taken | arc)
                self.set(self.binding.captures, (site, port, source), capture)
                return True
        return False

    def _arc(self, capture: Capture) -> int:
        """A rotating file is one circle of entries times phases, on which a lifetime is an arc.

        See Rau, Lee, Tirumalai and Schlansker, "Register allocation for software pipelined loops".
        """
        circle = REGISTER_FILE * self._interval
        start = (capture.clock - capture.entry * self._interval) % circle
        arc = (1 << capture.last_read - capture.clock) - 1 << start
        return (arc | arc >> circle) & (1 << circle) - 1

    def _has_word(self, site: Site, phase: int) -> bool:
        return (self._words.get(site, 0) | 1 << phase).bit_count() <= site.slots

    def _take_word(self, site: Site, phase: int) -> None:
        self.set(self._words, site, self._words.get(site, 0) | 1 << phase)
