"""A package for each command, and what they share.

A package's `command.py` has its options, and imports the rest only when it runs: `--help` loads
every one, and must not wait for numpy or Amaranth. Its `api.py` is the command as a function.
"""

from collections.abc import Callable, Collection
from importlib import import_module


def lazy_exports(package: str, names: Collection[str]) -> Callable[[str], object]:
    """A `__getattr__` by which a package offers names from its `api.py`, imported on first use."""

    def export(name: str) -> object:
        if name not in names:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(f"{package}.api"), name)

    return export
