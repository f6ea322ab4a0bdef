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
from systemorph.sim.runtime.cosimulate import cosimulate
from systemorph.sim.runtime.settings import Settings
from systemorph.sw.optimiser.records import Status
from systemorph.sw.toolchain.elf import read_elf
from systemorph.sw.toolchain.gcc import BuildError, build_uniform
from systemorph.sw.toolchain.objects import code_ranges


class PointStatus(StrEnum):
    VERIFIED = auto()
    UNFINISHED = auto()  # its guest did not exit
    MISMATCH = auto()
    FAILED = auto()  # it has no figures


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

    @property
    def is_verified(self) -> bool:
        return self.status is PointStatus.VERIFIED


@cache
def code_digest() -> str:
    """Of the parts of systemorph that decide a result."""
    roots = [Path(str(files(f"systemorph.{part}"))) for part in ("rtl", "sw", "sim")]
    paths = [path for root in roots for path in sorted(root.rglob("[!.]*.*"))]
    return digest(*(path for path in paths if "__pycache__" not in path.parts))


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


def build_program(source: Path, flags: Sequence[str], budget: str, max_cycles: int) -> bytes:
    with TemporaryDirectory(prefix="systemorph-") as folder:
        built = compile_selected(
            [source], out=Path(folder), budget=budget, flags=flags, max_cycles=max_cycles
        )
        return built.selection.program


def simulation_key(settings: Settings) -> str:
    """Budgets that give the same binary share one simulation."""
    return digest(code_digest(), settings.elf, replace(settings, elf=Path()))


def simulate_program(program: bytes, settings: Settings) -> PointResult:
    with TemporaryDirectory(prefix="systemorph-") as folder:
        elf = Path(folder, "program.elf")
        elf.write_bytes(program)
        comparison = cosimulate(replace(settings, elf=elf))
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
    )
