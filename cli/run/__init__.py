"""`systemorph run`: a program on the processor model alone."""

from typing import TYPE_CHECKING

from systemorph.cli import lazy_exports

__all__ = ["RunResult", "run_program"]
if TYPE_CHECKING:
    from systemorph.cli.run.api import RunResult, run_program
else:
    __getattr__ = lazy_exports(__name__, __all__)
