"""How each build is run: once for each workload, and always through the same work.

Builds that are stopped after equal cycles have done unequal work. So where the cycle limit stops
the all-ARM build, a call that it made shortly before becomes the end of every run.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from systemorph.sw.errors import GuestError
from systemorph.sw.selector.building.binary import Binary, digest
from systemorph.sw.selector.measuring.measurement import (
    Invocation,
    Measure,
    Measurement,
    RamUse,
    Runner,
    StopPoint,
)
from systemorph.sw.selector.measuring.profile import read_profile
from systemorph.sw.selector.measuring.workloads import Workload, weighted_sum, workload_programs
from systemorph.sw.toolchain.board import Board
from systemorph.sw.toolchain.elf import read_elf
from systemorph.sw.toolchain.gcc import Mode

_STOP_POINTS_TRIED = 3  # each costs two runs; with none that works, cycles are only estimates
_LEAST_RUN_SHARE = 0.25  # of the cycle limit: an earlier stop point profiles too little
_EQUAL_CALLS_SHARE = 0.5  # of the functions: more rejects equal work that was inlined otherwise


class Runs:
    """`invocation` holds for every workload that has none of its own."""

    def __init__(
        self, runner: Runner, workloads: Sequence[Workload], invocation: Invocation
    ) -> None:
        self._runner, self._workloads = runner, workloads
        self._invocations = [each.invocation(invocation) for each in workloads] or [invocation]
        self.stop_points: list[StopPoint | None] = [None] * len(self._invocations)
        """One for each workload."""
        self._done: dict[tuple[bytes, Board | None, StopPoint | None, int], Measurement] = {}

    def on(self, board: Board | None) -> Measure:
        def measure(elf: Path) -> Measurement:
            programs = enumerate(workload_programs(elf, self._workloads))
            runs = [self._run(each, board, self.stop_points[n], n) for n, each in programs]
            return weighted_sum(runs, self._workloads) if self._workloads else runs[0]

        return measure

    def refuse_fault(self, elf: Path, board: Board | None) -> None:
        """Raises `GuestError` at the first workload in which the program faults."""
        for index, program in enumerate(workload_programs(elf, self._workloads)):
            if fault := self._run(program, board, None, index).fault:
                raise GuestError(
                    f"the program faults as your build makes it: {fault.with_advice()}"
                )

    def ram_uses(self, elf: Path, board: Board) -> list[RamUse]:
        runs = zip(workload_programs(elf, self._workloads), self._invocations, strict=True)
        return [self._runner.ram_use(program, board, invocation) for program, invocation in runs]

    def find_stop_points(
        self, board: Board | None, uniform: Mapping[Mode, Binary], files: Collection[str]
    ) -> None:
        """`files` hold the user's own functions, which are called alike in every build."""
        programs = (workload_programs(uniform[mode].elf, self._workloads) for mode in Mode)
        for index, (arm, thumb) in enumerate(zip(*programs, strict=True)):
            first = self._run(arm, board, None, index)
            for stop_point in _candidates(first, uniform, files) if first.cut_short else ():
                runs = {Mode.ARM: self._run(arm, board, stop_point, index)}
                if runs[Mode.ARM].cycles > _LEAST_RUN_SHARE * first.cycles:
                    runs[Mode.THUMB] = self._run(thumb, board, stop_point, index)
                    if _did_equal_work([(uniform[m], runs[m]) for m in Mode], files):
                        self.stop_points[index] = stop_point
                        break

    def _run(
        self, elf: Path, board: Board | None, stop_point: StopPoint | None, workload: int
    ) -> Measurement:
        key = digest(elf), board, stop_point, workload
        if key not in self._done:
            invocation = self._invocations[workload]
            self._done[key] = self._runner.measure(elf, board, stop_point, invocation)
        return self._done[key]


def _candidates(
    run: Measurement, uniform: Mapping[Mode, Binary], files: Collection[str]
) -> list[StopPoint]:
    """The least called come first: they are the outermost, such as the one that draws a frame."""
    calls: Counter[int] = Counter()
    for (_, callee), count in run.calls.items():
        calls[callee] += count
    arm, thumb = (read_elf(uniform[mode].elf) for mode in Mode)
    names = Counter(function.name for function in arm.functions)
    in_thumb = {function.name for function in thumb.functions}
    found = [
        StopPoint(function.name, calls[function.address])
        for function in arm.functions
        if function.address in run.called_late
        and (owner := uniform[Mode.ARM].ids.get(function.address))
        and owner.file in files
        and names[function.name] == 1
        and function.name in in_thumb
    ]
    return sorted(found, key=lambda each: each.calls)[:_STOP_POINTS_TRIED]


def _did_equal_work(runs: Sequence[tuple[Binary, Measurement]], files: Collection[str]) -> bool:
    """Judged by the calls to the user's functions, to within what inlining may change."""
    if any(run.cut_short or run.fault for _, run in runs):
        return False
    first, second = (read_profile(binary, run).entries for binary, run in runs)
    shared = [f for f in first if f.file in files and first[f] and second[f]]
    return sum(first[f] == second[f] for f in shared) > _EQUAL_CALLS_SHARE * len(shared)
