"""What a loop may assume of its registers, so that its body needs few checks.

An assumption is a guess from the values seen at the loop's head: that a pointer is aligned and well
inside RAM, or that a number is small. It is tested before the loop. After each iteration only the
part that the body's bounds do not prove is tested again. A wrong guess costs time and nothing else.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import inf
from typing import NamedTuple

from systemorph.sim.dap.fetch import Step
from systemorph.sim.dap.memory import REACH, Memory
from systemorph.sim.dap.translation.code import REGISTERS, SIGN, Path
from systemorph.sim.dap.translation.regions import Block, Node
from systemorph.sw.isa.ir import Cond, Flags, Op, Operand, Reg, signed

_MAX_SAMPLES = 24
_MISSES_TOLERATED = 6
_GUESSES = 3
_TRIPS_TO_ASSUME = 2
_TRIPS_TO_UNROLL = 8
_UNROLLED_LENGTH = 28
_MAX_COPIES = 4

_SMALL = 1 << 20
_SLACK = 64  # for a pointer that steps down before it is used
_HEADROOM_SHARE = 512  # of a range of RAM, for an index added to a pointer
_SUMS = (Op.MOV, Op.ADD, Op.SUB)
_SCALINGS = (Op.LSL, Op.ASR, Op.MUL)
_SIGNED_TESTS = (Cond.MI, Cond.PL, Cond.GE, Cond.LT, Cond.GT, Cond.LE)


class Assumption(NamedTuple):
    name: str
    low: int
    high: int
    alignment: int


class _Use(NamedTuple):
    alignment: int = 1
    stores: bool = False
    is_address: bool = False


@dataclass(frozen=True, slots=True)
class Loop:
    """A tree that leads back to its root. Its `copies` share their counting and recording."""

    head: Node
    assumptions: Sequence[Assumption] = ()
    copies: int = 1

    def assume(self, path: Path) -> None:
        for assumption in self.assumptions:
            path.learn(*assumption)

    def checks(self, path: Path) -> list[str]:
        """Tests that all fail if the assumptions hold here."""
        tests = []
        for name, low, high, alignment in self.assumptions:
            value = path.read(name)
            if low < 0 and SIGN <= value.high < 4 * SIGN:
                value = path.assign(name, path.signed(value))
            tests += [f"{name} > {high}"] * (value.high > high)
            tests += [f"{name} < {low}"] * (value.low < low)
            tests += [f"{name} & {alignment - 1}"] * (value.alignment < alignment)
        return tests


class LoopPlanner:
    def __init__(self, memory: Memory, visits: Counter[int]) -> None:
        self._memory = memory
        self._visits = visits
        self._samples: defaultdict[int, deque[list[int]]] = defaultdict(
            lambda: deque(maxlen=_MAX_SAMPLES)
        )
        self._trips: dict[int, float] = {}
        self._misses: Counter[int] = Counter()

    def sample(self, location: int, registers: list[int]) -> None:
        self._samples[location].append(registers.copy())

    def note_miss(self, head: int, registers: list[int]) -> bool:
        """Returns whether it is time for a new guess, which covers these values too."""
        self.sample(head, registers)
        self._misses[head] += 1
        return self._misses[head] % _MISSES_TOLERATED == 0

    def plan(self, tree: dict[Node, Block]) -> Loop | None:
        """The tree's nodes come parents first."""
        head = next(iter(tree))
        body: dict[Node, Block] = {}
        for node, block in reversed(tree.items()):
            if any(each == head or each in body for each in block.successors):
                body[node] = block
        if not body:
            return None

        successors = [each for block in body.values() for each in block.successors]
        exits = sum(self._visits[each[0]] for each in successors if each not in body)
        # Visits to translated code are not counted, so only the first estimate is good.
        trips = self._trips.setdefault(head[0], self._visits[head[0]] / exits if exits else inf)
        samples = self._samples[head[0]]
        has_given_up = self._misses[head[0]] >= _GUESSES * _MISSES_TOLERATED
        if trips < _TRIPS_TO_ASSUME or has_given_up or not samples:
            return Loop(head)

        uses = _find_uses(step for block in reversed(body.values()) for step in block.steps)
        guesses = (
            _guess(REGISTERS[number], [sample[number] for sample in samples], use, self._memory)
            for number, use in uses.items()
        )
        copies = 1
        # Two ways back would double the code with each copy, and a switch would nest too deep.
        is_simple = successors.count(head) == 1 and all(len(b.taken) < 2 for b in tree.values())
        if trips >= _TRIPS_TO_UNROLL and is_simple:
            length = sum(len(block.steps) for block in tree.values())
            copies = max(1, min(_UNROLLED_LENGTH // length, _MAX_COPIES))
        return Loop(head, [guess for guess in guesses if guess], copies)


def _find_uses(steps: Iterable[Step]) -> dict[int, _Use]:
    """The registers whose values at the head go into an address or are read as signed."""
    # For each operand, the registers that it comes from, and whether unscaled.
    origins: dict[Operand, dict[int, bool]] = {Reg(n): {n: True} for n in range(len(REGISTERS))}
    compared: dict[int, bool] = {}
    uses: dict[int, _Use] = {}
    for step in steps:
        if step.instruction.cond in _SIGNED_TESTS:
            uses = dict.fromkeys(compared, _Use()) | uses
        for op, target, sources, flags, access in step.instruction.uops:
            inputs = origins.get(sources[0], {})
            if access:
                for number, unscaled in inputs.items():
                    alignment, stores, _ = uses.get(number, _Use())
                    alignment = max(alignment, access.size if unscaled else 1)
                    uses[number] = _Use(alignment, stores or op is Op.STORE, is_address=True)
            elif op is Op.ASR:
                uses = dict.fromkeys(inputs, _Use()) | uses
            if op in _SUMS:
                inputs = inputs | origins.get(sources[-1], {})
            else:
                inputs = dict.fromkeys(inputs, False) if op in _SCALINGS else {}
            if flags is not Flags.NONE:
                compared = inputs
            if target:
                origins[target] = inputs
    return uses


def _guess(name: str, values: list[int], use: _Use, memory: Memory) -> Assumption | None:
    alignment = 1 if any(value % use.alignment for value in values) else use.alignment
    for (start, end), floor in zip(memory.ram_ranges(), memory.write_floors, strict=True):
        low = (floor if use.stores else start + REACH) + _SLACK
        high = end - 2 * REACH - (end - start) // _HEADROOM_SHARE
        if low <= min(values) and max(values) < high:
            return Assumption(name, low, high, alignment)
    values = [signed(value) for value in values]
    if max(map(abs, values)) < _SMALL >> 2:
        is_index = use.is_address and min(values) >= 0
        return Assumption(name, 0 if is_index else -_SMALL, _SMALL, alignment)
    return None
