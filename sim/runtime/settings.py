from dataclasses import dataclass, field, replace
from pathlib import Path

from systemorph.rtl.profiler.config import ProfilerConfig
from systemorph.sim.dap.target import Target, load_target
from systemorph.sw.energy.table import EnergyTable, default_table
from systemorph.sw.optimiser.images.image import Image
from systemorph.sw.optimiser.policy import Policy
from systemorph.sw.optimiser.records import ContextRecord, RegionRecord
from systemorph.sw.toolchain.board import Board
from systemorph.sw.toolchain.cxx_names import answers_to


@dataclass(frozen=True, kw_only=True)
class WaveWindow:
    """What to record: guest cycles, both ends included, and perhaps only one region's runs."""

    first: int = 0
    last: int = 1 << 63
    region: int | str | None = None  # the head or function of it, or of one of its contexts

    def holds(self, cycle: int) -> bool:
        return self.first <= cycle <= self.last

    def names(self, code: RegionRecord | ContextRecord) -> bool:
        if isinstance(self.region, str):
            return code.function is not None and answers_to(code.function, self.region)
        return self.region in (None, code.head)

    def covers(self, region: RegionRecord) -> bool:
        return self.names(region) or any(map(self.names, region.contexts))


@dataclass(frozen=True, kw_only=True)
class Settings(Policy):
    """One co-simulation. Times are guest cycles."""

    elf: Path
    profiler: ProfilerConfig = field(default_factory=ProfilerConfig)
    max_cycles: int = 200_000_000
    must_exit: bool = False  # give up once the plain run, which is far quicker, reaches the limit
    board: Board | None = None  # its memory map and devices, but not its wait states
    heap_bytes: int = Target.heap_bytes
    host_folder: Path | None = None  # which no run changes
    arguments: tuple[str, ...] = ()
    stdin: bytes = b""
    image: Image | None = field(default=None, repr=False)  # to run from, with no optimiser
    makes_image: bool = False
    waves: WaveWindow | None = None
    caches: bool = False
    energy: EnergyTable = field(default_factory=default_table)
    jitter: int = 0  # a seed that makes the array's memory late, and not ready, at random

    @property
    def target(self) -> Target:
        dap = load_target("dap", caches=self.caches)
        return replace(dap, board=self.board, heap_bytes=self.heap_bytes)
