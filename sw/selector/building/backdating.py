"""Making the user's build compile again, by dating its objects back.

`make -B` would also remake files that the user has edited since, such as a copied config.h.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_LONG_AGO_NS = 10**9
_BUILT_SUFFIXES = (".o", ".obj", ".a")


def backdate(paths: Iterable[Path]) -> None:
    for path in paths:
        with suppress(OSError):
            os.utime(path, ns=(_LONG_AGO_NS, _LONG_AGO_NS))


def is_backdated(path: Path) -> bool:
    return path.is_file() and path.stat().st_mtime_ns == _LONG_AGO_NS


@contextmanager
def everything_out_of_date(elf: Path) -> Iterator[None]:
    """The program, and the objects below it or below the current folder.

    Those that are not made again meanwhile, such as prebuilt ones, get their dates back.
    """
    paths = {elf.absolute(), *_objects(Path.cwd()), *_objects(elf.parent.absolute())}
    dates = {path: path.stat() for path in paths if path.is_file()}
    try:
        backdate(dates)
        yield
    finally:
        for path, date in dates.items():
            if is_backdated(path):
                os.utime(path, ns=(date.st_atime_ns, date.st_mtime_ns))


def _objects(top: Path) -> Iterator[Path]:
    for folder, subfolders, names in os.walk(top):
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
        paths = (Path(folder, name) for name in names if name.endswith(_BUILT_SUFFIXES))
        yield from (path for path in paths if not path.is_symlink())
