"""From a body to data flow: branches become predicates, guards and exits.

Each step has two predicates. `known` is exactly when it runs. `reach` supposes that no guard fails
and no exit is taken; that is enough, and cheaper, because the commit unit stops at the first.
"""

from collections import defaultdict
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple

from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.rtl.dna_fabric.words import JUMP, Action
from systemorph.sw.hotpath.body import AGAIN, DISPATCH, Body, Leave, Step, Successor, To
from systemorph.sw.isa.instruction_set import FIRST_SPILL
from systemorph.sw.isa.ir import MASK, Access
from systemorph.sw.isa.location import Location
from systemorph.sw.synthesis.errors import UnmappableError
from systemorph.sw.synthesis.graph.assumptions import Assumptions, GuestView
from systemorph.sw.synthesis.graph.builder import Graph
from systemorph.sw.synthesis.graph.dataflow import Dataflow, Probe, Site
from systemorph.sw.synthesis.graph.memory_model import MemoryModel
from systemorph.sw.synthesis.graph.memory_plan import MemoryPlan, plan_memory
from systemorph.sw.synthesis.graph.nodes import Node, Op
from systemorph.sw.synthesis.graph.predicates import Predicate
from systemorph.sw.synthesis.graph.renaming import extend_renaming, find_spills
from systemorph.sw.synthesis.graph.semantics import Execution, State, initial_state
from systemorph.sw.synthesis.graph.write_back import (
    Exit,
    carried_registers,
    register_versions,
    register_writes,
)


class _Arrival(NamedTuple):
    reach: Predicate
    known: Predicate
    state: State


class _Arm(NamedTuple):
    successor: Successor
    condition: Predicate
    state: State
    jump: tuple[Node, int] | None = None  # of a computed exit

    @property
    def leaves(self) -> bool:
        return isinstance(self.successor.to, Leave) or self.successor.to is DISPATCH


def lift(body: Body, guest: GuestView, assumptions: Assumptions, geometry: Geometry) -> Dataflow:
    """The data flow has the array's numbers for registers."""
    may_spill = guest.spill_area is not None
    guest = replace(guest, renaming=extend_renaming(guest.renaming, body, guest.isa, may_spill))
    assumptions = assumptions.renamed(guest.renaming)
    first = MemoryPlan(reuse_loads=not (assumptions.careful or assumptions.in_order))
    if geometry.resident and body.copies > 1:
        first = replace(first, compared=frozenset(wait[:2] for wait in assumptions.waits))
    flow = _Lifter(body, guest, first, geometry).run()
    plan = first if assumptions.careful else plan_memory(flow, first, guest, assumptions, geometry)
    return flow if plan == first else _Lifter(body, guest, plan, geometry).run()


class _Lifter:
    def __init__(self, body: Body, guest: GuestView, plan: MemoryPlan, geometry: Geometry) -> None:
        self._has_versions = geometry.resident and not body.loops
        self._plan = plan
        self._body = body
        self._guest = guest
        self._graph = Graph()
        self._logic = self._graph.logic
        self._memory = MemoryModel(self._graph, guest, plan)
        self._spills = find_spills(body, guest.renaming)
        self._arrivals: dict[To, list[_Arrival]] = defaultdict(list)
        self._probes: list[Probe] = []
        self._odds: dict[Probe, float] = {}
        self._likelihood: dict[To, float] = defaultdict(float, {0: 1.0})
        self._exits: list[tuple[Probe, Predicate, _Arm]] = []
        # For each step: where it goes when no probe fires, and where it goes when each one does.
        self._usual: dict[int, To] = {}
        self._detours: dict[int, list[tuple[Probe, To]]] = defaultdict(list)

    def run(self) -> Dataflow:
        graph = self._graph
        self._arrivals[0].append(_Arrival(True, True, self._initial_state()))
        self._guard_table_addresses()
        for index, step in enumerate(self._body.steps):
            if index in self._arrivals:
                self._memory.copy = index * self._body.copies // len(self._body.steps)
                self._memory.probes = len(self._probes)
                self._step(index, step, self._merge(self._arrivals[index]))
        again = self._merge(self._arrivals[AGAIN]) if AGAIN in self._arrivals else None
        if again is None and not self._exits:
            raise UnmappableError("no path through it can complete")
        if again is None:
            self._probes[-1].predicate = True
        instructions, cycles = self._weigh()
        idle = (Action.COUNT, 0, 0)
        probes = [p for p in self._probes if (p.action, p.instructions, p.cycles) != idle]
        exits = [
            Exit(probes.index(probe), probe.predicate, known, arm.state, arm.jump)
            for probe, known, arm in self._exits
        ]
        kept = [0, *accumulate(probe in probes for probe in self._probes)]
        for access in (*self._memory.loads, *self._memory.stores):
            access.after = kept[access.after]
        # An iteration that goes round again has passed every guard, which settles many selects.
        final = graph.specialised(again.state, again.known) if again else None
        return Dataflow(
            graph=graph,
            body=self._body,
            isa=self._guest.isa,
            renaming=self._guest.renaming,
            spills=self._spills,
            loads=self._memory.loads,
            stores=self._memory.stores,
            probes=probes,
            writes=register_versions(graph, exits)
            if self._has_versions
            else register_writes(graph, exits, final),
            carried=carried_registers(graph, final) if final else None,
            instructions=instructions,
            cycles=cycles,
            frame=self._plan.frame,
            folded=self._memory.folded,
            odds=[self._odds.get(probe, 0.0) for probe in probes],
        )

    def _initial_state(self) -> State:
        state = initial_state(self._graph)
        last = max(self._guest.renaming.values(), default=0)
        state += [self._graph.constant(0)] * (last + 1 - len(state))  # no path reads these
        for place in sorted(self._spills.loaded):
            site = Site(self._body.head, -place)
            state[place] = self._memory.load(site, self._spill_address(place), Access.WORD, True)
        return state

    def _spill_address(self, place: int) -> Node:
        assert self._guest.spill_area is not None
        return self._graph.constant(self._guest.spill_area + 4 * (place - FIRST_SPILL))

    def _guard_table_addresses(self) -> None:
        graph = self._graph
        unchanged: Predicate = True
        for register, value in self._plan.pinned.items():
            difference = graph.apply(Op.SUB, graph.register(register), value)
            unchanged = self._logic.both(unchanged, graph.is_zero(difference))
        if unchanged is not True:
            moved = self._logic.negate(unchanged)
            self._probes.append(Probe(None, moved, Action.FAIL, 0, self._body.head))

    def _merge(self, arrivals: list[_Arrival]) -> _Arrival:
        logic = self._logic
        if self._has_versions and len(arrivals) > 1:
            # Nothing is carried round, so the path that ends last should pass the fewest selects.
            arrivals = [self._settled(each) for each in reversed(arrivals)]
        reach, known, state = arrivals[-1]
        for other in reversed(arrivals[:-1]):
            reach, known = logic.either(reach, other.reach), logic.either(known, other.known)
            which = logic.restrict(other.reach, reach)
            state = self._choose(which, other.state, state)
        return _Arrival(reach, known, state)

    def _settled(self, arrival: _Arrival) -> _Arrival:
        state = [self._graph.under(value, arrival.known) for value in arrival.state]
        return arrival._replace(state=state)

    def _choose(self, predicate: Predicate, then: State, otherwise: State) -> State:
        return [
            a if a is b else self._graph.select(predicate, a, b)
            for a, b in zip(then, otherwise, strict=True)
        ]

    def _step(self, index: int, step: Step, arrival: _Arrival) -> None:
        graph, logic, instruction = self._graph, self._logic, step.instruction
        reach, known, state = arrival
        graph.origin = instruction.location
        execution = Execution(graph, self._memory, self._guest.renaming, state, known)
        runs = execution.condition(instruction)
        if (when := logic.both(reach, runs)) is not False:
            execution.run(instruction, runs, when)
            for place in self._spills.stored[index]:
                site, value = Site(instruction.location, -place), execution.state[place]
                self._memory.store(site, self._spill_address(place), value, 4, when)

        arms = []
        for successor in step.successors:
            target = successor.target
            if successor.to is DISPATCH:
                continue
            if execution.jump is None:
                if target is None:
                    arms.append(_Arm(successor, True, self._choose(runs, execution.state, state)))
            elif target is None:
                arms.append(_Arm(successor, logic.negate(runs), state))
            else:
                value, mask, bits = execution.jump
                wrong_bits = graph.apply(Op.AND, graph.apply(Op.XOR, value, target), mask)
                arrives = target & ~mask == bits and graph.is_zero(wrong_bits)
                arms.append(_Arm(successor, logic.both(runs, arrives), execution.state))
        if execution.jump and step.successors and step.successors[-1].to is DISPATCH:
            elsewhere = runs
            for arm in arms:
                elsewhere = logic.both(elsewhere, logic.negate(arm.condition))
            arms.append(_computed(step.successors[-1], elsewhere, execution.state, *execution.jump))
        possible = [arm for arm in arms if logic.both(known, arm.condition) is not False]
        self._branch(index, arrival, possible)
        graph.origin = None

    def _branch(self, index: int, arrival: _Arrival, arms: list[_Arm]) -> None:
        logic = self._logic
        location = self._body.steps[index].instruction.location

        def probe(condition: Predicate, action: Action, target: Location) -> Probe:
            predicate, stores = logic.both(arrival.reach, condition), len(self._memory.stores)
            self._probes.append(Probe(location, predicate, action, stores, target))
            return self._probes[-1]

        expected: Predicate = False
        for arm in arms:
            expected = logic.either(expected, arm.condition)
        if logic.given(expected, arrival.known) is not True:
            probe(logic.negate(expected), Action.FAIL, self._body.head)

        # The usual arm comes last. It is the likeliest one that stays in the body.
        arms.sort(key=lambda a: (not a.leaves, a.successor.probability))
        # An arm that folding has ruled out gives its share to the others.
        listed = sum(each.probability for each in self._body.steps[index].successors)
        share = self._likelihood[index] * listed / (sum(a.successor.probability for a in arms) or 1)
        rest: Predicate = True
        for arm in arms:
            to, usual = arm.successor.to, arm is arms[-1]
            condition = rest if usual else logic.both(rest, arm.condition)
            known = logic.both(arrival.known, arm.condition)
            onward = _Arrival(logic.both(arrival.reach, condition), known, arm.state)
            if arm.leaves:
                taken = probe(
                    condition, Action.EXIT, to.target if isinstance(to, Leave) else Location(0)
                )
                taken.computed = to is DISPATCH
                self._exits.append((taken, known, arm))
                self._odds[taken] = share * arm.successor.probability
            else:
                self._likelihood[to] += share * arm.successor.probability
                self._arrivals[to].append(onward)
                rest = logic.both(rest, logic.negate(arm.condition))
                if not usual:
                    probe(condition, Action.COUNT, Location(0))
            if usual:
                self._usual[index] = to
            else:
                self._detours[index].append((self._probes[-1], to))

    def _weigh(self) -> tuple[int, int]:
        """Give each probe the change that it makes to the length of the usual path."""
        remaining: dict[object, tuple[int, int]] = defaultdict(lambda: (0, 0))
        for index in reversed(self._usual):
            instructions, cycles = remaining[self._usual[index]]
            for probe, to in self._detours[index]:
                probe.instructions = remaining[to][0] - instructions
                probe.cycles = remaining[to][1] - cycles
            own_cycles = self._guest.cycles(self._body.steps[index].instruction)
            remaining[index] = instructions + 1, cycles + own_cycles
        return remaining[0]


def _computed(
    successor: Successor, condition: Predicate, state: State, value: Node, mask: int, bits: int
) -> _Arm:
    exchanges = mask == MASK
    if (target := value.constant) is not None:
        target &= mask if not exchanges or target & 1 else ~3
        return _Arm(replace(successor, to=Leave(Location(target | bits))), condition, state)
    rule = JUMP.const({"kept": mask & 3, "odd": bits, "exchanges": exchanges}).as_bits()
    return _Arm(successor, condition, state, (value, rule))
