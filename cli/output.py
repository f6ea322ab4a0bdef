"""The `--out` folder: files appear whole or not at all."""

import fcntl
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from systemorph.sw.errors import InputError

SCHEMA_VERSION = 1


def prepare_folder(folder: Path) -> Path:
    """Create the folder before any long work, so that a bad one is refused at once."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot use {folder} as the output folder: {error.strerror}") from None
    if not os.access(folder, os.W_OK):
        raise InputError(f"cannot write to the output folder {folder}")
    return folder


@contextmanager
def claim_folder(folder: Path) -> Iterator[Path]:
    """For a command that reads back what it writes: another that claims the folder is refused."""
    descriptor = os.open(prepare_folder(folder), os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(
                f"another systemorph is writing to {folder}; wait, or choose another --out folder"
            ) from None
        except OSError:
            pass  # NFS cannot lock a folder
        yield folder
    finally:
        os.close(descriptor)


def write_file(path: Path, content: bytes) -> None:
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    finally:
        partial.unlink(missing_ok=True)


def write_report(folder: Path, command: str, fields: Mapping[str, object]) -> None:
    report = {"schema_version": SCHEMA_VERSION, "command": command, **fields}
    write_file(folder / "report.json", (json.dumps(report, indent=2) + "\n").encode())
