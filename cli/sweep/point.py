"""One point of a sweep: building its program, simulating it, and the keys of the two results."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum, auto
from functools import cache
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

from systemorph.cli.select.api import compile_selected
from systemorph.sim.harness.cache import digest
from systemorph.sim.runtime.cosimulate import Comparison, cosimulate
from systemorph.sim.runtime.settings import Settings
from systemorph.sim.runtime.training import train
from systemorph.sw.errors import GuestError
from systemorph.sw.optimiser.records import Status
from systemorph.sw.toolchain.elf import read_elf
from systemorph.sw.toolchain.gcc import BuildError, build_uniform
from systemorph.sw.toolchain.objects import code_ranges

# The guest's arguments while its image is made, or None for a run with no image.
Training = tuple[str, ...] | None


class PointStatus(StrEnum):
    VERIFIED = auto()
    UNFINISHED = auto()  # its guest did not exit
    MISMATCH = auto()
    FAILED = auto()  # it has no figures


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    caches: bool = False
    regions: str = "full"
    image: bool = False

    def departures(self) -> list[str]:
        """A word for each option that is not as usual."""
        words = {"caches": self.caches, self.regions: self.regions != "full", "image": self.image}
        return [word for word, holds in words.items() if holds]


@dataclass(frozen=True, kw_only=True)
class PointResult:
    status: PointStatus
    speedup: float | None = None
    baseline_cycles: int | None = None
    cycles: int | None = None
    dap_cycles: int | None = None
    dna_cycles: int | None = None
    overhead_cycles: int | None = None
    code_bytes: int | None = None
    patched_regions: int | None = None
    profiler_evicted: int | None = None
    profiler_dropped: int | None = None
    exit_code: int | None = None
    message: str = ""
    # The API promises every further column as an attribute here, so these repeat the RunOptions.
    caches: bool = False
    regions: str = "full"
    image: bool = False
    lut4: int | None = None
    block_rams: int | None = None
    multipliers: int | None = None
    fmax_mhz: float | None = None
    seconds: float | None = None
    fpga_message: str = ""
    baseline_energy_pj: int | None = None
    energy_pj: int | None = None

    @property
    def is_verified(self) -> bool:
        return self.status is PointStatus.VERIFIED


def source_files(package: str) -> list[Path]:
    paths = Path(str(files(f"systemorph.{package}"))).rglob("[!.]*.*")
    return sorted(path for path in paths if "__pycache__" not in path.parts)


@cache
def code_digest() -> str:
    """Of the parts of systemorph that decide a result."""
    return digest(
        *(path for part in ("rtl", "sw", "sim", "cli.fpga") for path in source_files(part))
    )


def source_digest(source: Path, flags: Sequence[str]) -> str:
    """Two plain builds show any change in a header, library, linker script or compiler."""
    builds: list[object] = []
    with TemporaryDirectory(prefix="systemorph-") as folder:
        elf = Path(folder, "program.elf")
        for thumb in (False, True):
            try:
                build_uniform([source], elf, thumb=thumb, flags=flags)
                builds.append(read_elf(elf).segments)
            except BuildError as error:  # the selector may manage with the other mode
                builds.append(error.diagnostics)
    return digest(code_digest(), source, list(flags), builds)


def build_program(source: Path, flags: Sequence[str], budget: str, settings: Settings) -> bytes:
    with TemporaryDirectory(prefix="systemorph-") as folder:
        built = compile_selected(
            [source],
            out=Path(folder),
            budget=budget,
            flags=flags,
            max_cycles=settings.max_cycles,
            arguments=settings.arguments,
        )
        return built.selection.program


def simulation_key(settings: Settings, training: Training) -> str:
    """Budgets that give the same binary share one simulation."""
    return digest(code_digest(), settings.elf, replace(settings, elf=Path()), training)


def simulate_program(program: bytes, settings: Settings, training: Training) -> PointResult:
    with TemporaryDirectory(prefix="systemorph-") as folder:
        elf = Path(folder, "program.elf")
        elf.write_bytes(program)
        comparison = _run(replace(settings, elf=elf), training)
        code_bytes = sum(map(len, code_ranges(elf)))
    run = comparison.accelerated
    ending = PointStatus.UNFINISHED if run.problem else PointStatus.VERIFIED
    return PointResult(
        status=PointStatus.MISMATCH if comparison.mismatch else ending,
        speedup=round(comparison.speedup, 4),
        baseline_cycles=comparison.baseline_cycles,
        cycles=run.cycles,
        dap_cycles=run.dap_cycles,
        dna_cycles=run.ledger.dna_cycles,
        overhead_cycles=run.ledger.overhead_cycles,
        code_bytes=code_bytes,
        patched_regions=sum(region.status is Status.PATCHED for region in run.regions),
        profiler_evicted=run.profiler.evicted,
        profiler_dropped=run.profiler.dropped,
        exit_code=run.snapshot.exit_code,
        message=comparison.mismatch or run.problem or "",
        baseline_energy_pj=round(settings.energy.price(comparison.baseline_events)),
        energy_pj=round(settings.energy.price(run.events)),
    )


def _run(settings: Settings, training: Training) -> Comparison:
    if training is None:
        return cosimulate(settings)
    image, trial, _ = train(replace(settings, arguments=training))
    if training == settings.arguments:
        return trial
    if image is None:
        if trial.mismatch:
            return replace(trial, mismatch=f"on the training input, {trial.mismatch}")
        raise GuestError(f"no image was made from the training input: {trial.accelerated.problem}")
    return cosimulate(replace(settings, image=image))
