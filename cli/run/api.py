"""`run` as a Python function."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import IO

from systemorph.cli.output import prepare_folder, write_file, write_report
from systemorph.cli.play import parse_play, parse_until
from systemorph.cli.run.on_console import run_on_gba
from systemorph.cli.run.on_model import run_on_model
from systemorph.cli.run.request import Request
from systemorph.cli.run.result import RunResult
from systemorph.sim.dap.semihosting import Sink
from systemorph.sim.dap.target import load_target
from systemorph.sim.gba.cartridge import Cartridge, is_image, read_image
from systemorph.sw.errors import InputError
from systemorph.sw.toolchain.elf import read_elf

__all__ = ["RunResult", "run_program"]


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
    arguments: Sequence[str] = (),
    heap: str | None = None,
    until: str | None = None,
    keys: Path | None = None,
    save: Path | None = None,
    profile: bool = False,
) -> RunResult:
    """Run until the guest exits, faults, reaches `max_cycles` or is provably in an endless loop.

    A `.gba` file needs no `target`.
    """
    if host_folder and not host_folder.is_dir():
        raise InputError(f"the host folder {host_folder} is not a folder")
    image = read_image(elf) if is_image(elf, target.lower() == "gba") else None
    program = image.program if image else read_elf(elf)
    target = "gba" if image and target == "dap" else target
    timing = load_target(target, caches=caches, heap=heap)
    timing.isa_for(program)  # refuses code for another processor
    is_console = bool(timing.board and timing.board.console)
    if image and not is_console:
        raise InputError(f"{elf} is a Game Boy Advance image, and needs --target gba")
    stop_points = parse_until(until)
    play = parse_play(timing, stop_points, keys, save)
    request = Request(
        program=program,
        target_name=target,
        target=timing,
        max_cycles=max_cycles,
        until=stop_points,
        profile=profile,
        host_folder=host_folder,
        arguments=arguments,
        stdin=stdin,
        stdout_sink=stdout_sink,
        stderr_sink=stderr_sink,
    )
    if out:
        prepare_folder(out)

    if is_console:
        result, files = run_on_gba(request, image or Cartridge.of(program), play)
    else:
        result, files = run_on_model(request, request.machine()), {}
    if out:
        for name, content in files.items():
            write_file(out / name, content)
        write_report(out, "run", asdict(result))
    return result
