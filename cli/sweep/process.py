"""A call in a process of its own, so that its crash costs one point and it can be stopped."""

import os
import pickle
import signal
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL, TimeoutExpired
from typing import Protocol, TypeVar, cast

from systemorph.sw.errors import SystemorphError
from systemorph.sw.processes.child import Child, Group, when_released

Result = TypeVar("Result")

_POLL_SECONDS = 0.1
_GRACE_SECONDS = 10  # time to stop its own children, each of which has a grace too
_ENTRY = f"from {__name__} import serve; serve()"


@dataclass(frozen=True)
class Failure:
    message: str


class Flag(Protocol):
    def is_set(self) -> bool: ...


def call_apart(task: Callable[[], Result], stop: Flag) -> Result | Failure:
    """`task` and its result must pickle. It is interrupted as soon as `stop` is set."""
    with tempfile.TemporaryDirectory(prefix="systemorph-", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        (folder / "task").write_bytes(pickle.dumps(task))
        with (
            (folder / "log").open("wb") as log,
            Child(
                [sys.executable, "-P", "-c", _ENTRY, name],
                Group.OWN,
                lifeline=True,
                grace_seconds=_GRACE_SECONDS,
                stdin=DEVNULL,
                stdout=log,
                stderr=log,
                env=os.environ | {"TMPDIR": name},  # so that even a crash leaves no files
            ) as process,
        ):
            while process.returncode is None and not stop.is_set():
                with suppress(TimeoutExpired):
                    process.wait(_POLL_SECONDS)
        if process.returncode == 0:
            return cast(Result | Failure, pickle.loads((folder / "result").read_bytes()))
        if process.returncode < 0:
            return Failure(f"its process was ended: {signal.strsignal(-process.returncode)}")
        last_line = (folder / "log").read_text(errors="replace").rstrip().rpartition("\n")[2]
        return Failure(f"its process ended with status {process.returncode}: {last_line}")


def serve() -> None:
    """The other end."""
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job would ignore it
    when_released(lambda: os.killpg(0, signal.SIGINT))
    folder = Path(sys.argv[1])
    try:
        result = pickle.loads((folder / "task").read_bytes())()
    except SystemorphError as error:
        result = Failure(str(error))
    (folder / "result").write_bytes(pickle.dumps(result))
