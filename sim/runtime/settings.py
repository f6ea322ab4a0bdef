from dataclasses import dataclass, field
from pathlib import Path

from systemorph.rtl.dna_fabric.geometry import PAPER, Geometry
from systemorph.rtl.profiler.config import ProfilerConfig
from systemorph.sw.synthesis.planner import RegionStyle


@dataclass(frozen=True, kw_only=True)
class Settings:
    """One co-simulation. Times are guest cycles."""

    elf: Path
    geometry: Geometry = PAPER
    profiler: ProfilerConfig = field(default_factory=ProfilerConfig)
    regions: RegionStyle = RegionStyle.FULL
    synthesis_latency: int = 100_000
    max_cycles: int = 1_000_000_000
    host_folder: Path | None = None
    patch_all: bool = False  # even loops that lose, which tests the mapper harder
    caches: bool = False
    port_bits: int = 128  # that the array's memory moves in a clock
    threshold: int = 96  # back edges that make a loop hot
    ageing_period: int = 16_384  # branches
    quantum: int = 8_192  # between the optimiser's points
