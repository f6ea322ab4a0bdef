"""Finding the simulators and the compiler, and fetching Verilator where there is no good one."""

import asyncio
import re
import shutil
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import find_libpython

from systemorph.sim.harness.cache import cache_root, cached
from systemorph.sim.harness.progress import announce
from systemorph.sw.errors import ToolError
from systemorph.sw.processes.child import run_captured
from systemorph.sw.toolchain.tools import require_tool

OLDEST_VERILATOR = "5.036"  # cocotb 2 needs its VPI

# We call verilator_bin and the system's g++ ourselves, so the rest of what the package depends on
# (a second GCC, Python, Perl and make; 200 MB) stays out.
_CONDA_SPECS = (f"verilator>={OLDEST_VERILATOR}", "lz4-c", "zlib")
_CONDA_KEPT = {"verilator", "lz4-c", "zlib", "libzlib", "libstdcxx", "libgcc", "libcxx"}


@dataclass(frozen=True)
class Tool:
    program: str
    version: str


@dataclass(frozen=True)
class Verilator:
    command: tuple[str, ...]
    version: str
    include: Path  # its C++ run-time library
    prefix: Path | None = None  # holds zlib and lz4, if they are not the system's

    @property
    def fst_compile_flags(self) -> list[str]:
        return [f"-I{self.prefix / 'include'}"] if self.prefix else []

    @property
    def fst_link_flags(self) -> list[str]:
        # Older Verilators carry their own lz4.
        libraries = ["-lz"] if (self.include / "gtkwave/lz4.c").exists() else ["-llz4", "-lz"]
        if self.prefix is None:
            return libraries
        folder = self.prefix / "lib"
        return [f"-L{folder}", "-Xlinker", "-rpath", "-Xlinker", str(folder), *libraries]


def ensure_compiler() -> Tool:
    return _require("g++", "--version")


def ensure_icarus() -> Tool:
    return _require("iverilog", "-V")


@cache
def ensure_libpython() -> str:
    """The shared library through which a simulator embeds this Python."""
    library: str | None = find_libpython.find_libpython()
    if library is None:
        raise ToolError(
            "Python's shared library is missing; on Debian or Ubuntu: "
            "sudo apt-get install libpython3-dev (a Python built by hand needs --enable-shared)"
        )
    return library


def ensure_verilator() -> Verilator:
    """A good Verilator on PATH, or else conda-forge's, fetched into the cache on first use."""
    compiler = ensure_compiler()
    program = shutil.which("verilator")
    if program and (found := _inspect_verilator(program, compiler)):
        return found
    prefix = cached("tools", "verilator", _fetch_verilator)
    root = prefix / "share/verilator"
    # The root that was compiled into the program is where it was unpacked, before the rename.
    command = ("env", f"VERILATOR_ROOT={root}", str(prefix / "bin/verilator_bin"))
    return Verilator(command, (prefix / "version").read_text(), root / "include", prefix)


def _require(name: str, version_flag: str) -> Tool:
    program = require_tool(name)
    return Tool(program, _first_line(program, version_flag))


@cache
def _first_line(*command: str) -> str:
    return run_captured(command).stdout.partition("\n")[0]


@cache
def _inspect_verilator(program: str, compiler: Tool) -> Verilator | None:
    version = re.match(r"Verilator (\d+\.\d+)", _first_line(program, "--version"))
    if version is None or float(version[1]) < float(OLDEST_VERILATOR):
        return None
    include = Path(_first_line(program, "--getenv", "VERILATOR_ROOT")) / "include"
    # Listing the FST writer's headers fails if those of zlib or lz4 are missing.
    writers = [include / "verilated_fst_c.cpp", *include.glob("fstcpp/*.cpp")]
    probe = [compiler.program, "-M", f"-I{include}", f"-I{include / 'vltstd'}", *map(str, writers)]
    if run_captured(probe).returncode:
        return None
    return Verilator((program,), version[1], include)


def _fetch_verilator(prefix: Path) -> None:
    import rattler  # slow to load, and needed once

    async def fetch() -> str:
        downloads = prefix / "downloads"
        solved = await rattler.solve(
            ["conda-forge"],
            _CONDA_SPECS,
            gateway=rattler.Gateway(cache_dir=downloads),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        kept = {each.name.normalized: each for each in solved}
        kept = {name: each for name, each in kept.items() if name in _CONDA_KEPT}
        listing = ", ".join(f"{name} {each.version}" for name, each in kept.items())
        announce(f"Installing from conda-forge into {cache_root()}: {listing}")
        await rattler.install(list(kept.values()), prefix, downloads, show_progress=False)
        shutil.rmtree(downloads)
        return str(kept["verilator"].version)

    try:
        version = asyncio.run(fetch())
    except Exception as error:  # rattler's errors share no base class
        raise ToolError(
            f"cannot fetch Verilator from conda-forge: {error}\n"
            f"Check the network, or put Verilator {OLDEST_VERILATOR} or later on PATH."
        ) from None
    (prefix / "version").write_text(version)
