"""Other people's programs, from Debian's source packages, selected inside their own builds."""

import json
import os
import resource
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from bench.selector.common import OUT
from bench.tables import heading, row
from systemorph.cli.bench.debian import source_archive, unpack
from systemorph.sw.toolchain.gcc import GCC

HERE = Path(__file__).resolve().parent
FILES = HERE / "projects"
GXX = GCC.replace("gcc", "g++")
FLAGS = "-O2 -mcpu=arm7tdmi -mthumb --specs=rdimon.specs"
DROP_UNUSED = "-Wl,--gc-sections"  # or libstdc++ asks for more than newlib has
BUDGET = "30%"


@dataclass(frozen=True)
class Project:
    name: str
    package: str
    make: str
    """With `$CC` and `$CXX`. It uses the package's own Makefile."""
    elf: str
    cmake_target: str = ""
    arguments: str = ""
    stdin: str = os.devnull


LZIP = Project(
    "lzip, C++",
    "lzip",
    f'test -f Makefile || ./configure; make CC="$CC" CFLAGS="{FLAGS}" posix.o && '
    f'make CXX="$CXX" CXXFLAGS="{FLAGS} -include posix.h" LDFLAGS="{DROP_UNUSED} posix.o"',
    "lzip",
    "file(GLOB sources *.cc)\n"
    "add_executable(program ${sources} posix.c)\n"
    'target_compile_definitions(program PRIVATE PROGVERSION="0")\n'
    "target_compile_options(program PRIVATE\n"
    "    $<$<COMPILE_LANGUAGE:CXX>:-include${CMAKE_SOURCE_DIR}/posix.h>)\n"
    f"target_link_options(program PRIVATE {DROP_UNUSED})",
    arguments="-1",
    stdin="COPYING",
)
TINYXML2 = Project(
    "TinyXML-2, C++",
    "tinyxml2",
    f'make CXX="$CXX" CXXFLAGS="{FLAGS}" AR=arm-none-eabi-ar RANLIB=true libtinyxml2.a && '
    f'make CC="$CC" CFLAGS="{FLAGS}" posix.o && '
    f'make CXX="$CXX" CXXFLAGS="{FLAGS}" contrib/html5-printer.o && '
    f"$CXX {FLAGS} {DROP_UNUSED} contrib/html5-printer.o posix.o libtinyxml2.a -o program",
    "program",
    "add_executable(program contrib/html5-printer.cpp tinyxml2.cpp posix.c)\n"
    f"target_link_options(program PRIVATE {DROP_UNUSED})",
)
BZIP2 = Project(
    "bzip2, `-flto`",
    "bzip2",
    f'make CC="$CC" CFLAGS="{FLAGS} -flto" LDFLAGS=posix.o AR=arm-none-eabi-gcc-ar RANLIB=true '
    "posix.o bzip2",
    "bzip2",
    "add_executable(program bzip2.c blocksort.c huffman.c crctable.c randtable.c compress.c "
    "decompress.c bzlib.c posix.c)\n"
    "set_property(TARGET program PROPERTY INTERPROCEDURAL_OPTIMIZATION TRUE)",
    arguments="-1",
    stdin="README",
)
LUA = Project(
    "Lua",
    "lua5.4",
    f'make -C src CC="$CC" CFLAGS="{FLAGS}" LDFLAGS="{FLAGS}" AR="arm-none-eabi-ar rc" '
    "RANLIB=arm-none-eabi-ranlib lua",
    "src/lua",
    arguments="-",
    stdin="work.lua",
)
_CMAKE = (
    "cmake -G Ninja -B build -DCMAKE_SYSTEM_NAME=Generic "
    f"-DCMAKE_C_COMPILER={GCC} -DCMAKE_CXX_COMPILER={GXX} "
    f'"-DCMAKE_C_FLAGS={FLAGS}" "-DCMAKE_CXX_FLAGS={FLAGS}" '
    '"-DCMAKE_C_COMPILER_LAUNCHER=$LAUNCHER" "-DCMAKE_CXX_COMPILER_LAUNCHER=$LAUNCHER" '
    "&& cmake --build build"
)


def main() -> None:
    heading(
        *("Program", "Built by", "Functions", "As given", "Selected", "Budget"),
        *("Speed-up", "Over greedy", "Error"),
    )
    for project in (LZIP, TINYXML2, BZIP2):
        for system in ("make", "CMake, Ninja"):
            report, _ = select_in(project, system)
            _print_row(project, system, report)


def cost() -> None:
    report, (plain, selecting, applying) = select_in(LUA, "make", repeats=3)
    heading("Program", "Files", "Plain build", "`select --build`", "Through `cc`", "Speed-up")
    row(
        LUA.name,
        len({function["file"] for function in report["functions"]}),
        f"{plain:.1f} s",
        *(f"{time:.1f} s, {time / plain:.2f}×" for time in (selecting, applying)),
        f"{report['as_given']['cycles'] / report['selected']['cycles']:.2f}×",
    )


def _print_row(project: Project, system: str, report: dict) -> None:
    given, selected = report["as_given"], report["selected"]
    row(
        *(project.name, system, len(report["functions"])),
        *(given["code_bytes"], selected["code_bytes"], report["budget_bytes"]),
        *(f"{each['cycles'] / selected['cycles']:.2f}×" for each in (given, report["greedy"])),
        f"{abs(report['predicted_cycles'] / selected['cycles'] - 1):.1%}",
    )


def select_in(
    project: Project, system: str, repeats: int = 1
) -> tuple[dict, tuple[float, float, float]]:
    """The report, and the processor time of a plain build, of `select`, and of a build with `cc`.

    That last build is from clean. It must hold the budget, and print what the plain one prints.
    The two builds take turns, and their times are means.
    """
    folder, out = OUT / "projects/tree", OUT / "projects/out"
    command, elf = (project.make, project.elf) if system == "make" else (_CMAKE, "build/program")

    def build(launcher: list[str]) -> tuple[float, tuple[int, bytes]]:
        _unpack(project, folder)
        compilers = {"CC": shlex.join([*launcher, GCC]), "CXX": shlex.join([*launcher, GXX])}
        time = _timed(["sh", "-c", command], folder, LAUNCHER=";".join(launcher), **compilers)
        words = ["qemu-arm", "-cpu", "ti925t", elf, *project.arguments.split()]
        with (folder / project.stdin).open("rb") as stdin:
            run = subprocess.run(words, cwd=folder, stdin=stdin, capture_output=True, check=False)
        return time, (run.returncode, run.stdout)

    plain, expected = build([])
    assert expected[0] == 0 and expected[1], expected

    _unpack(project, folder)
    (times := OUT / "projects/guest-times").write_text("")
    wrapped = command.replace("$CC", "{cc}").replace("$CXX", "{cxx}")
    words = [sys.executable, "-P", HERE / "timed_select.py", "select", "--budget", BUDGET]
    words += ["--build", wrapped.replace("$LAUNCHER", "{launcher}"), "--elf", elf, "--out", out]
    words += [f"--args={project.arguments}", "--target", "arm7tdmi"]
    words += ["--stdin", project.stdin] if project.stdin != os.devnull else []
    selecting = _timed(words, folder, GUEST_TIMES=str(times))
    selecting -= sum(map(float, times.read_text().split()))
    report = json.loads((out / "report.json").read_text())
    assert not report["warnings"], report["warnings"]

    systemorph = str(Path(sys.executable).with_name("systemorph"))
    plain_times, applying_times = [plain], []
    for turn in range(repeats):
        plain_times += [build([])[0]] if turn else []
        time, behaviour = build([systemorph, "cc", "--plan", str(out / "plan.json"), "--"])
        applying_times.append(time)
        assert behaviour == expected
    assert _code_bytes(folder / elf) == report["selected"]["code_bytes"] <= report["budget_bytes"]
    return report, (fmean(plain_times), selecting, fmean(applying_times))


def _code_bytes(elf: Path) -> int:
    lines = subprocess.check_output(["arm-none-eabi-objdump", "-hw", elf], text=True).splitlines()
    return sum(int(line.split()[2], 16) for line in lines if "CODE" in line)


def _timed(words: list, folder: Path, **variables: str) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    # A make that started us would pass on its own options.
    environment = {**os.environ, "MAKEFLAGS": "", **variables}
    result = subprocess.run(words, cwd=folder, env=environment, capture_output=True, text=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    assert result.returncode == 0 and "systemorph: warning" not in result.stdout + result.stderr, (
        result.stdout[-2000:] + result.stderr[-2000:]
    )
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def _unpack(project: Project, folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(FILES, folder)
    unpack(source_archive(project.package), folder)
    languages = "C CXX" if "C++" in project.name else "C"
    (folder / "CMakeLists.txt").write_text(
        f"cmake_minimum_required(VERSION 3.20)\nproject(program {languages})\n"
        f"{project.cmake_target}\n"
    )
