"""`systemorph select`: ARM or Thumb, and a memory region, for each function of a C program."""

from typing import TYPE_CHECKING

from systemorph.cli import lazy_exports

__all__ = ["SelectResult", "select"]
if TYPE_CHECKING:
    from systemorph.cli.select.api import SelectResult, select
else:
    __getattr__ = lazy_exports(__name__, __all__)
