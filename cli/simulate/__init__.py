"""`systemorph sim`: from a program to a checked result."""

from typing import TYPE_CHECKING

from systemorph.cli import lazy_exports

__all__ = ["SimResult", "simulate"]
if TYPE_CHECKING:
    from systemorph.cli.simulate.api import SimResult, simulate
else:
    __getattr__ = lazy_exports(__name__, __all__)
