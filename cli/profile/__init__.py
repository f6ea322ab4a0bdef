"""`systemorph profile`: hot loops as the RTL profiler finds them, beside the other methods."""

from typing import TYPE_CHECKING

from systemorph.cli import lazy_exports

__all__ = ["profile_program", "profile_trace"]
if TYPE_CHECKING:
    from systemorph.cli.profile.api import profile_program, profile_trace
else:
    __getattr__ = lazy_exports(__name__, __all__)
