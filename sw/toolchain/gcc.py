"""Driving arm-none-eabi-gcc."""

import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from systemorph.sw.errors import InputError, ToolError
from systemorph.sw.processes.child import run_captured
from systemorph.sw.toolchain.tools import missing_tool, require_tool

GCC = "arm-none-eabi-gcc"
SPECS = "rdimon.specs"


class Mode(StrEnum):
    """The instruction set that a function is compiled to, spelt as GCC and plans spell it."""

    ARM = "arm"
    THUMB = "thumb"

    @classmethod
    def of(cls, thumb: bool) -> "Mode":
        return cls.THUMB if thumb else cls.ARM

    @property
    def other(self) -> "Mode":
        return Mode.of(thumb=self is Mode.ARM)

    @property
    def label(self) -> str:
        return "ARM" if self is Mode.ARM else "Thumb"

    @property
    def instruction_bytes(self) -> int:
        return 4 if self is Mode.ARM else 2


MODE_FLAGS = {f"-m{mode}": mode for mode in Mode}


class BuildError(InputError):
    """GCC refused a program. The message holds its diagnostics."""

    def __init__(self, diagnostics: str) -> None:
        super().__init__(f"the program does not build:\n{diagnostics}")
        self.diagnostics = diagnostics


@dataclass(frozen=True)
class Compiler:
    """GCC with its flags, which follow the inputs so that -l works. It runs in `folder`."""

    command: tuple[str, ...]
    flags: tuple[str, ...]
    folder: Path | None = None
    fixed_date: bool = False
    """Gives `__DATE__` and `__TIME__` a default, which keeps every build of a program the same."""

    def run(
        self, inputs: Sequence[Path], output: Path, mode: Mode, flags: Sequence[str] = ()
    ) -> None:
        paths = [f"./{path}" if str(path)[0] in "-@" else str(path) for path in inputs]
        self._call([*self.command, f"-m{mode}", *paths, *self.flags, *flags, "-o", str(output)])

    def rename_sections(self, original: Path, renamed: Path, names: Mapping[str, str]) -> None:
        objcopy = self._call([*self.command, "-print-prog-name=objcopy"]).strip()
        options = [f"--rename-section={old}={new}" for old, new in names.items()]
        self._call([objcopy, *options, str(original), str(renamed)])

    def _call(self, words: Sequence[str]) -> str:
        date = {"SOURCE_DATE_EPOCH": "0"} if self.fixed_date else {}
        try:
            result = run_captured(words, {**date, **os.environ, "LC_ALL": "C"}, self.folder)
        except OSError as error:
            raise ToolError(f"cannot run {words[0]}: {error.strerror}") from None
        if result.returncode:
            if f"cannot read spec file '{SPECS}'" in result.stderr:
                raise missing_tool("newlib for ARM", "libnewlib-arm-none-eabi")
            raise BuildError(result.stderr.rstrip())
        return result.stdout


def build_uniform(
    sources: Sequence[Path], elf: Path, *, thumb: bool, flags: Sequence[str] = ()
) -> None:
    """Compile and link the sources, and the C library with them, as all ARM or all Thumb."""
    check_sources(sources)
    link(sources, elf, Mode.of(thumb), flags)


def has_newlib() -> bool:
    """Whether GCC is there, and finds the C library that guests link with."""
    if shutil.which(GCC) is None:
        return False
    answer = run_captured([GCC, f"-print-file-name={SPECS}"])
    return Path(answer.stdout.strip()).is_absolute()


def check_sources(sources: Sequence[Path]) -> None:
    if not sources:
        raise InputError("name at least one source file")
    for source in sources:
        if not source.is_file():
            raise InputError(f"{source} {'is not a file' if source.exists() else 'does not exist'}")


def link(inputs: Sequence[Path], elf: Path, mode: Mode, flags: Sequence[str]) -> None:
    """`mode` picks the build of newlib and libgcc, and applies to any sources among the inputs."""
    hosted_compiler([*flags, "-lm"]).run(inputs, elf, mode)


def hosted_compiler(flags: Sequence[str]) -> Compiler:
    """For a program that we build ourselves, with newlib and semihosting. The flags win."""
    defaults = ["-O2", "-mcpu=arm7tdmi"]
    if not any("specs=" in flag and "nano.specs" not in flag for flag in flags):
        defaults.append(f"--specs={SPECS}")
    # Searched last, the host's header-only libraries can never shadow newlib.
    host_headers = [] if "-nostdinc" in flags else ["-idirafter", "/usr/include"]
    return Compiler((require_tool(GCC), *defaults), (*flags, *host_headers), fixed_date=True)


def refuse_lto(flags: Sequence[str]) -> None:
    last = next((flag for flag in reversed(flags) if flag.startswith(("-flto", "-fno-lto"))), "")
    if last.startswith("-flto"):
        raise InputError(f"{last} recompiles at link time and mixes the modes up; leave it out")


def mode_of(flags: Sequence[str]) -> Mode:
    return next((MODE_FLAGS[flag] for flag in reversed(flags) if flag in MODE_FLAGS), Mode.ARM)
