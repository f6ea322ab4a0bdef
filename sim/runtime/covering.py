"""Images for a resident array: one survey of the program, and a cover that trials correct."""

from collections.abc import Sequence

from systemorph.sim.harness.build import SimulatorBuild
from systemorph.sim.harness.job import run_job
from systemorph.sim.harness.progress import progress
from systemorph.sim.runtime.accelerate import AcceleratedRun, make_machine
from systemorph.sim.runtime.model import guest_view
from systemorph.sim.runtime.settings import Settings
from systemorph.sim.runtime.stopwatch import Stopwatch
from systemorph.sim.runtime.survey import survey
from systemorph.sw.hotpath.census import Census
from systemorph.sw.hotpath.superblock import STYLES, Style
from systemorph.sw.optimiser.images.linker import link
from systemorph.sw.synthesis.cover.contexts import ContextMaker
from systemorph.sw.synthesis.cover.planner import plan_cover, remap_cover
from systemorph.sw.synthesis.cover.review import review


class Covering:
    """Code and literals are taken from memory as the run leaves it."""

    def __init__(
        self,
        system: SimulatorBuild,
        settings: Settings,
        stopwatch: Stopwatch,
        styles: Sequence[Style] = STYLES,
    ) -> None:
        self._settings, self._stopwatch = settings, stopwatch
        self._guest = guest = make_machine(settings, trace_branches=False)
        with progress("Counting the program's branches"), stopwatch.timing("profiler"):
            counted = run_job(system, survey, settings)
            guest.run(settings.max_cycles)
        view = guest_view(guest)
        with progress("Mapping its hot code"), stopwatch.timing("synthesis"):
            census = Census(counted.edges, view.isa, view.read)
            self._maker = ContextMaker(
                census,
                view,
                settings.geometry,
                counted.registers,
                guest.program.is_constant,
                styles,
            )
            self._cover = plan_cover(self._maker)
            self._link()

    def learn_from(self, trial: AcceleratedRun) -> bool:
        """Correct `image` after a run from it. Returns whether there was anything to learn."""
        seen = (each for record in trial.regions for each in record.activities.items())
        activities = ((self._mappings[number], activity) for number, activity in seen)
        feedback = review(activities, self._maker.feedback)
        if learnt := feedback != self._maker.feedback:
            with self._stopwatch.timing("synthesis"):
                self._cover = remap_cover(self._cover, self._maker, feedback)
                self._link()
        return learnt

    def _link(self) -> None:
        program, read = self._guest.program, self._maker.guest.read
        self.image, self._mappings = link(self._cover, program, read, self._settings)
