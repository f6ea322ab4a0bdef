"""Driving arm-none-eabi-gcc."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from systemorph.sw.errors import InputError
from systemorph.sw.toolchain.tools import missing_tool, require_tool

GCC = "arm-none-eabi-gcc"
SPECS = "rdimon.specs"

Mode = Literal["arm", "thumb"]
MODES: tuple[Mode, Mode] = ("arm", "thumb")


class BuildError(InputError):
    """GCC refused a program. The message holds its diagnostics."""

    def __init__(self, diagnostics: str) -> None:
        super().__init__(f"the program does not build:\n{diagnostics}")
        self.diagnostics = diagnostics


def build_uniform(
    sources: Sequence[Path], elf: Path, *, thumb: bool, flags: Sequence[str] = ()
) -> None:
    """Compile and link the sources, and the C library with them, as all ARM or all Thumb."""
    check_sources(sources)
    link(sources, elf, "thumb" if thumb else "arm", flags)


def has_newlib() -> bool:
    """Whether GCC is there, and finds the C library that guests link with."""
    if shutil.which(GCC) is None:
        return False
    answer = subprocess.run([GCC, f"-print-file-name={SPECS}"], capture_output=True, text=True)
    return Path(answer.stdout.strip()).is_absolute()


def check_sources(sources: Sequence[Path]) -> None:
    if not sources:
        raise InputError("name at least one source file")
    for source in sources:
        if not source.is_file():
            raise InputError(f"{source} {'is not a file' if source.exists() else 'does not exist'}")


def link(inputs: Sequence[Path], elf: Path, mode: Mode, flags: Sequence[str]) -> None:
    """`mode` picks the build of newlib and libgcc, and applies to any sources among the inputs."""
    run_gcc(inputs, elf, mode, [*flags, "-lm"])


def run_gcc(inputs: Sequence[Path], output: Path, mode: Mode, flags: Sequence[str]) -> None:
    """The flags come after our defaults, so they win, and after the inputs, so -l works."""
    defaults = ["-O2", "-mcpu=arm7tdmi", f"-m{mode}"]
    if not any("specs=" in flag and "nano.specs" not in flag for flag in flags):
        defaults.append(f"--specs={SPECS}")
    # Searched last, the host's header-only libraries can never shadow newlib.
    host_headers = [] if "-nostdinc" in flags else ["-idirafter", "/usr/include"]
    paths = [f"./{path}" if str(path)[0] in "-@" else str(path) for path in inputs]
    result = subprocess.run(
        [require_tool(GCC), *defaults, *paths, *flags, *host_headers, "-o", str(output)],
        capture_output=True,
        text=True,
        errors="replace",
        # A fixed __DATE__ and __TIME__ keep every build of a program the same.
        env={"SOURCE_DATE_EPOCH": "0", **os.environ, "LC_ALL": "C"},
    )
    if result.returncode:
        if f"cannot read spec file '{SPECS}'" in result.stderr:
            raise missing_tool("newlib for ARM", "libnewlib-arm-none-eabi")
        raise BuildError(result.stderr.rstrip())
