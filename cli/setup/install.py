"""Installing the tools that systemorph runs."""

import os
import platform
import shutil
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL

import find_libpython

from systemorph.sim.harness.tools import ensure_libpython, ensure_verilator
from systemorph.sw.errors import ToolError
from systemorph.sw.processes.child import Group, run
from systemorph.sw.toolchain.gcc import CXX_LIBRARY_PACKAGE, GCC, has_cxx_library, has_newlib
from systemorph.sw.toolchain.plugin import has_gmp
from systemorph.sw.toolchain.riscv_gcc import RISCV_PACKAGES, has_riscv_toolchain, is_riscv
from systemorph.sw.toolchain.tools import DEBIAN_PACKAGES, missing_tool


@dataclass(frozen=True)
class _Need:
    name: str
    packages: str
    is_met: Callable[[], object]


_RISCV = _Need("GCC and picolibc for RISC-V", RISCV_PACKAGES, has_riscv_toolchain)


def set_up(
    *,
    tests: bool = False,
    long_tests: bool = False,
    waves: bool = False,
    gba: bool = False,
    riscv: bool = False,
) -> list[str]:
    """Installs what is missing, saying so, and returns the names of all that is ready."""
    needs = _needs(tests=tests) + [_program("gtkwave")] * (tests or waves)
    needs += [_header("mgba/core/core.h", "libmgba-dev")] * (tests or gba)
    needs += [_RISCV] * (tests or riscv)
    if long_tests:
        library = _Need("libstdc++ for ARM", CXX_LIBRARY_PACKAGE, has_cxx_library)
        needs += [library, _program("cmake"), _program("ninja"), _program("qemu-system-riscv32")]
    _meet(needs)
    ensure_libpython()
    return [*(need.name for need in needs), f"Verilator {ensure_verilator().version}"]


def set_up_for(isa: str) -> None:
    """RISC-V's toolchain is too large to install for everyone, so its first use does."""
    if is_riscv(isa):
        _meet([_RISCV])


def _meet(needs: Sequence[_Need]) -> None:
    if missing := [need for need in needs if not need.is_met()]:
        packages = list(dict.fromkeys(name for need in missing for name in need.packages.split()))
        if not _is_debian():
            raise missing_tool(", ".join(need.name for need in missing), " ".join(packages))
        _install(packages)
        if unmet := [need.name for need in missing if not need.is_met()]:
            raise ToolError(
                f"still missing after apt-get: {', '.join(unmet)}; "
                "look for another copy earlier on PATH"
            )


def _needs(*, tests: bool) -> list[_Need]:
    needs = [
        _program(GCC),
        _Need("newlib", "libnewlib-arm-none-eabi", has_newlib),
        _program("g++"),
        _program("make"),
        _Need("GMP's header", "libgmp-dev", has_gmp),
    ]
    # Debian's libpython suits only Debian's Python.
    if sys.base_prefix == "/usr":
        package = f"libpython{sys.version_info.major}.{sys.version_info.minor}"
        needs.append(_Need("libpython", package, find_libpython.find_libpython))
    if tests:
        needs += [
            _program("qemu-arm"),
            _program("iverilog"),
            _program("chromium"),
            _program("xvfb-run"),
            _header("stb/stb_image.h", "libstb-dev"),
            _header("xxhash.h", "libxxhash-dev"),
            _header("jsmn.h", "libjsmn-dev"),
            _header("uthash.h", "uthash-dev"),
        ]
    return needs


def _program(name: str) -> _Need:
    return _Need(name, DEBIAN_PACKAGES[name], lambda: shutil.which(name))


def _header(name: str, package: str) -> _Need:
    return _Need(name, package, Path("/usr/include", name).exists)


def _is_debian() -> bool:
    try:
        release = platform.freedesktop_os_release()
    except OSError:
        return False
    family = f"{release['ID']} {release.get('ID_LIKE', '')}".split()
    return "debian" in family or "ubuntu" in family


def _install(packages: Sequence[str]) -> None:
    listing = " ".join(packages)
    by_hand = f"as root, run: apt-get install {listing}"
    sudo = [] if os.geteuid() == 0 else ["sudo"]
    if sudo and shutil.which("sudo") is None:
        raise ToolError(f"packages are missing, and there is no sudo to install them; {by_hand}")
    print(f"Installing the Debian packages {listing}", flush=True)
    apt_get = [*sudo, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
    # One dead repository fails the update, yet the packages may well be in another.
    run([*apt_get, "update"], Group.OURS, stdout=DEVNULL)
    install = [*apt_get, "install", "-y", "--no-install-recommends", *packages]
    if run(install, Group.OURS, stdout=DEVNULL).returncode:
        raise ToolError(f"apt-get failed; {by_hand}")
