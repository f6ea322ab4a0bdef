"""Block RAM as every part of the profiler uses it."""

from typing import Any

from amaranth import Module
from amaranth.lib import memory


def block_ram(m: Module, name: str, width: int, depth: int) -> tuple[Any, Any]:
    """A read port and a write port. What is read from a word as it is written must go unused."""
    attributes = {"ram_style": "block", "no_rw_check": "1"}
    ram: Any = memory.Memory(shape=width, depth=depth, init=[], attrs=attributes)
    m.submodules[name] = ram
    return ram.read_port(), ram.write_port()
