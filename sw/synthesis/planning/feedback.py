"""Learning from the fabric's counters why a region falls short, so that a remapping does better."""

from collections import Counter
from collections.abc import Mapping as Map
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

from systemorph.rtl.dna_fabric import latencies
from systemorph.rtl.dna_fabric.registers import CONFLICT, Cause
from systemorph.rtl.dna_fabric.words import Action
from systemorph.sw.hotpath.branches import BranchProfile
from systemorph.sw.isa.ir import MASK
from systemorph.sw.isa.location import Location
from systemorph.sw.synthesis.graph.assumptions import Feedback, Wait
from systemorph.sw.synthesis.graph.dataflow import Access
from systemorph.sw.synthesis.image.stub import stub_cycles
from systemorph.sw.synthesis.mapping.mapper import Mapping
from systemorph.sw.synthesis.mapping.netlist import Role
from systemorph.sw.synthesis.mapping.sites import sites_of
from systemorph.sw.synthesis.planning.planner import Plan

_NOTABLE = 0.08  # of the region's cycles; less remaps for smaller gains
_MOST_FAILURES = 0.95  # believed of one guard; more forgets the path that it was mapped for


class Waste(StrEnum):
    """Why a region loses cycles. The values are the report's words."""

    GUARDS = "its guards failed often"
    BANKS = "other regions kept taking its banks"
    ORDER = "loads ran ahead of stores to the same bytes"
    ADDRESSES = "it touched addresses that the array must leave to the DAP"
    TABLES = "a table's address changed"
    EXITS = "it returned to the DAP often"


@dataclass(frozen=True)
class Activity:
    """What one context's counters gained over a stretch of time."""

    commits: int
    leaves: Counter[int]  # by cause
    conflict: int


@dataclass(frozen=True)
class Diagnosis:
    waste: float  # cycles
    reason: Waste
    feedback: Feedback
    informative: bool  # whether a remapping would know more


def failing_guards(plan: Plan, activities: Map[Location, Activity], few: int) -> set[Location]:
    """The branches that have failed more than `few` iterations."""
    return {
        probe.location
        for head, activity in activities.items()
        for number, probe in enumerate(plan.mappings[head].flow.probes)
        if probe.location is not None
        and probe.action is Action.FAIL
        and activity.leaves[number] > few
    }


def diagnose(
    plan: Plan,
    activities: Map[Location, Activity],
    cost: int,
    loading: int,
    feedback: Feedback,
    profile: BranchProfile,
) -> Diagnosis | None:
    """Also corrects `profile` for the guards that fail.

    `cost` is the region's cycles meanwhile, and `loading` those spent on configuration.
    """
    wastes: Counter[Waste] = Counter()
    before = feedback
    if len(plan.mappings) > 1:
        wastes[Waste.BANKS] = loading // 2  # a smaller region would still load some
    for head, activity in activities.items():
        mapping = plan.mappings[head]
        refill = mapping.commit + latencies.switch(mapping.geometry)
        round_trip = refill + stub_cycles(plan.head, plan.mappings)
        for cause, count in activity.leaves.items():
            waste = count * (refill if cause == Cause.RESTART else round_trip)
            notable = waste > _NOTABLE * cost
            if cause in (Cause.ORDER, Cause.RESTART):
                wastes[Waste.ORDER] += waste
                if notable:
                    waits = feedback.waits | conflict_waits(mapping, activity.conflict)
                    feedback = replace(feedback, waits=waits)
                if notable and cause == Cause.ORDER:
                    feedback = replace(feedback, in_order=feedback.in_order | {head})
            elif cause == Cause.ADDRESS:
                wastes[Waste.ADDRESSES] += waste
                if notable:
                    feedback = replace(feedback, careful=feedback.careful | {head})
            elif cause != Cause.INTERRUPT:
                probe = mapping.flow.probes[cause]
                if probe.location is None:
                    wastes[Waste.TABLES] += waste
                    if notable:
                        feedback = replace(feedback, no_tables=feedback.no_tables | {head})
                elif probe.action is Action.FAIL:
                    wastes[Waste.GUARDS] += waste
                    _correct(profile, mapping, probe.location, activity, activity.commits + count)
                elif probe.target not in plan.mappings:
                    wastes[Waste.EXITS] += waste // 2  # the iteration committed, at least
    if wastes.total() <= _NOTABLE * cost:
        return None
    curable = max(wastes[Waste.GUARDS], wastes[Waste.BANKS]) > _NOTABLE * cost
    ((worst, _),) = wastes.most_common(1)
    return Diagnosis(wastes.total(), worst, feedback, informative=curable or feedback != before)


def conflict_waits(mapping: Mapping, conflict: int) -> set[Wait]:
    """The array names one pair. Others whose addresses are as far apart collide with it."""
    fields: Any = CONFLICT.from_bits(conflict)

    def access(role: Role, lane: int, slot: int) -> Access:
        site = sites_of(mapping.geometry).by_role[role][lane]
        task = list(mapping.slots[site].values())[slot].task
        assert task
        return task.access

    load = access(Role.LOAD, fields.load_lane, fields.load_slot)
    store = access(Role.STORE, fields.store_lane, fields.store_slot)
    flow, apart = mapping.flow, load.sum.offset - store.sum.offset
    return {
        Wait(each.site, other.site, flow.trips(other, each, fields.distance))
        for each in flow.loads
        for other in flow.stores
        if (each.sum.terms, other.sum.terms) == (load.sum.terms, store.sum.terms)
        and (each.sum.offset - other.sum.offset - apart) & MASK == 0
    }


def _correct(
    profile: BranchProfile, mapping: Mapping, branch: Location, activity: Activity, passes: int
) -> None:
    body = mapping.body
    reach = body.reach()
    steps = {i: step for i, step in enumerate(body.steps) if step.instruction.location == branch}
    expected = {
        step.instruction.following if successor.target is None else successor.target
        for step in steps.values()
        for successor in step.successors
    }
    failures = sum(
        activity.leaves[number]
        for number, probe in enumerate(mapping.flow.probes)
        if probe.location == branch and probe.action is Action.FAIL
    )
    arrivals = passes * sum(reach[index] for index in steps)
    profile.correct(branch, expected, min(_MOST_FAILURES, failures / max(arrivals, 1)))
