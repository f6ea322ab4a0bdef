"""Runs builds, two at a time where it can, and no program twice."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from systemorph.sw.processes.fork import in_background, map_in_pairs
from systemorph.sw.selector.building.binary import digest
from systemorph.sw.selector.building.builder import Build
from systemorph.sw.selector.measuring.measurement import Measure, Measurement


class MeasurementCache:
    def __init__(self, run: Measure) -> None:
        self._run = run
        self._done: dict[bytes, Measurement] = {}

    def measure(self, build: Build) -> Measurement:
        self.measure_all([build])
        return self._done[digest(build.binary.elf)]

    def measure_all(self, builds: Iterable[Build]) -> None:
        programs = {digest(build.binary.elf): build.binary.elf for build in builds}
        new = {key: elf for key, elf in programs.items() if key not in self._done}
        self._done.update(zip(new, map_in_pairs(self._run, list(new.values())), strict=True))

    @contextmanager
    def measuring(self, build: Build) -> Iterator[Callable[[], Measurement]]:
        """Starts a run that may turn out to be of no use, and gives a function to wait for it."""
        if (key := digest(build.binary.elf)) in self._done:
            yield lambda: self._done[key]
            return
        with in_background(lambda: self._run(build.binary.elf)) as run:
            yield lambda: self._done.setdefault(key, run())
