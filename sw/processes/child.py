"""Running a program that starts others, as GCC and make do, so that an interrupt stops them all."""

import os
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

_GRACE_SECONDS = 2


def run_captured(
    words: Sequence[str],
    environment: Mapping[str, str],
    folder: Path | None = None,
    *,
    merge: bool = False,
) -> subprocess.CompletedProcess[str]:
    """With `merge`, its errors join its output."""
    with subprocess.Popen(
        words,
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT if merge else subprocess.PIPE,
        text=True,
        errors="replace",
        start_new_session=True,
    ) as process:
        try:
            output, errors = process.communicate()
        except BaseException:
            _stop_group(process)
            raise
    return subprocess.CompletedProcess(words, process.returncode, output, errors)


def _stop_group(leader: subprocess.Popen[str]) -> None:
    """First as Ctrl-C would, so that make and GCC can delete what they have half written."""
    deadline = time.monotonic() + _GRACE_SECONDS
    try:
        with suppress(ProcessLookupError):
            os.killpg(leader.pid, signal.SIGINT)
            while time.monotonic() < deadline:
                leader.poll()
                os.killpg(leader.pid, 0)
                time.sleep(0.01)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(leader.pid, signal.SIGKILL)
        leader.wait()
