"""Running build tools side by side."""

import os
import tempfile
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from subprocess import DEVNULL
from typing import IO

from systemorph.sw.errors import ToolError
from systemorph.sw.processes.child import Child, Command, Group

_POLL_SECONDS = 0.02
_REPORTED_LINES = 30


class ToolFailure(ToolError):
    """Its arguments are the tool's name and the lines that explain the failure."""

    def __str__(self) -> str:
        return "\n".join([f"{self.args[0]} failed:", *self.args[1:]])


def run_tools(
    commands: Sequence[Command], folder: Path, advance: Callable[[], None] = lambda: None
) -> None:
    """Run independent commands in `folder`, one to a core. The first failure stops them all."""
    waiting = deque(commands)
    running: dict[Child, tuple[str, IO[bytes], ExitStack]] = {}
    with ExitStack() as everything:
        try:
            while waiting or running:
                while waiting and len(running) < _cores():
                    command, own = waiting.popleft(), everything.enter_context(ExitStack())
                    output: IO[bytes] = own.enter_context(tempfile.TemporaryFile())
                    child = Child(
                        command, Group.OWN, cwd=folder, stdin=DEVNULL, stdout=output, stderr=output
                    )
                    own.enter_context(child)
                    running[child] = Path(command[0]).name, output, own
                time.sleep(_POLL_SECONDS)
                for child in [each for each in running if each.process.poll() is not None]:
                    tool, output, own = running.pop(child)
                    if child.process.returncode:
                        output.seek(0)
                        lines = output.read().decode(errors="replace").splitlines()
                        raise ToolFailure(tool, *lines[:_REPORTED_LINES])
                    own.close()
                    advance()
        finally:
            for child in running:  # so that they clean up at the same time
                child.interrupt()


def _cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
