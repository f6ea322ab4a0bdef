"""Running a sweep's tasks side by side on this machine."""

import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import Protocol

from systemorph.cli.sweep.process import Failure, Result, call_apart


class Pool(Protocol):
    def run(
        self, tasks: Mapping[str, Callable[[], Result]]
    ) -> Iterator[tuple[str, Result | Failure]]:
        """Each task's key and outcome, as they end."""

    def close(self) -> None:
        """Stop whatever is still running."""


class LocalPool:
    def __init__(self, jobs: int) -> None:
        self._threads = ThreadPoolExecutor(jobs)
        self._stop = threading.Event()

    def run(
        self, tasks: Mapping[str, Callable[[], Result]]
    ) -> Iterator[tuple[str, Result | Failure]]:
        keys = {self._threads.submit(call_apart, tasks[key], self._stop): key for key in tasks}
        for future in as_completed(keys):
            yield keys[future], future.result()

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._stop.set()
        self._threads.shutdown()
