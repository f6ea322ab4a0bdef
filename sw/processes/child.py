"""The one way to start another program, and to stop it with all that it started."""

import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from enum import Enum, auto
from pathlib import Path
from typing import Any

from systemorph.sw.processes.signals import signals_deferred

Command = Sequence[str | Path]

_GRACE_SECONDS = 2  # longer lets a slow tool clean up; shorter answers Ctrl-C sooner
_POLL_SECONDS = 0.01
_LIFELINE = "SYSTEMORPH_LIFELINE"


class Group(Enum):
    OURS = auto()
    """It shares our terminal, with Ctrl-C and Ctrl-Z. Stopping it kills that one process."""
    OWN = auto()
    """Only we interrupt it, and one signal reaches what it started, such as GCC's passes."""
    SESSION = auto()
    """The same with no terminal, so that a prompt fails where it would wait for ever."""


class Child:
    """A process for the length of a `with` block. `options` are those of `subprocess.Popen`.

    A child with a `lifeline` calls `when_released`, and so ends even if we are killed.
    """

    def __init__(
        self,
        command: Command,
        group: Group,
        *,
        lifeline: bool = False,
        grace_seconds: float = _GRACE_SECONDS,
        **options: Any,
    ) -> None:
        self._group, self._has_lifeline, self._grace_seconds = group, lifeline, grace_seconds
        self._command, self._options = command, options
        self._deadline: float | None = None
        self._lifeline: tuple[int, ...] = ()

    def __enter__(self) -> subprocess.Popen[Any]:
        try:
            # An exception inside Popen would lose a process that has already been forked.
            with signals_deferred():
                self._start()
        except BaseException as error:
            if hasattr(self, "process"):
                self.__exit__(error)
            self._release()
            raise
        return self.process

    def __exit__(self, error: object, *_: object) -> None:
        with self.process:  # closes its pipes, and waits
            # One that exited may have meant to leave a server running, as compiler caches do.
            if error or (status := self.process.poll()) is None or status < 0:
                self._stop()
            self._release()

    def interrupt(self) -> float:
        """Ask it to end, so that make and GCC can delete what they have half written.

        Returns the time at which it will be killed. It is asked only once.
        """
        if self._deadline is None:
            self._deadline = time.monotonic() + self._grace_seconds
            self._release()
            if not self._has_lifeline:
                self._signal_group(signal.SIGINT)
        return self._deadline

    def _start(self) -> None:
        options = dict(self._options)
        if self._group is Group.OWN:
            options["process_group"] = 0
        if self._has_lifeline:
            self._lifeline = os.pipe()
            environment = {**options.get("env", os.environ), _LIFELINE: str(self._lifeline[0])}
            options |= {"env": environment, "pass_fds": self._lifeline[:1]}
        self.process: subprocess.Popen[Any] = subprocess.Popen(
            self._command, start_new_session=self._group is Group.SESSION, **options
        )

    def _stop(self) -> None:
        try:
            deadline = self.interrupt()
            while self._is_cleaning_up() and time.monotonic() < deadline:
                time.sleep(_POLL_SECONDS)
        finally:
            self._signal_group(signal.SIGKILL)
            self.process.kill()
            self.process.wait()

    def _is_cleaning_up(self) -> bool:
        is_running = self.process.poll() is None
        # A child with a lifeline is our own code, which ends only after its children.
        return self._signal_group(0) and (is_running or not self._has_lifeline)

    def _signal_group(self, number: int) -> bool:
        """Returns whether there was anyone to signal."""
        if self._group is not Group.OURS:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, number)
                return True
        return False

    def _release(self) -> None:
        ends, self._lifeline = self._lifeline, ()
        for end in ends:
            os.close(end)


def when_released(stop: Callable[[], object], lifeline: int | None = None) -> None:
    """In a child: have a thread call `stop` once the parent has let go of the lifeline, or died."""

    def watch() -> None:
        os.read(int(os.environ[_LIFELINE]) if lifeline is None else lifeline, 1)
        stop()

    threading.Thread(target=watch, daemon=True).start()


def run(command: Command, group: Group, **options: Any) -> subprocess.CompletedProcess[Any]:
    with Child(command, group, **options) as process:
        output, errors = process.communicate()
    return subprocess.CompletedProcess(command, process.returncode, output, errors)


def run_captured(
    command: Command,
    environment: Mapping[str, str] | None = None,
    folder: Path | None = None,
    *,
    merge: bool = False,
) -> subprocess.CompletedProcess[str]:
    """With no input and no terminal. With `merge`, its errors join its output."""
    return run(
        command,
        Group.SESSION,
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT if merge else subprocess.PIPE,
        text=True,
        errors="replace",
    )
