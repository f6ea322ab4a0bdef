"""A call in a process of its own, so that its crash costs one point and it can be stopped."""

import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, TypeVar, cast

from systemorph.sw.errors import SystemorphError

Result = TypeVar("Result")

_POLL_SECONDS = 0.1
_GRACE_SECONDS = 10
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
        with (folder / "log").open("wb") as log:
            # In its own group, it gets one interrupt, from us, and not the terminal's as well.
            process = subprocess.Popen(
                [sys.executable, "-P", "-c", _ENTRY, name],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                env=os.environ | {"TMPDIR": name},  # so that even a crash leaves no files
                process_group=0,
            )
        try:
            while process.returncode is None and not stop.is_set():
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_POLL_SECONDS)
        finally:
            _end(process)
        if process.returncode == 0:
            return cast(Result | Failure, pickle.loads((folder / "result").read_bytes()))
        if process.returncode < 0:
            return Failure(f"its process was ended: {signal.strsignal(-process.returncode)}")
        last_line = (folder / "log").read_text(errors="replace").rstrip().rpartition("\n")[2]
        return Failure(f"its process ended with status {process.returncode}: {last_line}")


def _end(process: subprocess.Popen[bytes]) -> None:
    with suppress(subprocess.TimeoutExpired):
        process.communicate(timeout=_GRACE_SECONDS)  # closes its input
    with suppress(ProcessLookupError):  # also the children of a process that crashed
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def serve() -> None:
    """The other end. Its input closes when it is to stop, and also if the sweep is killed."""

    def interrupt_when_input_closes() -> None:
        os.read(0, 1)
        os.killpg(0, signal.SIGINT)

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job would ignore it
    threading.Thread(target=interrupt_when_input_closes, daemon=True).start()
    folder = Path(sys.argv[1])
    try:
        result = pickle.loads((folder / "task").read_bytes())()
    except SystemorphError as error:
        result = Failure(str(error))
    (folder / "result").write_bytes(pickle.dumps(result))
