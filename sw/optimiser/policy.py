from dataclasses import dataclass

from systemorph.rtl.dna_fabric.geometry import PAPER, Geometry
from systemorph.sw.synthesis.planning.planner import RegionStyle


@dataclass(frozen=True, kw_only=True)
class Policy:
    """The optimiser's settings. Times are guest cycles."""

    geometry: Geometry = PAPER
    regions: RegionStyle = RegionStyle.FULL
    synthesis_latency: int = 100_000
    patch_all: bool = False  # even loops that lose, which tests the mapper harder
    quantum: int = 8_192  # between its turns; less reacts sooner, for more of the host's time
    threshold: int = 96  # back edges or calls that raise a head; fewer is sooner, and less sure
    ageing_period: int = 16_384  # branches; fewer follows phases, and loses slow loops
