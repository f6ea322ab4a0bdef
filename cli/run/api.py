"""`run` as a Python function."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import IO

from systemorph.cli.output import prepare_folder, write_report
from systemorph.sim.dap.machine import Machine, Stop
from systemorph.sim.dap.semihosting import Sink
from systemorph.sim.dap.target import load_target
from systemorph.sw.errors import InputError
from systemorph.sw.toolchain.elf import read_elf

_SLICE_CYCLES = 5_000_000  # between looks for an endless loop


@dataclass(frozen=True, kw_only=True)
class RunResult:
    """Either the guest exited, or `problem` says why it did not."""

    target: str
    caches: bool
    exit_code: int | None
    problem: str | None
    cycles: int
    instructions: int
    stdout: str


def run_program(
    elf: Path,
    *,
    target: str = "dap",
    caches: bool = False,
    out: Path | None = None,
    max_cycles: int | None = None,
    host_folder: Path | None = None,
    stdin: IO[bytes] | None = None,
    stdout_sink: Sink | None = None,
    stderr_sink: Sink | None = None,
) -> RunResult:
    """Run until the guest exits, faults, reaches `max_cycles` or is provably in an endless loop."""
    if host_folder and not host_folder.is_dir():
        raise InputError(f"the host folder {host_folder} is not a folder")
    program = read_elf(elf)
    machine = Machine(
        program,
        load_target(target, caches=caches),
        host_folder=host_folder,
        stdin=stdin,
        stdout_sink=stdout_sink,
        stderr_sink=stderr_sink,
    )
    if out:
        prepare_folder(out)

    limit = 0
    while limit != max_cycles:
        limit += _SLICE_CYCLES
        if max_cycles is not None:
            limit = min(limit, max_cycles)
        if machine.run(limit) is not Stop.LIMIT or machine.is_stuck():
            break
    result = RunResult(
        target=target,
        caches=caches,
        exit_code=machine.exit_code,
        problem=machine.problem,
        cycles=machine.cycles,
        instructions=machine.instructions,
        stdout=machine.stdout.decode(errors="replace"),
    )
    if out:
        write_report(out, "run", asdict(result))
    return result
