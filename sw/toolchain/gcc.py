"""Driving arm-none-eabi-gcc."""

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

from systemorph.sw.errors import InputError
from systemorph.sw.toolchain.tools import require_tool

GCC = "arm-none-eabi-gcc"


class BuildError(InputError):
    """GCC refused a program. The message holds its diagnostics."""


def build_uniform(
    sources: Sequence[Path], elf: Path, *, thumb: bool, flags: Sequence[str] = ()
) -> None:
    """Compile and link the sources, and the C library with them, as all ARM or all Thumb."""
    for source in sources:
        if not source.is_file():
            raise InputError(f"{source} is not a file")
    # Header-only libraries are searched last, so the host's C library never shadows newlib.
    defaults = ["-O2", "-mcpu=arm7tdmi", "--specs=rdimon.specs", "-idirafter", "/usr/include"]
    mode = "-mthumb" if thumb else "-marm"
    paths = [str(source.absolute()) for source in sources]
    result = subprocess.run(
        [require_tool(GCC), *defaults, mode, *paths, *flags, "-lm", "-o", str(elf)],
        capture_output=True,
        text=True,
        errors="replace",
        env={**os.environ, "LC_ALL": "C"},
    )
    if result.returncode:
        raise BuildError(f"the program does not build:\n{result.stderr.rstrip()}")
