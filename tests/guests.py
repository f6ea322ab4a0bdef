"""Guest programs for tests, each built once for its content and flags."""

import hashlib
import os
import shutil
import subprocess
from functools import cache
from pathlib import Path

from systemorph.sw.toolchain.riscv_gcc import RISCV_GCC

ROOT = Path(__file__).resolve().parent.parent
EXAMPLES = sorted(path.stem for path in (ROOT / "examples").glob("*.c"))
BENCH_PROGRAMS = sorted(path.stem for path in (ROOT / "bench/programs").glob("*.c"))

_CACHE = ROOT / "build/guests"
_GCC = "arm-none-eabi-gcc"
_HOSTED = ("-mcpu=arm7tdmi", "--specs=rdimon.specs", "-O2")


def source_of(name):
    """An example or a benchmark program, by name."""
    return ROOT / ("examples" if name in EXAMPLES else "bench/programs") / f"{name}.c"


def build_program(name, *flags, thumb=False):
    path = source_of(name)
    if name in EXAMPLES:
        return build_c(path.read_text(), *flags, thumb=thumb)
    shared = path.with_name("driver.h").read_text()
    source = path.read_text().replace('#include "driver.h"', shared)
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


def build_riscv_assembly(source, *flags):
    """The same for RV32IMAC, at 0x80000000. Its `exit` changes a0 and a1."""
    prelude = """
        .macro semihost
            .option push; .option norvc
            slli zero, zero, 31; ebreak; srai zero, zero, 7
            .option pop
        .endm
        .macro exit
            li a0, 0x18; li a1, 0x20026; semihost
        .endm
        .global _start
        _start:
    """
    machine = "-march=rv32imac_zicsr_zifencei", "-mabi=ilp32", "-mno-relax"
    flags = *machine, "-nostdlib", "-Wl,-Ttext=0x80000000", *flags
    return _build(f"{prelude}{source}\n", "s", flags, RISCV_GCC)


def run_riscv_qemu(elf):
    devices = "-M virt -bios none -display none -serial none -monitor none -chardev stdio,id=io"
    command = f"qemu-system-riscv32 {devices} -semihosting-config enable=on,chardev=io -kernel"
    result = subprocess.run([*command.split(), elf], input=b"", capture_output=True, timeout=120)
    return result.returncode, result.stdout


def run_qemu(elf, core="ti925t"):
    """The exit status and standard output under QEMU, by default with its ARMv4T core."""
    result = subprocess.run(["qemu-arm", "-cpu", core, elf], capture_output=True, timeout=120)
    return result.returncode, result.stdout


@cache
def _gcc_version(gcc):
    return subprocess.run([gcc, "--version"], capture_output=True, check=True).stdout


def _build(source, suffix, flags, gcc=_GCC):
    key = hashlib.sha256(repr((source, flags, _gcc_version(gcc))).encode()).hexdigest()[:20]
    elf = _CACHE / f"{key}.elf"
    if not elf.exists():
        work = _CACHE / f"{key}.{os.getpid()}"
        work.mkdir(parents=True, exist_ok=True)
        (work / f"guest.{suffix}").write_text(source)
        command = [gcc, f"guest.{suffix}", *flags, "-o", "guest.elf"]
        result = subprocess.run(command, cwd=work, capture_output=True, text=True)
        if result.returncode == 0:
            (work / "guest.elf").replace(elf)
        shutil.rmtree(work)
        assert result.returncode == 0, result.stderr
    return elf
