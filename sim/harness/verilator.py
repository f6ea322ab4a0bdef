"""Compiling a design with Verilator and g++.

We call g++ ourselves. Verilator's makefiles fail on a space in any path, show no progress, and
compile the run-time library again for every design.
"""

import shutil
from collections.abc import Iterable
from pathlib import Path

import cocotb_tools.config

from systemorph.sim.harness.block import verilog_file
from systemorph.sim.harness.cache import cached, digest
from systemorph.sim.harness.design import NATIVE, Design
from systemorph.sim.harness.progress import progress
from systemorph.sim.harness.tools import ensure_compiler, ensure_verilator
from systemorph.sw.processes.batch import run_tools
from systemorph.sw.processes.child import Command

PROGRAM = "simulator"

_VERILATOR_FLAGS = (
    *("--cc", "--vpi", "--prefix", "Vtop", "--timescale", "1ns/1ns"),
    *("-O3", "--x-assign", "fast", "--x-initial", "fast"),
    *("--output-split", "20000", "--output-split-cfuncs", "2000", "--output-groups", "0"),
    "-fno-reorder",  # quadratic in the length of a lazy block's one process
    *("-Wno-fatal", "-Wno-lint", "-Wno-style", "--quiet"),
)
_UNIT_BYTES = 1_500_000  # small files share a compiler run, since the headers alone take a second


def compile_with_verilator(design: Design) -> Path:
    """The cache entry that holds the design's simulator."""
    verilator = ensure_verilator()
    libraries = cocotb_tools.config.libs_dir
    key = digest(design.key(lazy=True), _tools_key(), str(libraries), str(verilator.prefix))

    def fill(folder: Path) -> None:
        runtime = _runtime_objects(design.waves)
        work = folder / "work"
        work.mkdir()
        _verilate(design, work)
        compiles = _compile_commands(design, work)
        with progress(f"Compiling the {design.title}", len(compiles) + 1) as advance:
            run_tools(compiles, work, advance)
            link: Command = [
                *(ensure_compiler().program, "-o", folder / PROGRAM, "-pthread"),
                "-rdynamic",  # cocotb finds the VPI in the program, and Python the harness
                *sorted(work.glob("*.o")),
                *runtime,
                *(f"-L{libraries}", "-Xlinker", "-rpath", "-Xlinker", libraries),
                "-lcocotbvpi_verilator",
                *(verilator.fst_link_flags if design.waves else []),
            ]
            run_tools([link], work)
        shutil.rmtree(work)

    return cached("verilator", f"{design.blocks[0].name}-{key}", fill)


def _tools_key() -> str:
    return digest(ensure_verilator().version, ensure_compiler().version, Path(__file__))


def _verilate(design: Design, work: Path) -> None:
    sources = dict.fromkeys(verilog_file(block, lazy=block.lazy) for block in design.blocks)
    # Only the top level is visible to cocotb, which leaves Verilator free to optimise the rest.
    (work / "ports.vlt").write_text(
        f'`verilator_config\npublic_flat_rw -module "{design.top}" -var "*"\n'
    )
    # Verilator cuts a file's name at a space, so it is given plain names in its own folder.
    inputs = work / "inputs"
    inputs.mkdir()
    names = []
    for number, source in enumerate([*sources, *design.write_shells(work)]):
        names.append(f"inputs/{number}_{source.name}")
        (work / names[-1]).symlink_to(source)
    command = [
        *ensure_verilator().command,
        *_VERILATOR_FLAGS,
        *("--Mdir", ".", "--top-module", design.top),
        *(["--timing", "-DRECORDING=top.recording"] if design.shells else []),
        *(["--trace-fst"] if design.waves else []),
        *design.define_flags,
        "ports.vlt",
        *names,
    ]
    with progress(f"Translating the {design.title} to C++"):
        run_tools([command], work)


def _compile_commands(design: Design, work: Path) -> list[Command]:
    generated = sorted(work.glob("Vtop*.cpp"))
    cold = [file for file in generated if "__Slow" in file.name or "__Trace" in file.name]
    hot = [file for file in generated if file not in cold]
    # A block without a shell is clocked from Python, which is far slower than any C++.
    level = "-O2" if design.shells else "-O0"
    defines = [f"-DHARNESS_SHELLS={len(design.shells)}", f"-DVM_TRACE={int(design.waves)}"]
    groups = [(level, [NATIVE / "idle_first.h", *group]) for group in _group(hot)]
    groups[-1][1].insert(0, NATIVE / "main.cpp")
    groups += [("-O0", group) for group in _group(cold)]
    return [
        _compile_unit(work / f"unit{number}.cpp", files, [optimisation, *defines])
        for number, (optimisation, files) in enumerate(groups)
    ]


def _group(files: Iterable[Path]) -> list[list[Path]]:
    groups: list[list[Path]] = []
    room = 0
    for file in files:
        size = file.stat().st_size
        if size > room:
            groups.append([])
            room = _UNIT_BYTES
        groups[-1].append(file)
        room -= size
    return groups


def _compile_unit(unit: Path, files: Iterable[Path], flags: Iterable[str]) -> Command:
    include = ensure_verilator().include
    unit.write_text("".join(f'#include "{file}"\n' for file in files))
    return [
        *(ensure_compiler().program, "-c", unit, "-std=gnu++20", "-fcoroutines", "-w", "-pipe"),
        *("-DVL_TIME_CONTEXT", "-fcf-protection=none", "-fno-stack-protector"),
        *("-I.", f"-I{NATIVE}", f"-I{include}", f"-I{include / 'vltstd'}"),
        *flags,
    ]


def _runtime_objects(waves: bool) -> list[Path]:
    verilator = ensure_verilator()

    def library(name: str, units: dict[str, list[str]], flags: list[str]) -> list[Path]:
        def fill(folder: Path) -> None:
            commands = [
                _compile_unit(
                    folder / f"unit{level}.cpp",
                    [verilator.include / f"{part}.cpp" for part in parts],
                    [level, *flags],
                )
                for level, parts in units.items()
            ]
            with progress(f"Compiling Verilator's {name} library", len(commands)) as advance:
                run_tools(commands, folder, advance)

        return sorted(cached("verilator", f"{name}-{_tools_key()}", fill).glob("*.o"))

    # Optimising the parts that no clock runs would only slow the first build.
    cold = ["verilated_vpi", "verilated_dpi", "verilated_threads"]
    objects = library("run-time", {"-O1": ["verilated", "verilated_timing"], "-O0": cold}, [])
    if waves:
        objects += library("waveform", {"-O2": ["verilated_fst_c"]}, verilator.fst_compile_flags)
    return objects
