"""Learning from the fabric's counters why a region falls short, so that a remapping does better."""

from collections import Counter
from collections.abc import Mapping as Map
from dataclasses import dataclass, replace
from typing import Any

from systemorph.rtl.dna_fabric.registers import CONFLICT, Cause
from systemorph.rtl.dna_fabric.words import Action
from systemorph.sw.hotpath.branches import BranchProfile
from systemorph.sw.synthesis.graph.assumptions import Lessons, Wait
from systemorph.sw.synthesis.image.stub import stub_cycles
from systemorph.sw.synthesis.mapping.mapper import Mapping
from systemorph.sw.synthesis.planning.planner import Plan

_GUARDS = "its guards failed often"
_BANKS = "other regions kept taking its banks"
_NOTABLE = 0.08  # of the region's cycles


@dataclass(frozen=True)
class Activity:
    """What one context's counters gained over a stretch of time."""

    commits: int
    leaves: Counter[int]  # by cause
    conflict: int


@dataclass(frozen=True)
class Diagnosis:
    waste: float  # cycles
    reason: str
    lessons: Lessons
    informative: bool  # whether a remapping would know more


def diagnose(
    plan: Plan,
    activities: Map[int, Activity],
    cost: int,
    loading: int,
    lessons: Lessons,
    profile: BranchProfile,
) -> Diagnosis | None:
    """Also corrects `profile` for the guards that fail.

    `cost` is the region's cycles meanwhile, and `loading` those spent on configuration.
    """
    wastes: Counter[str] = Counter()
    before = lessons
    if len(plan.mappings) > 1:
        wastes[_BANKS] = loading // 2
    for head, activity in activities.items():
        mapping = plan.mappings[head]
        refill = mapping.commit + 2
        round_trip = refill + stub_cycles(plan.head, plan.mappings)
        for cause, count in activity.leaves.items():
            waste = count * (refill if cause == Cause.RESTART else round_trip)
            notable = waste > _NOTABLE * cost
            if cause in (Cause.ORDER, Cause.RESTART):
                wastes["loads ran ahead of stores to the same bytes"] += waste
                if notable:
                    waits = lessons.waits | {_wait(mapping, activity.conflict)}
                    lessons = replace(lessons, waits=waits)
                if notable and cause == Cause.ORDER:
                    lessons = replace(lessons, in_order=lessons.in_order | {head})
            elif cause == Cause.ADDRESS:
                wastes["it touched addresses that the array must leave to the DAP"] += waste
                if notable:
                    lessons = replace(lessons, careful=lessons.careful | {head})
            elif cause != Cause.INTERRUPT:
                probe = mapping.flow.probes[cause]
                if probe.address is None:
                    wastes["a table's address changed"] += waste
                    if notable:
                        lessons = replace(lessons, no_tables=lessons.no_tables | {head})
                elif probe.action is Action.FAIL:
                    wastes[_GUARDS] += waste
                    passes = activity.commits + count
                    _correct(profile, mapping, probe.address, activity, passes)
                elif probe.target not in plan.mappings:
                    wastes["it returned to the DAP often"] += waste // 2
    if wastes.total() <= _NOTABLE * cost:
        return None
    informative = lessons != before or max(wastes[_GUARDS], wastes[_BANKS]) > _NOTABLE * cost
    return Diagnosis(wastes.total(), wastes.most_common(1)[0][0], lessons, informative)


def _wait(mapping: Mapping, conflict: int) -> Wait:
    fields: Any = CONFLICT.from_bits(conflict)
    load = mapping.load_lanes[fields.lane][fields.slot].access
    store = mapping.flow.stores[fields.store]
    assert load
    distance = fields.distance * mapping.flow.copies + load.copy - store.copy
    return Wait(load.site, store.site, distance)


def _correct(
    profile: BranchProfile, mapping: Mapping, address: int, activity: Activity, passes: int
) -> None:
    body = mapping.body
    reach = body.reach()
    steps = {i: step for i, step in enumerate(body.steps) if step.instruction.address == address}
    instruction = next(iter(steps.values())).instruction
    source = address | instruction.thumb
    expected = {
        source + instruction.size if outcome.target is None else outcome.target
        for step in steps.values()
        for outcome in step.successors
    }
    failures = sum(
        activity.leaves[number]
        for number, probe in enumerate(mapping.flow.probes)
        if probe.address == address and probe.action is Action.FAIL
    )
    arrivals = passes * sum(reach[index] for index in steps)
    profile.correct(source, expected, min(0.95, failures / max(arrivals, 1)))
