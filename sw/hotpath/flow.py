"""The guest's control flow, as far as the object code and the branch profile tell it."""

from functools import cache
from typing import NamedTuple

from systemorph.sw.hotpath.branches import BranchProfile
from systemorph.sw.hotpath.tables import Kind
from systemorph.sw.hotpath.waiting import closes_wait_loop
from systemorph.sw.isa.instruction_set import InstructionSet, Read
from systemorph.sw.isa.ir import DAP_OPS, Cond, Const, Flow, Instruction, Op
from systemorph.sw.isa.location import Location

DEEPEST_CALLS = 4  # that are inlined; more covers longer call chains, with more copies of code
_MOST_TARGETS = 6  # of one indirect branch; each costs a comparison, and the rest a replay
_UNSEEN = 0.3  # the count of an arc not yet taken; more distrusts a short profile
_JUMPS = (Op.JUMP, Op.EXCHANGE)


class Point(NamedTuple):
    """An instruction, and the calls that led to it."""

    location: Location
    returns: tuple[Location, ...] = ()


class Arc(NamedTuple):
    target: Location | None  # None if no branch is taken
    point: Point
    probability: float
    seen: bool = True


def _jumps(instruction: Instruction) -> bool:
    return bool(instruction.uops) and instruction.uops[-1].op in _JUMPS


class FlowGraph:
    """`read` gives the guest's memory without any patch."""

    def __init__(self, profile: BranchProfile, isa: InstructionSet, read: Read) -> None:
        self._profile = profile
        self._isa = isa
        self.fetch = cache(lambda location: isa.fetch(location, read))
        self._arcs: dict[Point, list[Arc]] = {}

    def arcs(self, point: Point) -> list[Arc]:
        """Likeliest first. There are none from an instruction that the array cannot run."""
        return self.every_arc(point)[:_MOST_TARGETS]

    def every_arc(self, point: Point) -> list[Arc]:
        if point not in self._arcs:
            self._arcs[point] = sorted(self._find(point), key=lambda arc: -arc.probability)
        return self._arcs[point]

    def always_jumps(self, instruction: Instruction) -> bool:
        return instruction.cond is Cond.AL and _jumps(instruction)

    def is_computed(self, point: Point) -> bool:
        """Whether this jumps by a value that the calls which led to it do not tell."""
        instruction = self.fetch(point.location)
        if instruction is None or not _jumps(instruction):
            return False
        targets = [arc.target for arc in self.every_arc(point) if arc.target is not None]
        is_direct = isinstance(instruction.uops[-1].sources[0], Const)
        return not is_direct and (not targets or tuple(targets) != point.returns[-1:])

    def _find(self, point: Point) -> list[Arc]:
        instruction = self.fetch(point.location)
        if instruction is None or any(uop.op in DAP_OPS for uop in instruction.uops):
            return []
        following = instruction.following
        if not _jumps(instruction):
            return [Arc(None, Point(following, point.returns), 1.0)]
        seen = self._profile.targets(point.location)
        # On the array, waiting would pass for work done faster.
        if seen.keys() != {following} and closes_wait_loop(instruction, self.fetch):
            return []

        weights = dict(seen)
        conditional = instruction.cond is not Cond.AL
        destination = instruction.uops[-1].sources[0]
        direct = instruction.uops[-1].op is Op.JUMP and isinstance(destination, Const)
        if not seen and (conditional or not direct):
            return []
        if direct and isinstance(destination, Const):
            mask, bits = instruction.jump_bits
            weights.setdefault(Location(destination.value & mask | bits), _UNSEEN)
        if conditional:
            weights.setdefault(following, _UNSEEN)

        kind = self._profile.kind(point.location)
        calls = kind == Kind.CALL or instruction.flow is Flow.CALL
        returns = point.returns
        if calls and len(returns) == DEEPEST_CALLS:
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
        arcs = []
        for target in sorted(weights, key=lambda target: -weights[target]):
            taken = not conditional or target != following
            stack = (*returns, following) if calls else returns
            onward = Point(target, stack if taken else point.returns)
            known = target in seen or not conditional
            arcs.append(Arc(target if taken else None, onward, weights[target] / total, known))
        return arcs

    def _follows_call(self, location: Location) -> bool:
        """A compiler's switch helper returns past a table instead."""
        before = (self.fetch(location.plus(-size)) for size in self._isa.state(location).sizes)
        return any(it and it.flow is Flow.CALL and it.following == location for it in before)
