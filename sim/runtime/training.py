"""Making an image: runs with the optimiser at work, and trials of what it found."""

from dataclasses import replace
from typing import NamedTuple

from systemorph.sim.harness.build import Simulator
from systemorph.sim.runtime.accelerate import make_machine
from systemorph.sim.runtime.cosimulate import Comparison, build_system, cosimulate
from systemorph.sim.runtime.covering import Covering
from systemorph.sim.runtime.leftovers import explain_from_training
from systemorph.sim.runtime.settings import Settings
from systemorph.sim.runtime.stopwatch import Stopwatch
from systemorph.sw.optimiser.images.image import Image
from systemorph.sw.optimiser.records import Reason, RegionRecord

_LEAST_SYNTHESES = 5  # that a run must have time for; fewer tries short runs twice, mostly in vain
_MOST_TRIALS = 4  # of a cover; more learns of rarer collisions, and takes a run each


class Training(NamedTuple):
    image: Image | None  # None if a run faulted or was not verified
    last_run: Comparison  # that one, or else the run from the image
    left_out: list[RegionRecord]  # the last word on each hot loop that the image does not hold


def train(
    settings: Settings,
    simulator: Simulator = Simulator.VERILATOR,
    stopwatch: Stopwatch | None = None,
) -> Training:
    """The better of two images, by their trials.

    With no synthesis latency every hot loop has its turn, but is mapped from a young profile. With
    the usual one, fewer are mapped, from a riper profile. Neither wins on every program.
    """
    stopwatch = stopwatch or Stopwatch()
    if settings.geometry.resident:
        return _train_cover(settings, simulator, stopwatch)
    eager = _train_once(settings, 0, simulator, stopwatch)
    latency = settings.synthesis_latency
    if not eager.image or eager.last_run.baseline_cycles < _LEAST_SYNTHESES * latency:
        return eager
    patient = _train_once(settings, latency, simulator, stopwatch)
    wins = patient.last_run.speedup > eager.last_run.speedup
    return patient if wins or not patient.image else eager


def _train_once(
    settings: Settings, latency: int, simulator: Simulator, stopwatch: Stopwatch
) -> Training:
    online = replace(settings, synthesis_latency=latency, makes_image=True)
    last_run = cosimulate(online, simulator, stopwatch=stopwatch)
    image = last_run.accelerated.image
    decisions = {record.location: record for record in last_run.accelerated.regions}
    for record in decisions.values():
        if record.reason in (Reason.RUNNING, Reason.NO_BETTER):
            record.reason = Reason.NO_CONTEXTS  # unless it is found in the image

    # Regions that arrived one by one now run together, and some may no longer pay.
    while image and _is_sound(last_run):
        last_run = cosimulate(replace(settings, image=image), simulator, stopwatch=stopwatch)
        records = last_run.accelerated.regions
        unpaid = {
            record.location: replace(record, reason=Reason.UNPAID)
            for record in records
            if record.cycles_saved <= 0 and not settings.patch_all
        }
        if not unpaid and _is_sound(last_run):
            held = {at for record in records for each in record.contexts for at in each.code}
            left_out = [record for at, record in decisions.items() if at not in held]
            run = last_run.accelerated
            leftovers = [explain_from_training(each, left_out) for each in run.leftovers]
            last_run = replace(last_run, accelerated=replace(run, leftovers=leftovers))
            return Training(image, last_run, left_out)
        decisions |= unpaid
        image = replace(image, regions=[r for r in image.regions if r.head not in unpaid])
    return Training(None, last_run, [])


def _train_cover(settings: Settings, simulator: Simulator, stopwatch: Stopwatch) -> Training:
    """The best of a few trials, each of which shows where memory is not as was guessed."""
    make_machine(settings, trace_branches=False)  # refuses a bad ELF before a long build
    with stopwatch.timing("simulator_build"):
        system = build_system(settings, simulator)
    covering, trials = Covering(system, settings, stopwatch), list[Training]()
    while True:
        trial = cosimulate(replace(settings, image=covering.image), simulator, stopwatch=stopwatch)
        if not _is_sound(trial):
            return Training(None, trial, [])
        trials.append(Training(covering.image, trial, []))
        if len(trials) == _MOST_TRIALS or not covering.learn_from(trial.accelerated):
            return max(trials, key=lambda each: each.last_run.speedup)


def _is_sound(comparison: Comparison) -> bool:
    return comparison.mismatch is None and comparison.accelerated.snapshot.fault is None
