"""For a process that a build starts once for every file, where each millisecond counts."""

import gc
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NoReturn


def run_briefly(main: Callable[[], int]) -> NoReturn:
    """Exits with its status. Collecting garbage and unloading modules would add a seventh."""
    gc.disable()
    try:
        status = main()
    except KeyboardInterrupt:
        status = 130
    for stream in filter(None, (sys.stdout, sys.stderr)):
        stream.flush()
    os._exit(status)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """For files alone. `tempfile` is slow to load, so it is left for when the usual place fails."""
    folder = Path(
        os.environ.get("TMPDIR") or "/tmp", f"systemorph-{os.urandom(8).hex()}"
    ).absolute()
    try:
        folder.mkdir(0o700)
    except OSError:
        import tempfile

        folder = Path(tempfile.mkdtemp(prefix="systemorph-"))
    try:
        yield folder
    finally:
        with suppress(OSError):
            for path in folder.iterdir():
                path.unlink()
            folder.rmdir()
