"""The standard streams of a run that may have to start again, which their other ends never see."""

import io
from typing import IO, cast

from systemorph.sim.dap.semihosting import Sink


class RewindableOutput:
    def __init__(self, sink: Sink | None) -> None:
        self._sink = sink
        self._position = self._passed_on = 0

    def rewind(self) -> None:
        self._position = 0

    def write(self, data: bytes) -> None:
        new = data[self._passed_on - self._position :]
        self._position += len(data)
        self._passed_on += len(new)
        if new and self._sink:
            self._sink(new)


class RewindableInput(io.RawIOBase):
    def __init__(self, source: IO[bytes]) -> None:
        self.stream = cast(IO[bytes], self)
        self._source, self._seen = source, io.BytesIO()

    def rewind(self) -> None:
        self._seen.seek(0)

    def seekable(self) -> bool:
        """Which tells a UART to read without asking the system whether it may."""
        return True

    def read(self, size: int = -1) -> bytes:
        return self._seen.read(size) or self._keep(self._source.read(size))

    def readline(self, size: int | None = -1) -> bytes:
        return self._seen.readline(size) or self._keep(self._source.readline(size or 0))

    def _keep(self, data: bytes) -> bytes:
        self._seen.write(data)
        return data
