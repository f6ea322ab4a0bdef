"""Guest programs for tests, each built once for its content and flags."""

import hashlib
import os
import shutil
import subprocess
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
EXAMPLES = sorted(path.stem for path in (ROOT / "examples").glob("*.c"))
BENCH_PROGRAMS = sorted(path.stem for path in (ROOT / "bench/programs").glob("*.c"))

_CACHE = ROOT / "build/guests"
_GCC = "arm-none-eabi-gcc"
_HOSTED = ("-mcpu=arm7tdmi", "--specs=rdimon.specs", "-O2")


def build_program(name, *flags, thumb=False):
    """An example or a benchmark program, by name."""
    if name in EXAMPLES:
        return build_c((ROOT / "examples" / f"{name}.c").read_text(), *flags, thumb=thumb)
    folder = ROOT / "bench/programs"
    shared = (folder / "driver.h").read_text()
    source = (folder / f"{name}.c").read_text().replace('#include "driver.h"', shared)
    return build_c(source, "-idirafter", "/usr/include", *flags, thumb=thumb)


def build_c(source, *flags, thumb=False):
    """C source text, linked with newlib at -O2."""
    return _build(source, "c", (*_HOSTED, "-mthumb" if thumb else "-marm", *flags, "-lm"))


def build_assembly(source, *flags):
    """Assembly text with no library. It starts at its first line, in ARM state, with a stack.

    The macro `exit` ends it, with status 0 and r0 and r1 changed.
    """
    prelude = """
        .syntax unified
        .macro exit
            mov r0, #0x18
            ldr r1, =0x20026
            svc 0x123456
        .endm
        .global _start
        _start:
    """
    return _build(f"{prelude}{source}\n", "s", ("-mcpu=arm7tdmi", "-nostdlib", *flags))


def run_qemu(elf, core="ti925t"):
    """The exit status and standard output under QEMU, by default with its ARMv4T core."""
    result = subprocess.run(["qemu-arm", "-cpu", core, elf], capture_output=True, timeout=120)
    return result.returncode, result.stdout


@cache
def _gcc_version():
    return subprocess.run([_GCC, "--version"], capture_output=True, check=True).stdout


def _build(source, suffix, flags):
    key = hashlib.sha256(repr((source, flags, _gcc_version())).encode()).hexdigest()[:20]
    elf = _CACHE / f"{key}.elf"
    if not elf.exists():
        work = _CACHE / f"{key}.{os.getpid()}"
        work.mkdir(parents=True, exist_ok=True)
        (work / f"guest.{suffix}").write_text(source)
        command = [_GCC, f"guest.{suffix}", *flags, "-o", "guest.elf"]
        result = subprocess.run(command, cwd=work, capture_output=True, text=True)
        if result.returncode == 0:
            (work / "guest.elf").replace(elf)
        shutil.rmtree(work)
        assert result.returncode == 0, result.stderr
    return elf
