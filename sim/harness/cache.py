"""The user's cache folder. An entry is a folder that appears whole or not at all."""

import hashlib
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs
from filelock import FileLock, Timeout

from systemorph.sim.harness.progress import announce
from systemorph.sw.errors import ToolError


def cache_root() -> Path:
    chosen = os.environ.get("SYSTEMORPH_CACHE")
    return Path(chosen).absolute() if chosen else platformdirs.user_cache_path("systemorph")


def digest(*parts: object) -> str:
    """A short hash: of the content for a file, and of the repr for anything else."""
    state = hashlib.sha256()
    for part in parts:
        content = part.read_bytes() if isinstance(part, Path) else repr(part).encode()
        state.update(hashlib.sha256(content).digest())
    return state.hexdigest()[:20]


@contextmanager
def locked(entry: Path) -> Iterator[None]:
    """Hold the entry's lock. The system releases it if this process dies."""
    lock = FileLock(entry.with_name(f"{entry.name}.lock"))
    try:
        entry.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    except Timeout:
        announce(f"Waiting for another run, which is making {entry.name}")
        lock.acquire()
    except OSError as error:
        raise ToolError(
            f"cannot write to the cache folder {cache_root()}: {error.strerror}; "
            "name another with SYSTEMORPH_CACHE"
        ) from None
    try:
        yield
    finally:
        lock.release()


def cached(kind: str, name: str, fill: Callable[[Path], None]) -> Path:
    """The entry's folder. If it is missing, `fill` writes it under another name first."""
    entry = cache_root() / kind / name
    if entry.is_dir():
        return entry
    with locked(entry):
        if not entry.is_dir():
            partial = entry.with_name(f"{name}.partial")
            shutil.rmtree(partial, ignore_errors=True)  # left by a run that was killed
            partial.mkdir()
            try:
                fill(partial)
                partial.rename(entry)
            finally:
                shutil.rmtree(partial, ignore_errors=True)
    return entry
