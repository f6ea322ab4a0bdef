"""A released import path."""

from systemorph.cli.fpga.design import Design, write_sources

__all__ = ["Design", "write_sources"]
