"""One program on the SoC's RTL, alone and from an image, each checked against the model."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from systemorph.sim.dap.machine import Machine, Stop
from systemorph.sim.harness.job import run_job
from systemorph.sim.harness.progress import progress
from systemorph.sim.runtime.accelerate import make_machine
from systemorph.sim.runtime.cosimulate import cosimulate
from systemorph.sim.runtime.settings import Settings
from systemorph.sim.runtime.training import train
from systemorph.sim.soc.check import data_span, first_difference
from systemorph.sim.soc.driver import (
    MOST_OUTPUT,
    SocJob,
    SocRun,
    build_soc,
    require_banks,
    run_on_soc,
)
from systemorph.sw.errors import GuestError, InputError
from systemorph.sw.optimiser.images.image import Image
from systemorph.sw.optimiser.records import RegionRecord
from systemorph.sw.soc import serial
from systemorph.sw.soc.choice import Verdict, choose_regions
from systemorph.sw.soc.link import contents
from systemorph.sw.soc.program import SocProgram
from systemorph.sw.toolchain.elf import read_elf

_MOST_CLOCKS_PER_CYCLE, _START_UP_CLOCKS = 50, 1_000_000  # a division takes 35


@dataclass(frozen=True, kw_only=True)
class CheckedRun:
    loading: bytes
    run: SocRun
    mismatch: str | None


@dataclass(frozen=True, kw_only=True)
class SocComparison:
    image: Image
    regions: list[tuple[RegionRecord, Verdict]]  # the records are of a run on the model
    instructions: int
    baseline: CheckedRun
    accelerated: CheckedRun

    @property
    def mismatch(self) -> str | None:
        runs = {"the core alone": self.baseline, "with the array": self.accelerated}
        return next((f"{name}, {run.mismatch}" for name, run in runs.items() if run.mismatch), None)

    @property
    def speedup(self) -> float | None:
        alone, helped = self.baseline.run.ending.clocks, self.accelerated.run.ending.clocks
        return alone / helped if alone and helped else None


def compare_on_soc(
    settings: Settings, training: tuple[str, ...], waves: Path | None = None
) -> SocComparison:
    """Without an image in `settings`, one is made with `training` as the guest's arguments."""
    require_banks(settings.geometry)
    program, model = SocProgram(read_elf(settings.elf)), run_model(settings)
    image, records = _image(settings, training)
    line = model.host.command_line
    choice = choose_regions(program, image.regions, None if settings.patch_all else records, line)
    simulator = build_soc(image.geometry)
    job = SocJob(
        loading=b"",
        most_clocks=_START_UP_CLOCKS + _MOST_CLOCKS_PER_CYCLE * model.cycles,
        read_back=[data_span(model)],
    )
    if settings.waves:
        job = replace(job, recorded=(max(1, settings.waves.first), settings.waves.last))

    def run(is_helped: bool) -> CheckedRun:
        firmware = (choice if is_helped else choose_regions(program, [], None, line)).firmware
        loading = serial.loading(contents(firmware, program))
        recording = waves if is_helped else None
        ran = run_job(simulator, run_on_soc, replace(job, loading=loading), waves=recording)
        return CheckedRun(loading=loading, run=ran, mismatch=first_difference(ran, model))

    with progress("Running on the SoC, with the image and without"), ThreadPoolExecutor() as pool:
        baseline, accelerated = pool.map(run, (False, True))
    return SocComparison(
        image=image,
        regions=list(zip(records, choice.verdicts, strict=True)),
        instructions=model.instructions,
        baseline=baseline,
        accelerated=accelerated,
    )


def run_model(settings: Settings) -> Machine:
    model = make_machine(settings, trace_branches=False)
    if model.run(settings.max_cycles) is not Stop.EXITED:
        raise GuestError(model.problem)
    if model.host.stdout.length + model.host.stderr.length > MOST_OUTPUT // 2:
        raise InputError(f"a program on the SoC may print at most {MOST_OUTPUT >> 21} MB")
    return model


def _image(settings: Settings, training: tuple[str, ...]) -> tuple[Image, list[RegionRecord]]:
    trial = replace(settings, arguments=training, waves=None)
    image, run = (trial.image, cosimulate(trial)) if trial.image else train(trial)[:2]
    if image is None or run.mismatch:
        raise GuestError(f"its image fails on the model: {run.mismatch or run.accelerated.problem}")
    return image, run.accelerated.regions
