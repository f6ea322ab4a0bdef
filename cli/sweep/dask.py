"""Running a sweep's simulations on a Dask cluster, whose workers need share no files with us."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import CancelledError
from contextlib import suppress

from distributed import Client, Event, as_completed

from systemorph.cli.sweep.point import code_digest
from systemorph.cli.sweep.process import Failure, Flag, Result, call_apart
from systemorph.sim.harness.progress import announce
from systemorph.sw.errors import InputError

_CONNECT_SECONDS = 5


class DaskPool:
    def __init__(self, address: str) -> None:
        try:
            self._client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None
        self._stop = Event(client=self._client)

    def run(
        self, tasks: Mapping[str, Callable[[], Result]]
    ) -> Iterator[tuple[str, Result | Failure]]:
        if tasks and not self._client.nthreads():
            announce("Waiting for the cluster's first worker")
        keys = {
            self._client.submit(_on_worker, task, self._stop, code_digest(), pure=False): key
            for key, task in tasks.items()
        }
        for future in as_completed(keys, loop=self._client.loop):
            try:
                outcome = future.result()
            except CancelledError:
                outcome = Failure("the scheduler was lost, or cancelled this point")
            except Exception as error:  # whatever a cluster can suffer costs only this point
                outcome = Failure(f"on the cluster: {type(error).__name__}: {error}")
            yield keys[future], outcome

    def close(self) -> None:
        # Leaving drops the tasks that wait, but Dask cannot stop one that has started.
        with self._client, suppress(OSError):
            if self._client.status == "running":
                self._stop.set()


def _on_worker(task: Callable[[], Result], stop: Flag, wanted: str) -> Result | Failure:
    if code_digest() != wanted:
        return Failure("the worker has another version of systemorph")
    return call_apart(task, stop)
