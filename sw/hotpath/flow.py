"""The guest's control flow, as far as the object code and the branch profile tell it."""

from collections.abc import Callable
from typing import NamedTuple

from systemorph.sw.hotpath.branches import BranchProfile
from systemorph.sw.hotpath.tables import Kind
from systemorph.sw.isa.ir import Cond, Const, Flow, Instruction, Op

_DEEPEST_CALLS = 4
_MOST_TARGETS = 6  # of one indirect branch
_UNSEEN = 0.3  # the weight of an outcome that has not happened yet
_JUMPS = (Op.JUMP, Op.EXCHANGE)
# The IR lists the operations that only the DAP runs last.
_ARRAY_OPS = frozenset(op for op in Op if op.value < Op.SOFTWARE_INTERRUPT.value)


class Point(NamedTuple):
    """An instruction, with the Thumb state in bit 0, and the calls that led to it."""

    address: int
    returns: tuple[int, ...] = ()


class Way(NamedTuple):
    target: int | None  # None if no branch is taken
    point: Point
    probability: float
    seen: bool = True


class FlowGraph:
    """`fetch` gives the unpatched instruction at an address, or None outside plain memory."""

    def __init__(self, profile: BranchProfile, fetch: Callable[[int], Instruction | None]) -> None:
        self._profile = profile
        self.fetch = fetch
        self._ways: dict[Point, list[Way]] = {}

    def ways(self, point: Point) -> list[Way]:
        """Likeliest first. There are none from an instruction that the array cannot run."""
        if point not in self._ways:
            self._ways[point] = sorted(self._find(point), key=lambda way: -way.probability)
        return self._ways[point]

    def _find(self, point: Point) -> list[Way]:
        instruction = self.fetch(point.address)
        if instruction is None or any(uop.op not in _ARRAY_OPS for uop in instruction.uops):
            return []
        following = point.address + instruction.size
        if not instruction.uops or instruction.uops[-1].op not in _JUMPS:
            return [Way(None, Point(following, point.returns), 1.0)]

        seen = self._profile.targets(point.address)
        weights = dict(seen)
        conditional = instruction.cond is not Cond.AL
        destination = instruction.uops[-1].sources[0]
        direct = instruction.uops[-1].op is Op.JUMP and isinstance(destination, Const)
        if not seen and (conditional or not direct):
            return []
        if direct and isinstance(destination, Const):
            weights.setdefault(destination.value & -instruction.size | instruction.thumb, _UNSEEN)
        if conditional:
            weights.setdefault(following, _UNSEEN)

        kind = self._profile.kind(point.address)
        calls = kind == Kind.CALL or instruction.flow is Flow.CALL
        returns = point.returns
        if calls and len(returns) == _DEEPEST_CALLS:
            return []
        if returns and not (calls or direct) and (kind == Kind.RETURN or returns[-1] in weights):
            # The profile mixes all callers. Here the caller is known.
            taken_to = [target for target in weights if target != following]
            if returns[-1] in weights or any(map(self._follows_call, taken_to[:1])):
                skips = conditional and following != returns[-1]
                not_taken = {following: weights.pop(following)} if skips else {}
                weights = {returns[-1]: sum(weights.values()), **not_taken}
            returns = returns[:-1]

        total = sum(weights.values())
        ways = []
        for target in sorted(weights, key=lambda target: -weights[target])[:_MOST_TARGETS]:
            taken = not conditional or target != following
            stack = (*returns, following) if calls else returns
            onward = Point(target, stack if taken else point.returns)
            known = target in seen or not conditional
            ways.append(Way(target if taken else None, onward, weights[target] / total, known))
        return ways

    def _follows_call(self, address: int) -> bool:
        """Thumb's switch helpers return past a table instead."""
        before = self.fetch(address - (2 if address & 1 else 4))
        return before is not None and before.flow is Flow.CALL
