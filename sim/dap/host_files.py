"""The files under a host folder, as a guest sees them."""

import errno
import io
import os
from collections.abc import Mapping
from pathlib import Path
from typing import IO, cast

from systemorph.sw.errors import InputError

MAX_PRIVATE_BYTES = 256 << 20

Changes = Mapping[str, bytes | None]
"""By name under the folder, each file's new content, or None if it was removed."""


def _error(number: int) -> OSError:
    return OSError(number, os.strerror(number))


class HostFolder:
    """The guest works on the real files. With no root it has none."""

    def __init__(self, root: Path | None) -> None:
        self._root = root.resolve() if root else None

    def changes(self) -> Changes:
        """What the guest has done that the real files do not show."""
        return {}

    def open(self, name: str, mode: str) -> IO[bytes]:
        return self._path(name).open(mode, 0)

    def remove(self, name: str) -> None:
        self._path(name).unlink()

    def rename(self, old: str, new: str) -> None:
        self._path(old).rename(self._path(new))

    def _path(self, name: str) -> Path:
        if self._root and "\0" not in name:
            path = Path(os.path.realpath(self._root / name))
            if self._root in path.parents:
                return path
        raise _error(errno.EACCES)


class PrivateFolder(HostFolder):
    """The guest works on copies in memory, so that other runs see the folder as it was."""

    def __init__(self, root: Path | None) -> None:
        super().__init__(root)
        self._contents: dict[Path, bytearray | None] = {}
        self._changed: set[Path] = set()
        self._held_bytes = 0

    def changes(self) -> Changes:
        return {
            str(path.relative_to(self._root)): None if content is None else bytes(content)
            for path, content in sorted(self._contents.items())
            if self._root and path in self._changed
        }

    def open(self, name: str, mode: str) -> IO[bytes]:
        path = self._path(name)
        if mode != "rb":
            _check_writable(path if path.exists() else path.parent)
        if (content := self._content(path)) is None:
            if mode.startswith("r"):
                raise _error(errno.ENOENT)
            content = self._contents[path] = bytearray()
        if mode.startswith("w"):
            self.reserve(-len(content))
            content.clear()
        if mode != "rb":
            self._changed.add(path)
        return cast(IO[bytes], _PrivateFile(self, content, mode))

    def remove(self, name: str) -> None:
        self.reserve(-len(self._take(self._path(name))))

    def rename(self, old: str, new: str) -> None:
        source, path = self._path(old), self._path(new)
        _check_writable(path.parent)
        if path.is_dir() and self._content(source) is not None:
            raise _error(errno.EISDIR)
        self._contents[path] = self._take(source)
        self._changed.add(path)

    def reserve(self, size: int) -> None:
        if self._held_bytes + size > MAX_PRIVATE_BYTES:
            raise InputError(
                f"the guest uses more than {MAX_PRIVATE_BYTES >> 20} MB of files under the host "
                "folder; only `systemorph run` allows that"
            )
        self._held_bytes += size

    def _take(self, path: Path) -> bytearray:
        if (content := self._content(path)) is None:
            raise _error(errno.ENOENT)
        _check_writable(path.parent)
        self._contents[path] = None
        self._changed.add(path)
        return content

    def _content(self, path: Path) -> bytearray | None:
        if path not in self._contents and path.exists():
            if not path.is_file():
                raise _error(errno.EISDIR if path.is_dir() else errno.EACCES)
            self.reserve(path.stat().st_size)
            self._contents[path] = bytearray(path.read_bytes())
        return self._contents.get(path)


def _check_writable(path: Path) -> None:
    if not os.access(path, os.W_OK):
        raise _error(errno.EACCES if path.exists() else errno.ENOENT)


class _PrivateFile(io.RawIOBase):
    def __init__(self, folder: PrivateFolder, content: bytearray, mode: str) -> None:
        self._folder, self._content, self._mode = folder, content, mode
        self._position = len(content) if mode.startswith("a") else 0

    def read(self, size: int = -1) -> bytes:
        if self._mode in ("wb", "ab"):
            raise _error(errno.EBADF)
        data = bytes(self._content[self._position : self._position + size])
        self._position += len(data)
        return data

    def write(self, data: bytes) -> int:  # type: ignore[override]
        if self._mode == "rb":
            raise _error(errno.EBADF)
        content = self._content
        start = len(content) if self._mode.startswith("a") else self._position
        self._position = start + len(data)
        if data and (growth := self._position - len(content)) > 0:
            self._folder.reserve(growth)
            content += bytes(growth)
        content[start : self._position] = data
        return len(data)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if (position := offset + (0, self._position, len(self._content))[whence]) < 0:
            raise _error(errno.EINVAL)
        self._position = position
        return position


def apply_changes(root: Path, changes: Changes) -> None:
    for name, content in changes.items():
        try:
            if content is None:
                (root / name).unlink(missing_ok=True)
            else:
                (root / name).write_bytes(content)
        except OSError as error:
            raise InputError(f"cannot write {root / name}: {error.strerror}") from None
