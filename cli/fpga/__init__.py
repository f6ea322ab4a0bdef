"""`systemorph fpga`: a block as Verilog, with its area and clock on an FPGA."""

from typing import TYPE_CHECKING

from systemorph.cli import lazy_exports

__all__ = ["FpgaResult", "build_for_fpga"]
if TYPE_CHECKING:
    from systemorph.cli.fpga.api import FpgaResult, build_for_fpga
else:
    __getattr__ = lazy_exports(__name__, __all__)
