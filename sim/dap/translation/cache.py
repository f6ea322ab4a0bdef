"""When to translate, what has been translated, and running it."""

from collections import Counter
from dataclasses import dataclass
from functools import partial
from types import TracebackType

from systemorph.sim.dap.fetch import Fetcher
from systemorph.sim.dap.memory import Guard, Memory
from systemorph.sim.dap.processor import Processor
from systemorph.sim.dap.timing.fixed import Timing
from systemorph.sim.dap.trace import BranchTrace
from systemorph.sim.dap.translation.accesses import AccessChecks, HandBack, WrongGuess
from systemorph.sim.dap.translation.charges import charges_for
from systemorph.sim.dap.translation.code import REGISTERS
from systemorph.sim.dap.translation.flags import FLAG_VARIABLES, UNPACKED_FLAGS, pack_flags
from systemorph.sim.dap.translation.function import FunctionWriter, RegionFunction, Translation
from systemorph.sim.dap.translation.loops import LoopPlanner
from systemorph.sim.dap.translation.regions import Profile, grow_region
from systemorph.sim.dap.translation.steps import StepWriter
from systemorph.sw.isa.ir import MASK
from systemorph.sw.ranges import Range, merge_ranges

# Each step is taken once the time it would have saved is about what it costs.
TRANSLATE_AFTER = 16
_REGROW_FACTOR = 160
_HAND_BACKS_TOLERATED = 16
_SAMPLE_EVERY = 3

_FIRST_LENGTH = 200
_REGROWN_LENGTH = 500
_FAR = (1 << 30) - 1  # CPython compares small integers faster


@dataclass(slots=True)
class _Entry:
    function: RegionFunction
    tree: int
    margin: int
    translation: Translation
    calls_to_regrow: int


class TranslationCache:
    """A first region stops where others begin. One that is entered often grows through them."""

    def __init__(
        self,
        processor: Processor,
        memory: Memory,
        fetcher: Fetcher,
        timing: Timing,
        trace: BranchTrace | None,
        profile: Profile,
        translate_after: int | None,
    ) -> None:
        self.version = 0
        self.handed_back = False
        """Whether the next instruction is one that translated code could not run."""
        self._processor = processor
        self._memory = memory
        self._fetcher = fetcher
        self._timing = timing
        self._trace = trace
        self._translate_after = translate_after
        self._profile = profile
        self.note_jump = self._profile.note_jump
        self._entries: dict[int, _Entry] = {}
        self._guards: dict[Translation, list[Guard]] = {}
        self._ranges: list[Range] | None = []
        self._regrowths: Counter[int] = Counter()
        self._hand_backs: Counter[int] = Counter()
        self._loops = LoopPlanner(memory, profile.visits)
        self._guessed_wrong = False
        self._pages_opened = 0
        memory.on_floor_raised = self.drop_all
        self._lazy_flags = list(UNPACKED_FLAGS[0])
        self._environment: dict[str, object] = {
            "processor": processor,
            "registers": processor.registers,
            "lazy_flags": self._lazy_flags,
            "records": trace.records if trace else None,
            "pack_flags": pack_flags,
            "HandBack": HandBack,
            "WrongGuess": WrongGuess,
            "buffer": memory.buffer,
            "readable": memory.readable,
            "readable_around": memory.readable_around,
            "writable": memory.writable,
            "writable_around": memory.writable_around,
        }

    def visit(self, location: int, limit: int) -> bool:
        """At the start of a block, run translated code if any can end before cycle `limit`."""
        entry = self._entries.get(location)
        if entry is None:
            visits = self._profile.visits[location] = self._profile.visits.get(location, 0) + 1
            if visits % _SAMPLE_EVERY == 0:
                self._loops.sample(location, self._processor.registers)
            if self._translate_after is not None and visits > self._translate_after:
                self._translate(location, regrow=False)
        elif entry.calls_to_regrow <= 0:
            self._translate(location, regrow=True)
        entry = self._entries.get(location)
        if entry is None or self._processor.cycles + entry.margin >= limit:
            return False
        self._run(entry, limit)
        return True

    def review_hand_back(self, location: int) -> None:
        """After the interpreter has run it: stop trusting a check that fails again and again."""
        self.handed_back = False
        if not self._guessed_wrong and self._memory.pages_opened == self._pages_opened:
            self._hand_backs[location] += 1
            if self._hand_backs[location] == _HAND_BACKS_TOLERATED:
                self._profile.near_edges.add(location)
                self.drop_containing(location)

    def drop_containing(self, location: int) -> None:
        for translation in [each for each in self._guards if location in each.locations]:
            self._drop(translation)

    def drop_all(self) -> None:
        for translation in list(self._guards):
            self._drop(translation)

    def ranges(self) -> list[Range]:
        if self._ranges is None:
            self._ranges = merge_ranges(span for each in self._guards for span in each.ranges)
        return self._ranges

    def _run(self, entry: _Entry, limit: int) -> None:
        processor, find = self._processor, self._entries.get
        now = processor.cycles
        stalls = now - processor.instructions
        if now + entry.margin < _FAR < limit:
            limit = _FAR
        self._lazy_flags[:] = UNPACKED_FLAGS[processor.flags]
        if self._trace:
            self._trace.advance(now)
        try:
            while True:
                entry.calls_to_regrow -= 1
                location, now, stalls = entry.function(
                    entry.tree, now, stalls, limit - entry.margin
                )
                following = find(location)
                if not following or now + following.margin >= limit:
                    break
                entry = following
                if entry.calls_to_regrow <= 0:
                    break
        except (HandBack, IndexError) as error:
            assert error.__traceback__ and error.__traceback__.tb_next
            location, now, stalls = self._recover(entry.translation, error.__traceback__.tb_next)
            self._guessed_wrong = isinstance(error, WrongGuess)
            if self._guessed_wrong and self._loops.note_miss(location, processor.registers):
                self.drop_containing(location)
        processor.pc = location & ~1
        processor.thumb = location & 1 == 1
        processor.flags = pack_flags(*self._lazy_flags)  # type: ignore[arg-type]
        processor.cycles = now
        if self._trace:
            self._trace.end = now
        processor.instructions = now - stalls

    def _recover(self, translation: Translation, traceback: TracebackType) -> tuple[int, int, int]:
        """Reading the dead frame here means that a check needs no code to leave by."""
        checkpoint = translation.checkpoints[traceback.tb_lineno]
        variables = dict(traceback.tb_frame.f_locals)
        self._processor.registers = [variables[name] & MASK for name in REGISTERS]
        self._lazy_flags[:] = [
            eval(checkpoint.deferred[name].text, variables)
            if name in checkpoint.deferred
            else variables[name]
            for name in FLAG_VARIABLES
        ]
        now = variables["now"]
        if self._trace:
            self._trace.records.append(self._trace.path(checkpoint.events, checkpoint.cycles))
        self.handed_back = True
        self._pages_opened = self._memory.pages_opened
        return checkpoint.location, now + checkpoint.cycles, variables["stalls"] + checkpoint.stalls

    def _translate(self, head: int, regrow: bool) -> None:
        threshold = self._translate_after or 1
        blocks = grow_region(
            head,
            self._fetcher,
            self._profile,
            min_visits=(threshold + 7) // 8,
            max_length=_REGROWN_LENGTH if regrow else _FIRST_LENGTH,
            stop_at=() if regrow else self._entries,
        )
        if regrow:
            self._regrowths[head] += 1
            entry = self._entries[head]
            entry.calls_to_regrow = self._calls_to_regrow(head)
            if blocks.keys() <= entry.translation.nodes:
                return
        if not blocks:
            return

        steps = StepWriter(
            self._memory,
            AccessChecks(self._memory, self._profile),
            charges_for(self._timing),
            track_stack=self._processor.lowest_sp > 0,
        )
        writer = FunctionWriter(blocks, steps, self._trace, self._loops)
        translation, floors = writer.translate(self._environment), self._memory.write_floors.copy()
        drop = partial(self._drop, translation)
        self._guards[translation] = [self._memory.guard(*span, drop) for span in translation.ranges]
        replaced = {
            self._entries[at].translation for at in translation.entries if at in self._entries
        }
        for location, tree in translation.entries.items():
            self._entries[location] = _Entry(
                translation.function,
                tree,
                translation.margin,
                translation,
                self._calls_to_regrow(location),
            )
        for old in replaced:
            if not any(self._enters(location, old) for location in old.entries):
                self._drop(old)
        if floors != self._memory.write_floors:  # raised by its own guards
            self._drop(translation)
        self._changed()

    def _enters(self, location: int, translation: Translation) -> bool:
        return location in self._entries and self._entries[location].translation is translation

    def _calls_to_regrow(self, location: int) -> int:
        return (self._translate_after or 1) * _REGROW_FACTOR << 2 * self._regrowths[location]

    def _drop(self, translation: Translation) -> None:
        for guard in self._guards.pop(translation, ()):
            self._memory.release(guard)
        for location in translation.entries:
            if self._enters(location, translation):
                del self._entries[location]
                # Code that keeps changing has to warm up again each time.
                self._profile.visits[location] = (self._translate_after or 0) // 2
        self._changed()

    def _changed(self) -> None:
        self.version += 1
        self._ranges = None
