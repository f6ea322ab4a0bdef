"""Running build tools so that none outlives us."""

import os
import signal
import subprocess
import tempfile
import time
from collections import deque
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO

from systemorph.sw.errors import ToolError

Command = Sequence[str | Path]

_POLL_SECONDS = 0.02
_REPORTED_LINES = 30


def run_tools(
    commands: Sequence[Command], folder: Path, advance: Callable[[], None] = lambda: None
) -> None:
    """Run independent commands in `folder`, one to a core. The first failure stops them all."""
    waiting = deque(commands)
    running: dict[subprocess.Popen[bytes], tuple[str, IO[bytes]]] = {}
    try:
        while waiting or running:
            while waiting and len(running) < _cores():
                command = waiting.popleft()
                output: IO[bytes] = tempfile.TemporaryFile()  # noqa: SIM115
                running[_start(command, folder, output)] = (Path(command[0]).name, output)
            time.sleep(_POLL_SECONDS)
            for process in [each for each in running if each.poll() is not None]:
                tool, output = running.pop(process)
                with output:
                    if process.returncode:
                        output.seek(0)
                        lines = output.read().decode(errors="replace").splitlines()
                        raise ToolError("\n".join([f"{tool} failed:", *lines[:_REPORTED_LINES]]))
                advance()
    finally:
        for process, (_, output) in running.items():
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGTERM)
            process.wait()
            output.close()


def _start(command: Command, folder: Path, output: IO[bytes]) -> subprocess.Popen[bytes]:
    # A group of its own lets one signal reach the compiler driver's children too.
    return subprocess.Popen(
        command, cwd=folder, stdin=subprocess.DEVNULL, stdout=output, stderr=output, process_group=0
    )


def _cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
