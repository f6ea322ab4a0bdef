"""Driving arm-none-eabi-gcc."""

import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from systemorph.sw.errors import InputError, SystemorphError, ToolError
from systemorph.sw.processes.child import run_captured
from systemorph.sw.toolchain.mode import Mode as Mode
from systemorph.sw.toolchain.tools import missing_tool, require_tool

GCC = "arm-none-eabi-gcc"
SPECS = "rdimon.specs"
CXX_SUFFIXES = (".cc", ".cp", ".cpp", ".CPP", ".cxx", ".c++", ".C", ".ii")
CXX_LIBRARY_PACKAGE = "libstdc++-arm-none-eabi-newlib"

_NO_LIBRARIES = {"-nostdlib", "-nodefaultlibs"}


class BuildError(InputError):
    """GCC refused a program. The message holds its diagnostics."""

    def __init__(self, diagnostics: str) -> None:
        super().__init__(f"the program does not build:\n{diagnostics}")
        self.diagnostics = diagnostics

    @property
    def cause(self) -> str:
        """One line, only to explain."""
        found = re.search(r"(?m)(?:[Ee]rror|\bld): (?!warning)(.*[^:\n])$", self.diagnostics)
        return found[1] if found else self.diagnostics.strip().rpartition("\n")[2]


@dataclass(frozen=True)
class Compiler:
    """GCC with its flags, which follow the inputs so that -l works."""

    command: tuple[str, ...]
    flags: tuple[str, ...]

    def words(
        self, inputs: Sequence[Path], output: Path, mode: Mode, flags: Sequence[str] = ()
    ) -> list[str]:
        paths = as_operands(inputs)
        return [*self.command, f"-m{mode}", *paths, *self.flags, *flags, "-o", str(output)]

    def run(
        self, inputs: Sequence[Path], output: Path, mode: Mode, flags: Sequence[str] = ()
    ) -> None:
        try:
            result = run_captured(self.words(inputs, output, mode, flags), build_environment())
        except OSError as error:
            raise ToolError(f"cannot run {self.command[0]}: {error.strerror}") from None
        if result.returncode:
            raise build_failure(result.stderr)


def as_operands(paths: Sequence[Path]) -> list[str]:
    """So that GCC takes none for an option."""
    return [f"./{path}" if str(path)[0] in "-@" else str(path) for path in paths]


def build_environment() -> dict[str, str]:
    """A default for `__DATE__` and `__TIME__` keeps every build of a program the same."""
    return {"SOURCE_DATE_EPOCH": "0", **os.environ, "LC_ALL": "C"}


def build_failure(diagnostics: str, *, has_cxx: bool = False) -> SystemorphError:
    if not has_newlib():
        return missing_tool("newlib for ARM", "libnewlib-arm-none-eabi")
    if has_cxx and not has_cxx_library():
        diagnostics += f"The C++ library is not installed; on Debian it is {CXX_LIBRARY_PACKAGE}"
    return BuildError(diagnostics.rstrip())


def build_uniform(
    sources: Sequence[Path], elf: Path, *, thumb: bool, flags: Sequence[str] = ()
) -> None:
    """Compile and link the sources, and the C library with them, as all ARM or all Thumb."""
    check_sources(sources)
    has_cxx = any(source.suffix in CXX_SUFFIXES for source in sources)
    link(sources, elf, Mode.of(thumb), with_cxx_flags(flags) if has_cxx else flags, has_cxx=has_cxx)


def names_script(flags: Sequence[str]) -> bool:
    return any(flag.startswith(("-T", "-Wl,-T", "-Wl,--script")) for flag in flags)


def with_cxx_flags(flags: Sequence[str]) -> list[str]:
    """Streams bring in unused parts of libstdc++ that call what newlib lacks, such as getentropy.

    With a script or start-up code of the user's own, dropping sections might lose the vectors.
    """
    is_bare = names_script(flags) or {*_NO_LIBRARIES, "-nostartfiles"}.intersection(flags)
    return list(flags) if is_bare else ["-Wl,--gc-sections", *flags]


def has_newlib() -> bool:
    """Whether GCC is there, and finds the C library that guests link with."""
    return _finds(SPECS)


def has_cxx_library() -> bool:
    return _finds("libstdc++.a")


def _finds(name: str) -> bool:
    if shutil.which(GCC) is None:
        return False
    return Path(run_captured([GCC, f"-print-file-name={name}"]).stdout.strip()).is_absolute()


def check_sources(sources: Sequence[Path]) -> None:
    if not sources:
        raise InputError("name at least one source file")
    for source in sources:
        if not source.is_file():
            raise InputError(f"{source} {'is not a file' if source.exists() else 'does not exist'}")


def link(
    inputs: Sequence[Path], elf: Path, mode: Mode, flags: Sequence[str], *, has_cxx: bool = False
) -> None:
    """`mode` picks the build of the libraries, and applies to any sources among the inputs."""
    is_bare = _NO_LIBRARIES.intersection(flags)
    libraries = ["-lstdc++"] if has_cxx and not is_bare and has_cxx_library() else []
    try:
        hosted_compiler([*flags, *libraries, "-lm"]).run(inputs, elf, mode)
    except BuildError as error:
        raise build_failure(f"{error.diagnostics}\n", has_cxx=has_cxx) from None


def hosted_compiler(flags: Sequence[str]) -> Compiler:
    """For a program that we build ourselves, with newlib and semihosting. The flags win."""
    defaults = ["-O2", "-mcpu=arm7tdmi"]
    if not any("specs=" in flag and "nano.specs" not in flag for flag in flags):
        defaults.append(f"--specs={SPECS}")
    # Searched last, the host's header-only libraries can never shadow newlib.
    host_headers = [] if "-nostdinc" in flags else ["-idirafter", "/usr/include"]
    return Compiler((require_tool(GCC), *defaults), (*flags, *host_headers))
