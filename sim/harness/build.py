"""One interface to both simulators."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

import cocotb_tools.config

from systemorph.sim.harness import icarus, verilator
from systemorph.sim.harness.block import Block
from systemorph.sim.harness.design import Design
from systemorph.sim.harness.tools import ensure_icarus, ensure_libpython


class Simulator(StrEnum):
    VERILATOR = "verilator"
    ICARUS = "icarus"


@dataclass(frozen=True)
class SimulatorBuild:
    """A compiled simulator in the cache."""

    simulator: Simulator
    folder: Path
    top: str
    shells: tuple[str, ...]
    waves: bool  # whether it can record them

    def command(self, waves: Path | None) -> list[str]:
        options = [f"+shells={','.join(self.shells)}", *([f"+waves={waves}"] if waves else [])]
        if self.simulator == Simulator.VERILATOR:
            return [str(self.folder / verilator.PROGRAM), *options]
        modules = ["-m", cocotb_tools.config.lib_entry("vpi", "icarus")]
        if self.shells:
            library = self.folder / icarus.BUFFER_LIBRARY
            modules += ["-m", str(library)]
            options.append(f"+buffer_library={library}")
        vvp = Path(ensure_icarus().program).with_name("vvp")
        return [str(vvp), "-n", *modules, str(self.folder / icarus.PROGRAM), "-fst", *options]


def build(
    blocks: Sequence[Block], simulator: Simulator = Simulator.VERILATOR, waves: bool = False
) -> SimulatorBuild:
    """A simulator of the blocks' shells side by side, or of one block that has no shell."""
    ensure_libpython()  # refuse now, rather than after a long compile
    design = Design(blocks, waves)
    if Simulator(simulator) == Simulator.VERILATOR:
        folder = verilator.compile_with_verilator(design)
    else:
        folder = icarus.compile_with_icarus(design)
    return SimulatorBuild(simulator, folder, design.top, tuple(design.shells), waves)
