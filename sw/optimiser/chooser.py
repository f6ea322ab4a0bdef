"""The syntheses that are waiting or under way, and whose turn it is.

Only one makes progress at a time. One that loses its turn keeps the progress that it has made.
"""

from dataclasses import dataclass

from systemorph.sw.hotpath.heat import shares
from systemorph.sw.hotpath.tables import BranchTables
from systemorph.sw.isa.instruction_set import InstructionSet
from systemorph.sw.optimiser.patcher import Region
from systemorph.sw.optimiser.records import RegionRecord

_LEAST_PROMISE = 0.01  # of the guest's time
_LIKELY_SAVING = 0.6  # of a hot loop's time
_MAY_RETURN = 0.15  # the chance that a loop which has stopped for the first time will run again
_PREEMPTS = 1.5  # times the urgency of the job under way


@dataclass(eq=False)
class Job:
    """A hot loop, or with `waste` a region to remap."""

    head: int
    remaining: int  # guest cycles
    promise: float = 0  # the share of time that it may save
    waste: str | None = None
    gain: float = 0  # of the region to remap, as counted: cycles saved an iteration
    registers: dict[int, int] | None = None  # seen at its head, which shows that it still runs
    record: RegionRecord | None = None  # once begun
    region: Region | None = None  # what it will yield
    back_edges: int = 0
    stopped: bool = False
    recurs: bool = False

    @property
    def urgency(self) -> float:
        """Gain over time to finish, which is the order that saves most (Smith's rule)."""
        likely = _MAY_RETURN if self.stopped and not self.recurs else 1
        return likely * self.promise / max(self.remaining, 1)


class Backlog:
    def __init__(self) -> None:
        self.jobs: dict[int, Job] = {}
        self.current: Job | None = None

    def rate(self, tables: BranchTables, dap_share: float, isa: InstructionSet) -> list[Job]:
        """Take new promises from the tables. Returns the jobs that are not worth beginning."""
        loops = [head for head, job in self.jobs.items() if not job.waste]
        for head, share in shares(tables, loops, isa).items():
            job, count = self.jobs[head], tables.heads.get(head, 0)
            stopped = count in (job.back_edges, (job.back_edges + 1) // 2)  # ageing halves it
            job.recurs |= job.stopped and not stopped
            job.back_edges, job.stopped = count, stopped
            job.promise = share * dap_share * _LIKELY_SAVING
        return [j for j in self.jobs.values() if j.promise < _LEAST_PROMISE and not j.record]

    def contenders(self) -> list[Job]:
        """The jobs that would take the turn, most urgent first."""
        bar = _PREEMPTS * self.current.urgency if self.current else -1
        ranked = sorted(self.jobs.values(), key=lambda job: -job.urgency)
        return [job for job in ranked if job.urgency > bar]

    def remove(self, job: Job) -> None:
        del self.jobs[job.head]
        if job is self.current:
            self.current = None
