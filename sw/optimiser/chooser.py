"""The syntheses that are waiting or under way, and whose turn it is.

Only one makes progress at a time. One that loses its turn keeps the progress that it has made.
"""

from collections import Counter
from dataclasses import dataclass

from systemorph.sw.hotpath.heat import Heat
from systemorph.sw.isa.location import Location
from systemorph.sw.optimiser.policy import Policy
from systemorph.sw.optimiser.records import RegionRecord
from systemorph.sw.optimiser.region import Region
from systemorph.sw.optimiser.sampler import Sampler
from systemorph.sw.optimiser.system import GuestPort

_LEAST_BENEFIT = 0.01  # less takes in cooler loops, which crowd the banks
_LIKELY_SAVING = 0.6  # of a hot loop's time; more puts new loops before remappings
_MAY_RETURN = 0.15  # the chance that a loop which has stopped once runs again; more waits for it
_PREEMPTS = 1.5  # times the urgency of the job under way; less switches sooner, and finishes fewer
_ATTEMPTS = 4  # at one head; more refines further, and keeps other loops waiting
BACKOFF = 3  # a failed loop waits until the run is this many times as long; less retries in vain
_RIPER = 3  # times the count, from which a refused head is tried on the same path; less in vain
_PATIENCE = 2  # quanta for a breakpoint that another job waits for; more catches slower loops
_POLLS_PER_QUANTUM = 8  # of a new breakpoint; more begins sooner, but misses loops of long period


@dataclass(eq=False)
class Job:
    """A hot loop or function to map, or a region to remap."""

    head: Location
    remaining: int  # guest cycles
    benefit: float = 0  # the share of the guest's time that it may save
    remaps: bool = False
    gain: float = 0  # of the region to remap, as counted: cycles saved an iteration
    registers: dict[int, int] | None = None  # seen at its head, which shows that it still runs
    record: RegionRecord | None = None  # once begun
    region: Region | None = None  # what it will yield
    heat: Heat | None = None  # as last rated before it was begun
    back_edges: int = 0
    stopped: bool = False
    recurs: bool = False

    @property
    def urgency(self) -> float:
        """Gain over time to finish, which is the order that saves most (Smith's rule)."""
        likely = _MAY_RETURN if self.stopped and not self.recurs else 1
        return likely * self.benefit / max(self.remaining, 1)


class Chooser:
    def __init__(self, guest: GuestPort, sampler: Sampler, policy: Policy) -> None:
        self._guest = guest
        self._sampler = sampler
        self._policy = policy
        self._advanced_to = 0
        self._poll_at: int | None = None
        self._retry_at: dict[Location, int] = {}
        self._refused: dict[Location, Heat] = {}
        self.jobs: dict[Location, Job] = {}
        self.current: Job | None = None
        self.attempts: Counter[Location] = Counter()
        self.first_raised: dict[Location, int] = {}

    @property
    def next_event(self) -> int | None:
        """The cycle at which a synthesis ends, or a breakpoint is to be polled."""
        ends = self._advanced_to + self.current.remaining if self.current else None
        return min(filter(None, (ends, self._poll_at)), default=None)

    def advance(self) -> None:
        if self.current:
            self.current.remaining -= self._guest.cycles - self._advanced_to
        self._advanced_to = self._guest.cycles

    def may_try(self, head: Location) -> bool:
        return self.attempts[head] < _ATTEMPTS and head not in self.jobs

    def back_off(self, head: Location) -> None:
        self._retry_at[head] = BACKOFF * self._guest.cycles

    def refuse(self, job: Job) -> None:
        """Its synthesis yielded nothing, and would do so again from the same profile."""
        self.back_off(job.head)
        if job.heat:
            self._refused[job.head] = job.heat

    def is_backing_off(self, head: Location) -> bool:
        return self._guest.cycles < self._retry_at.get(head, 0)

    def offer(self, head: Location) -> None:
        """The profiler has raised a head that has no patch."""
        if self.may_try(head) and not self.is_backing_off(head):
            self.first_raised.setdefault(head, self._guest.cycles)
            self.jobs[head] = Job(head, self._policy.synthesis_latency)

    def drop(self, job: Job) -> None:
        self._sampler.disarm(job.head)
        del self.jobs[job.head]
        if job is self.current:
            self.current = None

    @property
    def new_heads(self) -> list[Location]:
        """Of the jobs that are not remappings."""
        return [head for head, job in self.jobs.items() if not job.remaps]

    def rate(self, heats: dict[Location, Heat], dap_share: float) -> None:
        """Estimate each head's benefit anew, and drop the jobs that are not worth beginning."""
        for head, heat in heats.items():
            job, count = self.jobs[head], heat.passes
            stopped = count in (job.back_edges, (job.back_edges + 1) // 2)  # ageing halves it
            job.recurs |= job.stopped and not stopped
            job.back_edges, job.stopped = count, stopped
            job.benefit = heat.share * dap_share * _LIKELY_SAVING
            if not job.record:
                job.heat, old = heat, self._refused.get(head)
                if old and old.route == heat.route and count < _RIPER * old.passes:
                    job.benefit = 0
        for job in list(self.jobs.values()):
            if job.benefit < _LEAST_BENEFIT and not job.record:
                self.drop(job)

    def choose(self) -> None:
        """A loop's synthesis begins only once a breakpoint has caught it running."""
        self._poll_at = None
        bar = _PREEMPTS * self.current.urgency if self.current else -1
        ranked = sorted(self.jobs.values(), key=lambda job: -job.urgency)
        for job in (job for job in ranked if job.urgency > bar and job.head in self.jobs):
            if job.registers is not None:
                if job.record or self._poll_at is None:
                    self.current = job
                    self.attempts[job.head] += job.record is None
                return
            if job.head not in self._sampler.armed and self._free_breakpoint(job):
                self._sampler.arm(job.head)
                self._poll_at = self._guest.cycles + self._policy.quantum // _POLLS_PER_QUANTUM
        for job in self.jobs.values():
            if not job.remaps and not job.record:
                job.registers = None  # by the time of its turn this would be stale

    def _free_breakpoint(self, claimant: Job) -> bool:
        """Take one from a less urgent job, or from one that it has failed to catch."""
        sampler = self._sampler
        if sampler.is_full:
            oldest, since = next(iter(sampler.armed.items()))
            least = min((self.jobs[head] for head in sampler.armed), key=lambda job: job.urgency)
            if least.urgency < claimant.urgency:
                sampler.disarm(least.head)
            elif self._guest.cycles - since >= _PATIENCE * self._policy.quantum:
                self.drop(self.jobs[oldest])  # the profiler raises it again if it runs
        return not sampler.is_full
