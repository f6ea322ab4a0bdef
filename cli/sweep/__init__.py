"""`systemorph sweep`: every program on every geometry, with every profiler and budget."""

from typing import TYPE_CHECKING

from systemorph.cli import lazy_exports

__all__ = ["sweep"]
if TYPE_CHECKING:
    from systemorph.cli.sweep.api import sweep
else:
    __getattr__ = lazy_exports(__name__, __all__)
