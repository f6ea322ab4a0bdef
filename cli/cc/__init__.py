"""`systemorph cc`: the compiler wrapper that applies a plan inside the user's own build."""

from typing import TYPE_CHECKING

from systemorph.cli import lazy_exports

__all__ = ["cc"]
if TYPE_CHECKING:
    from systemorph.cli.cc.api import cc
else:
    __getattr__ = lazy_exports(__name__, __all__)
