"""When to translate, and what has been translated.

A module costs about a millisecond however small it is, so blocks are translated in batches.
"""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from systemorph.sim.dap.fetch import PIPELINE_DEPTH, Fetcher, Step
from systemorph.sim.dap.memory import BusError, Guard, Memory
from systemorph.sim.dap.processor import Processor
from systemorph.sim.dap.timing.fixed import Timing
from systemorph.sim.dap.translation.blocks import Block, BlockWriter
from systemorph.sim.dap.translation.charges import charges_for
from systemorph.sim.dap.translation.polling import Polls
from systemorph.sim.dap.translation.recording import Recorder
from systemorph.sim.dap.translation.runner import Runner
from systemorph.sw.isa.ir import Cond
from systemorph.sw.ranges import Range, merge_ranges

# Each step is taken once the time that it would have saved is about what it costs.
TRANSLATE_AFTER = 16  # runs of a block, about
_JOINS_SOONER = 8  # times; a block is then put down for the next batch
_BATCH_FACTOR = 220  # times those runs: instructions interpreted in such blocks, before a batch
_VISIT_COST = 3  # instructions that take as long as coming to a block
_POLL_AFTER = 16  # stops of one load
_WORTH_ENTERING = 6  # instructions; fewer are interpreted sooner than translated code is entered
_MOST_PASSED_OVER = 64  # visits to an entry whose runs are always that short
_MOST_DOUBLINGS = 8  # of the runs that a block needs after its code has changed
_RETRY_AFTER = 1024  # runs of what could not begin a block

_MAX_BLOCK_LENGTH = 32  # more makes fewer blocks, and leaves more to interpret before a limit


class _Translation(NamedTuple):
    block: Block
    end: int
    """The location after its last instruction."""
    guard: Guard
    code: bytes


class TranslationCache:
    """`recorders` may change only just before `drop_all`."""

    def __init__(
        self,
        processor: Processor,
        memory: Memory,
        fetcher: Fetcher,
        timing: Timing,
        recorders: Sequence[Recorder],
        stack_pointer: int,
        translate_after: int | None,
    ) -> None:
        self.version = 0
        self._processor, self._memory, self._fetcher = processor, memory, fetcher
        self._translate_after = translate_after and -(-translate_after // _JOINS_SOONER)
        self._polls = Polls(memory)
        followed = stack_pointer if processor.lowest_sp else None
        self._writer = BlockWriter(
            memory, charges_for(timing, memory), recorders, self._polls, followed
        )
        self._runner = Runner(processor, memory, recorders, self._writer.sites, self._polls)
        self.entries = self._runner.entries
        """The locations at which `run` can start."""
        self._translations: dict[int, _Translation] = {}
        self._visits: dict[int, int] = {}
        self._wanted: dict[int, int] = {}
        """The blocks of the next batch, with what one run of each costs, in instructions."""
        self._delayed = 0
        self._left_for = -1
        self._short_runs: dict[int, int] = {}
        self._passed_over: dict[int, int] = {}
        self._rewrites: Counter[int] = Counter()
        self._stops: Counter[int] = Counter()
        self._ranges: list[Range] | None = []

    def visit(self, location: int) -> bool:
        """Count a run of a block that is no entry. Returns whether it has become one."""
        if self._translate_after is None:
            return False
        visits = self._visits[location] = self._visits.get(location, 0) + 1
        # What hot code leads to is mostly a rarer way through it, and will run again.
        if visits <= (0 if location == self._left_for else self._translate_after):
            return False
        if location not in self._wanted:
            self._wanted[location] = _VISIT_COST + len(self._read_block(location))
        self._delayed += self._wanted[location]
        if self._delayed >= self._translate_after * _BATCH_FACTOR:
            self._translate_batch()
        return location in self.entries

    def run(self, location: int, limit: int) -> int | None:
        """From an entry, and never past the boundary at which cycle `limit` is reached.

        If the interpreter must go on, returns the cycle up to which: at least for one instruction.
        """
        processor = self._processor
        if self._passed_over.get(location):
            self._passed_over[location] -= 1
            return limit
        before = processor.instructions
        site = self._runner.run(location, limit)
        if processor.instructions - before >= _WORTH_ENTERING:
            self._short_runs.pop(location, None)
        elif self._translate_after:
            runs = self._short_runs[location] = self._short_runs.get(location, 0) + 1
            self._passed_over[location] = min(runs // 4, _MOST_PASSED_OVER)
        if site is None:
            self._left_for = processor.pc | processor.thumb
            return None
        step = site.step
        if not site.instructions:
            lead = self._translations[step.location].block.lead
            if processor.cycles + lead >= limit:
                return limit
        if step.instruction.accesses == 1 and not step.stores:
            self._stops[step.location] += 1
            if self._stops[step.location] % _POLL_AFTER == 0:
                self._consider_polling(step.location)
        return 0

    def drop_containing(self, location: int) -> None:
        for start in range(location, location - 4 * _MAX_BLOCK_LENGTH, -2):
            if start in self._translations and location < self._translations[start].end:
                self._drop(start)

    def drop_all(self) -> None:
        for location in list(self._translations):
            self._drop(location)

    def ranges(self) -> list[Range]:
        if self._ranges is None:
            guards = (each.guard for each in self._translations.values())
            self._ranges = merge_ranges((guard.start, guard.end) for guard in guards)
        return self._ranges

    def _consider_polling(self, location: int) -> None:
        device = self._memory.device_at(self._runner.last_address)
        if device and device.foresee and location not in self._polls.sites:
            self._polls.sites.add(location)
            self.drop_containing(location)

    def _translate_batch(self) -> None:
        for location in sorted(self._wanted):
            while location not in self._translations:
                if not (steps := self._read_block(location)):
                    self._visits[location] = -_RETRY_AFTER if self._translate_after else 0
                    break
                self._translate(steps)
                if len(steps) == _MAX_BLOCK_LENGTH and steps[-1].kind is None:
                    location = steps[-1].following  # the rest of a long block is as hot
        self._wanted.clear()
        self._delayed = 0
        self._runner.link()

    def _read_block(self, location: int) -> list[Step]:
        steps: list[Step] = []
        fetch, patches, polled = self._fetcher.fetch, self._fetcher.patches, self._polls.sites
        while location not in patches and len(steps) < _MAX_BLOCK_LENGTH:
            try:
                step = fetch(location)
            except BusError:
                break
            if step.is_system or (steps and location in polled):
                break
            if steps and step.start - steps[0].start != location - steps[0].location:
                break  # a mirror has wrapped round
            steps.append(step)
            if step.kind is not None:
                break
            location = step.following
        return steps

    def _translate(self, steps: Sequence[Step]) -> None:
        """The guard takes in what has been fetched ahead, unless a jump is sure to discard it."""
        location, last = steps[0].location, steps[-1]
        start, size = steps[0].start, last.instruction.size
        jumps = last.kind is not None and last.instruction.cond is Cond.AL
        end = last.start + size + (0 if jumps else size * PIPELINE_DEPTH)
        guard = self._memory.guard(start, end, partial(self._check_code, location))
        block = self._writer.write(steps)
        code = self._memory.buffer[start:end]
        self._translations[location] = _Translation(block, last.following, guard, code)
        self._runner.add(location, block)
        self._changed()

    def _check_code(self, location: int) -> None:
        _, _, guard, code = self._translations[location]
        if self._memory.buffer[guard.start : guard.end] != code:
            self._drop(location)
            self._rewrites[location] += 1
            doublings = min(2 * self._rewrites[location], _MOST_DOUBLINGS)
            self._visits[location] = -((self._translate_after or 0) << doublings)

    def _drop(self, location: int) -> None:
        block, _, guard, _ = self._translations.pop(location)
        self._memory.release(guard)
        self._runner.remove(location)
        self._wanted.pop(location, None)
        self._writer.forget(block)
        self._changed()

    def _changed(self) -> None:
        self.version += 1
        self._ranges = None
