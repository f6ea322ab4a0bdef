"""One measured run, in terms of functions instead of addresses."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import networkx as nx

from systemorph.sw.selector.building.binary import Binary, FunctionId
from systemorph.sw.selector.measuring.measurement import Measurement
from systemorph.sw.toolchain.gcc import Mode

Call = tuple[FunctionId, FunctionId]


@dataclass(frozen=True, eq=False)
class Profile:
    """A call through a veneer is one call. The veneers' cycles are kept apart.

    If the run measured energy, these cycles are picojoules, and so are those of every model that is
    made from them. `per_cycle` converts a price that is known only in cycles.
    """

    cycles: int
    own_cycles: Mapping[FunctionId, int]
    calls: Mapping[Call, int]
    veneer_cycles: int
    veneer_calls: int
    per_cycle: float = 1

    @cached_property
    def entries(self) -> Counter[FunctionId]:
        """How often each function was called."""
        counts: Counter[FunctionId] = Counter()
        for (_, callee), count in self.calls.items():
            counts[callee] += count
        return counts

    def cycles_per_call(self, chosen: Collection[FunctionId]) -> dict[FunctionId, float]:
        """For each function outside `chosen`, its mean cost with its callees outside `chosen`."""
        graph: nx.DiGraph[FunctionId] = nx.DiGraph()
        for (caller, callee), count in self.calls.items():
            if callee not in chosen:
                graph.add_edge(caller, callee, count=count)
        costs: dict[FunctionId, float] = {}
        # Callees come first, but for a recursive call, which then adds nothing.
        for function in nx.dfs_postorder_nodes(graph):
            if function not in chosen and (entries := self.entries[function]):
                callees = graph[function].items()
                below = sum(edge["count"] * costs.get(callee, 0) for callee, edge in callees)
                costs[function] = (self.own_cycles.get(function, 0) + below) / entries
        return costs


def read_profile(binary: Binary, run: Measurement) -> Profile:
    own_cycles: Counter[FunctionId] = Counter()
    costs: Mapping[Any, int] = run.function_cycles
    total = run.cycles
    if run.function_energy is not None:
        costs, total = run.function_energy, run.energy_pj or 0
    for address, cycles in costs.items():
        if address in binary.ids:
            own_cycles[binary.ids[address]] += cycles
    callees = {**binary.ids, **binary.veneers}
    calls: Counter[Call] = Counter()
    for (caller, callee), count in sorted(run.calls.items()):
        if caller in binary.ids and callee in callees and binary.ids[caller] != callees[callee]:
            calls[binary.ids[caller], callees[callee]] += count
    return Profile(
        cycles=total,
        own_cycles=own_cycles,
        calls=calls,
        veneer_cycles=sum(costs.get(address, 0) for address in binary.veneers),
        veneer_calls=sum(n for (_, callee), n in run.calls.items() if callee in binary.veneers),
        per_cycle=total / run.cycles if run.cycles else 1,
    )


def estimate_thumb_profile(arm_profile: Profile, arm: Binary, thumb: Binary) -> Profile:
    """The same work in Thumb, with time in proportion to instructions, as Wu and Li have it."""

    def scale(function: FunctionId) -> float:
        if (arm.modes[function], thumb.modes.get(function)) != (Mode.ARM, Mode.THUMB):
            return 1
        return 2 * thumb.sizes[function] / arm.sizes[function]

    measured = arm_profile.own_cycles
    own_cycles = {function: round(n * scale(function)) for function, n in measured.items()}
    cycles = arm_profile.cycles + sum(own_cycles.values()) - sum(measured.values())
    return replace(arm_profile, cycles=cycles, own_cycles=own_cycles)
