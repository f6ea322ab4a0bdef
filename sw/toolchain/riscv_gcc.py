"""Building for RISC-V, with Debian's GCC and picolibc."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from systemorph.sw.errors import InputError, ToolError
from systemorph.sw.processes.child import run_captured
from systemorph.sw.toolchain.elf import RISCV_SEMIHOSTING
from systemorph.sw.toolchain.gcc import (
    BuildError,
    as_operands,
    build_environment,
    check_sources,
    names_script,
)
from systemorph.sw.toolchain.tools import DEBIAN_PACKAGES

RISCV_GCC = "riscv64-unknown-elf-gcc"
RISCV_PACKAGES = f"{DEBIAN_PACKAGES[RISCV_GCC]} picolibc-riscv64-unknown-elf"
RISCV_ISAS = ("rv32i", "rv32im", "rv32imc", "rv32imac")
_STREAMS = Path(__file__).with_name("startup") / "streams.c"
_SPECS = "picolibc.specs"
_CODE, _CODE_BYTES = 0x8000_0000, 16 << 20  # where QEMU's `virt` machine has its RAM
_MOST_DATA_BYTES = 256 << 20
_STACK_ABOVE_HEAP = 65 << 20  # as the model has it, so that a stripped program runs too


def is_riscv(isa: str) -> bool:
    """Raises `InputError` unless it is one that we build for."""
    if isa.lower() not in ("arm", *RISCV_ISAS):
        raise InputError(
            f"unknown instruction set {isa!r}; choose one of arm, {', '.join(RISCV_ISAS)}"
        )
    return isa.lower() in RISCV_ISAS


def has_riscv_toolchain() -> bool:
    if shutil.which(RISCV_GCC) is None:
        return False
    return Path(
        run_captured([RISCV_GCC, f"-print-file-name={_SPECS}"]).stdout.strip()
    ).is_absolute()


def build_riscv(
    sources: Sequence[Path],
    elf: Path,
    isa: str,
    flags: Sequence[str] = (),
    *,
    heap_bytes: int = 16 << 20,
    layout: Mapping[str, int] | None = None,
) -> None:
    """A program with semihosting. The flags win. `layout` is symbols for picolibc's script."""
    check_sources(sources)
    if not has_riscv_toolchain():
        raise ToolError(
            "cannot find GCC and picolibc for RISC-V; on Debian or Ubuntu, run "
            f"`systemorph setup --riscv` or `sudo apt-get install {RISCV_PACKAGES}`"
        )
    # In 2.2 the base has the CSR instructions. Naming Zicsr instead finds no library in GCC 12.
    defaults = ["-O2", f"-march={isa.lower()}", "-misa-spec=2.2", "-mabi=ilp32"]
    if not any("specs=" in flag for flag in flags):
        defaults += [f"--specs={_SPECS}", *RISCV_SEMIHOSTING.split()]
        defaults.append("--picolibc-buildtype=release")  # the default is built for size
        if not {"-nostdlib", "-nodefaultlibs", "-nostdinc"}.intersection(flags):
            sources = [*sources, _STREAMS]
    if not names_script(flags):
        symbols = {
            "__flash": _CODE,
            "__flash_size": _CODE_BYTES,
            "__ram": _CODE + _CODE_BYTES,
            "__ram_size": _MOST_DATA_BYTES,
            "__heap_end": f"ALIGN(__bss_end+{heap_bytes},4096)",
            "__stack": f"__heap_end+{_STACK_ABOVE_HEAP}",
        }
        for name, value in (layout or symbols).items():
            defaults += "-Xlinker", f"--defsym={name}={value}"
    # Searched last, the host's header-only libraries can never shadow picolibc.
    host_headers = [] if "-nostdinc" in flags else ["-idirafter", "/usr/include"]
    command = [RISCV_GCC, *defaults, *as_operands(sources), *flags, *host_headers, "-o", str(elf)]
    result = run_captured(command, build_environment())
    if result.returncode:
        raise BuildError(result.stderr.rstrip())
