"""From the all-ARM and all-Thumb builds of a program to the coefficients of its `Problem`.

Beyond the paper's sum over functions, it charges a library helper such as `__aeabi_lmul` to
the callers that need it, in bytes and in cycles, and counts the veneers that ld really makes.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import networkx as nx
import numpy as np

from systemorph.sw.selector.building.binary import Binary, FunctionId
from systemorph.sw.selector.measuring.profile import Profile
from systemorph.sw.selector.plan import Plan
from systemorph.sw.selector.search.problem import Choices, Integers, Problem, SharedCode, Switch
from systemorph.sw.toolchain.gcc import Mode

VENEER_BYTES = {Mode.THUMB: 8, Mode.ARM: 16}  # by the caller's mode; ld pads the 12 of ARM's
ARM7TDMI_VENEER_CYCLES = 6


@dataclass(frozen=True, eq=False)
class CostModel:
    """The problem for one build of the C library."""

    library: Mode
    problem: Problem
    variables: Mapping[FunctionId, int]
    call_counts: Integers

    def modes(self, choice: Choices, free: Sequence[FunctionId]) -> dict[FunctionId, Mode]:
        """A function that the linker discards has no variable, and goes with the majority."""
        modes = dict.fromkeys(free, Mode.of(thumb=2 * int(choice.sum()) <= len(choice)))
        return modes | {f: Mode.of(thumb=not choice[index]) for f, index in self.variables.items()}

    def predict_cycles(self, plan: Plan) -> int:
        choice = np.zeros(len(self.problem), dtype=np.bool_)
        for (file, name), variable in self.variables.items():
            choice[variable] = plan.files[file].functions[name].mode is Mode.ARM
        return self.problem.cost(choice)[1]


def build_cost_model(
    free: Sequence[FunctionId],
    library: Mode,
    binaries: Mapping[Mode, Binary],
    profiles: Mapping[Mode, Profile],
) -> CostModel:
    """`binaries` all hold `library`. Of `profiles`, only `profiles[library]` has to."""
    variables = assign_variables(free, binaries)
    terms = _Terms(variables, binaries, _veneer_cycles(profiles))
    # Where both runs call a library function, the run with the right library prices it.
    prices = profiles[library.other].cycles_per_call(variables)
    prices |= profiles[library].cycles_per_call(variables)
    for mode in Mode:
        terms.add_functions(mode, profiles[mode], prices)
        terms.add_switches(mode, profiles[mode])
        terms.add_veneers(mode)
        terms.add_helpers(mode)

    # The base is whatever makes the model exact for the build that is wholly in `library`'s mode.
    problem = terms.problem()
    size, time = problem.cost(np.full(len(problem), library is Mode.ARM))
    problem = replace(
        problem,
        base_bytes=binaries[library].code_bytes - size,
        base_cycles=profiles[library].cycles - time,
    )
    call_counts = np.zeros(len(problem), dtype=np.int64)
    for function, variable in variables.items():
        call_counts[variable] += profiles[Mode.ARM].entries[function]
    return CostModel(library, problem, variables, call_counts)


def assign_variables(
    free: Sequence[FunctionId], binaries: Mapping[Mode, Binary]
) -> dict[FunctionId, int]:
    """A function that one mode inlines away can be costed only with a caller, so follows one."""
    in_both = [f for f in free if all(f in binary.modes for binary in binaries.values())]
    variables = {function: index for index, function in enumerate(in_both)}
    count = len(variables)
    for function in free:
        for binary in binaries.values():
            if function in binary.modes and function not in variables:
                callers = (caller for _, caller in nx.bfs_edges(binary.calls, function, True))
                variables[function] = next((variables[f] for f in callers if f in variables), count)
                count = max(count, variables[function] + 1)
    return variables


def _veneer_cycles(profiles: Mapping[Mode, Profile]) -> int:
    """c_t, measured. Both kinds of veneer run two instructions."""
    calls = sum(profile.veneer_calls for profile in profiles.values())
    cycles = sum(profile.veneer_cycles for profile in profiles.values())
    return round(cycles / calls if calls else ARM7TDMI_VENEER_CYCLES * profiles[Mode.ARM].per_cycle)


class _Terms:
    """Collects coefficients. Each method adds what holds when the caller is in one mode."""

    def __init__(
        self,
        variables: Mapping[FunctionId, int],
        binaries: Mapping[Mode, Binary],
        veneer_cycles: int,
    ) -> None:
        self._variables = variables
        self._binaries = binaries
        self._veneer_cycles = veneer_cycles
        count = max(variables.values(), default=-1) + 1
        self._bytes = {mode: np.zeros(count, dtype=np.int64) for mode in Mode}
        self._cycles = {mode: np.zeros(count, dtype=np.int64) for mode in Mode}
        self._switches: Counter[tuple[int, int]] = Counter()
        self._shared: list[SharedCode] = []

    def problem(self) -> Problem:
        return Problem(
            base_bytes=0,
            base_cycles=0,
            arm_bytes=self._bytes[Mode.ARM] - self._bytes[Mode.THUMB],
            arm_cycles=self._cycles[Mode.ARM] - self._cycles[Mode.THUMB],
            switches=tuple(Switch(*pair, cycles) for pair, cycles in self._switches.items()),
            shared=tuple(self._shared),
        )

    def add_functions(
        self, mode: Mode, profile: Profile, prices: Mapping[FunctionId, float]
    ) -> None:
        for function, variable in self._variables.items():
            self._bytes[mode][variable] += self._binaries[mode].sizes.get(function, 0)
            self._cycles[mode][variable] += profile.own_cycles.get(function, 0)
        for (caller, callee), count in profile.calls.items():
            if caller in self._variables and callee in prices:
                self._cycles[mode][self._variables[caller]] += round(count * prices[callee])

    def add_switches(self, mode: Mode, profile: Profile) -> None:
        binary, other = self._binaries[mode], mode.other
        for (caller, callee), count in profile.calls.items():
            if not binary.calls.has_edge(caller, callee):
                continue  # A call through a pointer changes mode for nothing.
            cycles = count * self._veneer_cycles
            source, target = self._variables.get(caller), self._variables.get(callee)
            if source is not None and target is not None and source != target:
                self._switches[(source, target) if mode is Mode.THUMB else (target, source)] += (
                    cycles
                )
            elif source is not None and target is None and binary.modes[callee] == other:
                self._cycles[mode][source] += cycles
            elif source is None and target is not None and binary.modes[caller] == other:
                self._cycles[mode][target] += cycles

    def add_veneers(self, mode: Mode) -> None:
        binary, other = self._binaries[mode], mode.other
        for callee, callers in binary.calls.pred.items():
            target = self._variables.get(callee)
            if target is None and binary.modes[callee] == mode:
                continue
            users = {self._variables[f] for f in callers if f in self._variables} - {target}
            if any(f not in self._variables and binary.modes[f] == mode for f in callers):
                # A fixed caller needs this veneer whatever the others do.
                if target is not None:
                    self._bytes[other][target] += VENEER_BYTES[mode]
            elif users:
                ordered = tuple(sorted(user for user in users if user is not None))
                self._shared.append(
                    SharedCode(VENEER_BYTES[mode], ordered, mode is Mode.ARM, target)
                )

    def add_helpers(self, mode: Mode) -> None:
        """A library member that only this mode links is there for the functions that reach it."""
        binary = self._binaries[mode]
        always_linked = {function.file for function in self._binaries[mode.other].modes}
        members: defaultdict[str, list[FunctionId]] = defaultdict(list)
        for function in binary.modes:
            if function.file not in always_linked and function not in self._variables:
                members[function.file].append(function)
        for functions in members.values():
            reached, users = list(functions), set()
            for function in reached:
                for caller in binary.calls.pred[function]:
                    if caller in self._variables:
                        users.add(self._variables[caller])
                    elif caller not in reached:
                        reached.append(caller)
            if users:
                size = sum(binary.sizes[function] for function in functions)
                self._shared.append(SharedCode(size, tuple(sorted(users)), mode is Mode.ARM))
