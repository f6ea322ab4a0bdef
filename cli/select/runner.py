"""The processor model, as the selector runs programs on it."""

import io
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from systemorph.cli.select.ram_use import measure_ram_use
from systemorph.sim.dap.host_files import PrivateFolder
from systemorph.sim.dap.machine import Machine
from systemorph.sim.dap.measure import measure_machine
from systemorph.sim.dap.target import Target
from systemorph.sw.energy.table import EnergyTable
from systemorph.sw.selector.measuring.measurement import Invocation, Measurement, RamUse, StopPoint
from systemorph.sw.toolchain.board import Board
from systemorph.sw.toolchain.elf import Program, read_elf

SLOWEST_BUILD = 10
"""To get to a stop point, a build may take this many times the cycle limit.

Thumb code calls a helper for each long multiplication, which alone can cost five times as much.
"""


@dataclass(frozen=True)
class ModelRunner:
    """Every run finds `host_folder` as the user left it."""

    target: Target
    max_cycles: int | None = None
    until: tuple[StopPoint, ...] = ()
    host_folder: Path | None = None
    prices: EnergyTable | None = None  # if energy is the objective

    def measure(
        self, elf: Path, board: Board | None, stop_point: StopPoint | None, invocation: Invocation
    ) -> Measurement:
        program = read_elf(elf)
        limit, until = self._ending(program, stop_point)
        machine = self._machine(program, board, invocation)
        lacks: dict[str, str] = {}
        if invocation.stdin is None:
            machine.host.stdin = _NoInput(lacks)
        if self.host_folder is None:
            machine.host.files = _NoFiles(lacks)
        run = measure_machine(machine, limit, until, self.prices)
        return run.with_files(machine.host.files.changes()).with_warnings(lacks.values())

    def ram_use(self, elf: Path, board: Board, invocation: Invocation) -> RamUse:
        program = read_elf(elf)
        return measure_ram_use(
            lambda: self._machine(program, board, invocation),
            measure_machine,
            board,
            self.max_cycles,
            self.until,
        )

    def _ending(
        self, program: Program, stop_point: StopPoint | None
    ) -> tuple[int | None, tuple[StopPoint, ...]]:
        limit, until = self.max_cycles, self.until
        if stop_point and limit:
            limit *= SLOWEST_BUILD
            # A build that has inlined the function never gets there, and so is passed over.
            if program.symbol(stop_point.symbol) is not None:
                until += (stop_point,)
        return limit, until

    def _machine(self, program: Program, board: Board | None, invocation: Invocation) -> Machine:
        return Machine(
            program,
            replace(self.target, board=board),
            track_stack=True,
            host_folder=self.host_folder,
            private_files=True,
            arguments=invocation.arguments,
            stdin=io.BytesIO(invocation.stdin or b""),
        )


class _NoInput(io.BytesIO):
    def __init__(self, lacks: dict[str, str]) -> None:
        self._lacks = lacks

    def read(self, size: int | None = -1, /) -> bytes:
        self._lacks["input"] = "the program was measured with no input to read; give it --stdin"
        return b""

    readline = read


class _NoFiles(PrivateFolder):
    def __init__(self, lacks: dict[str, str]) -> None:
        super().__init__(None)
        self._lacks = lacks

    def open(self, name: str, mode: str) -> IO[bytes]:
        warning = f"the program was measured unable to open {name!r}; give it a --host-folder"
        self._lacks.setdefault("files", warning)
        return super().open(name, mode)
