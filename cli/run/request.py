"""What `run` was asked to do."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from systemorph.sim.dap.machine import Machine
from systemorph.sim.dap.semihosting import Sink
from systemorph.sim.dap.target import Target
from systemorph.sw.selector.measuring.measurement import StopPoint
from systemorph.sw.toolchain.elf import Program


@dataclass(frozen=True, kw_only=True)
class Request:
    program: Program
    target_name: str
    target: Target
    max_cycles: int | None
    until: tuple[StopPoint, ...]
    profile: bool
    host_folder: Path | None
    arguments: Sequence[str]
    stdin: IO[bytes] | None
    stdout_sink: Sink | None
    stderr_sink: Sink | None

    @property
    def is_measured(self) -> bool:
        return self.profile or bool(self.until)

    def machine(self, *, private_files: bool = False) -> Machine:
        return Machine(
            self.program,
            self.target,
            host_folder=self.host_folder,
            private_files=private_files,
            arguments=self.arguments,
            stdin=self.stdin,
            stdout_sink=self.stdout_sink,
            stderr_sink=self.stderr_sink,
        )
