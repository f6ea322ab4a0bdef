"""What the selector needs of a program: its C and C++ files, and a way to link it under a plan."""

from collections.abc import Mapping
from pathlib import Path
from typing import Protocol

from systemorph.sw.selector.building.sources import CFile
from systemorph.sw.selector.plan import Plan
from systemorph.sw.toolchain.gcc import Mode
from systemorph.sw.toolchain.link_map import LinkMap


class Project(Protocol):
    default_mode: Mode
    """The mode of the user's own build, which a pinned function keeps."""
    c_files: Mapping[str, CFile]
    fixed_files: tuple[str, ...]
    """Inputs that are neither C nor C++."""
    unused_files: tuple[str, ...]
    """Sources that the build compiles, but not for this program."""
    owns_link: bool
    """Whether we choose the C library and write the linker script."""

    def link(self, plan: Plan, elf: Path) -> LinkMap:
        """Raises `BuildError` if GCC refuses the plan."""


def plan_name(source: Path) -> str:
    """From the current folder if it lies inside, so that a plan suits every checkout."""
    resolved, here = source.resolve(), Path.cwd()
    return str(resolved.relative_to(here) if resolved.is_relative_to(here) else source)
