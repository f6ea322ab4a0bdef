"""`select --build`, and the plan that it leaves applied to a later build."""

import json
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from systemorph.cli.cc import cc
from systemorph.cli.select import select
from systemorph.sw.errors import InputError
from tests.selector.firmware import FILES, places, write_files

TINY = {
    "one.c": "__attribute__((noinline)) void idle(void) { for (;;); }\n"
    "volatile int x = 3;\n"
    "void _start(void) { for (int i = 0; i < 99; i++) x += x << 3 ^ x; idle(); }"
}
ONE_STEP = "{cc} -O2 -mcpu=arm7tdmi -nostdlib one.c -o game.elf"


def choose(build, **options):
    options = {"budget": "100%", "elf": Path("game.elf"), "until": "idle", **options}
    return select(build=build, out=Path("out"), **options).selection


def test_a_makefile_project_is_profiled_placed_and_rebuilt(project, tmp_path, monkeypatch):
    write_files(FILES)
    subprocess.run(["make", "-s", "CC=arm-none-eabi-gcc"], check=True)
    chosen = choose("make CC={cc}", budget="iwram=48", target="gba", sections=["iwram=.ramfunc"])

    # Only the busy one of the two statics, in two files of one name, fits the fast RAM.
    steps = [place[1:] for place in places("out/program.elf") if place[0] == "step"]
    assert steps == [("arm", 3), ("thumb", 8)]
    assert chosen.plan.files["lib/main.c"].functions["step"].region == "iwram"
    assert chosen.regions["iwram"].code_bytes <= 48
    assert chosen.selected.cycles < chosen.all_thumb.cycles / 2
    assert chosen.predicted_cost == pytest.approx(chosen.selected.cycles, rel=0.03)
    assert json.loads(Path("out/report.json").read_text())["fixed_files"] == [
        "start.o",
        "sound.cpp",
    ]
    assert all(Path(name).read_text() == text for name, text in FILES.items())
    assert Path("game.elf").read_bytes() == chosen.program

    # A colleague's checkout, somewhere else, with the committed plan.
    (clone := tmp_path / "clone").mkdir()
    shutil.copy("out/plan.json", clone)
    monkeypatch.chdir(clone)
    write_files(FILES)
    wrapper = [
        str(Path(sys.executable).with_name("systemorph")),
        "cc",
        "--plan",
        str(clone / "plan.json"),
        "--",
    ]
    compiler = shlex.join([*wrapper, "arm-none-eabi-gcc"])
    later = subprocess.run(["make", "-s", f"CC={compiler}"], capture_output=True, text=True)
    assert (later.returncode, later.stderr) == (0, "")
    assert Path("game.elf").read_bytes() == chosen.program
    assert Path("main.d").read_text().startswith("main.o: main.c mix.h\n")


@pytest.mark.long
def test_a_section_that_the_script_does_not_place_is_named(project):
    write_files(FILES | {"game.ld": FILES["game.ld"].replace("*(.text*)", "*(.text* .iwram)")})
    with pytest.raises(InputError, match=r"does not send the section \.iwram to iwram"):
        choose("make CC={cc}", budget="iwram=48", target="gba")


def test_make_copes_with_a_space_in_the_temporary_folder(project, monkeypatch):
    write_files(TINY | {"Makefile": f"game.elf: one.c\n\t{ONE_STEP.format(cc='$(CC)')}\n"})
    monkeypatch.setattr(tempfile, "tempdir", str(project))
    assert list(choose("make CC={cc}").plan.files) == ["one.c"]


def test_objects_are_reused_and_side_files_describe_the_last_build(project):
    cold = "int cold(int x) { return x * x + x / 4 - 3; }"
    rules = "game.elf: one.o cold.o\n\t$(CC) -nostdlib $^ -o $@\n"
    flags = "CFLAGS = -O2 -mthumb -wrapper ./count\none.o: CFLAGS += -Wa,-al=one.lst\n"
    count = '#!/bin/sh\ncase $1 in */cc1) echo "$*" >>compiled;; esac\nexec "$@"\n'
    write_files(TINY | {"cold.c": cold, "Makefile": rules + flags, "count": count})
    Path("count").chmod(0o755)
    chosen = choose("make CC={cc}", budget="0%")
    assert chosen.selected == chosen.all_thumb
    assert Path("compiled").read_text().count("-dumpbase cold.c") == 2
    assert ".code\t16" in Path("one.lst").read_text()


def test_a_source_that_is_compiled_in_two_ways_is_not_stale(project, capfd):
    write_files(TINY | {"part.c": "int NAME(int x) { return x * 3; }"})
    parts = [f"-O2 -DNAME={name} -c part.c -o {name}.o" for name in ("left", "right")]
    chosen = choose(" && ".join([*(f"{{cc}} {each}" for each in parts), f"{ONE_STEP} *.o"]))
    assert list(chosen.plan.files["part.c"].functions) == ["left", "right"]
    assert not chosen.plan.files["one.c"].varies
    assert cc(Path("out/plan.json"), ["arm-none-eabi-gcc", *parts[0].split()]) == 0
    assert capfd.readouterr().err == ""


@pytest.mark.long
@pytest.mark.parametrize("option", ["COMPILER={cc}", "COMPILER_LAUNCHER={launcher}"])
def test_cmake_with_ninja(project, option):
    lists = "cmake_minimum_required(VERSION 3.20)\nproject(game C)\nadd_executable(game one.c)\n"
    write_files(TINY | {"CMakeLists.txt": lists})
    cmake = "cmake --fresh -G Ninja -B trial -DCMAKE_SYSTEM_NAME=Generic "
    cmake += "-DCMAKE_C_COMPILER=arm-none-eabi-gcc '-DCMAKE_C_FLAGS=-O2 -mthumb -nostdlib' "
    chosen = choose(f"{cmake} -DCMAKE_C_{option} && cmake --build trial", elf=Path("trial/game"))
    assert (list(chosen.plan.files), chosen.plan.unused_files) == (["one.c"], ())
    assert ("_start", "arm", 0) in places("trial/game")


@pytest.mark.long
def test_a_unity_build_with_lto_is_told_from_cmakes_own_trials(project):
    lists = "cmake_minimum_required(VERSION 3.20)\nproject(game C)\nadd_executable(game one.c)\n"
    write_files(TINY | {"CMakeLists.txt": lists})
    cmake = "cmake -G Ninja -B trial -DCMAKE_SYSTEM_NAME=Generic -DCMAKE_UNITY_BUILD=ON "
    cmake += "-DCMAKE_C_COMPILER={cc} '-DCMAKE_C_FLAGS=-O2 -mthumb -flto -nostdlib' "
    chosen = choose(f"{cmake} && cmake --build trial", elf=Path("trial/game"), until=None)
    assert list(chosen.plan.files) == ["trial/CMakeFiles/game.dir/Unity/unity_0_c.c"]
    assert ("_start", "arm", 0) in places("trial/game")


def test_another_compiler_gets_one_line(project):
    write_files({"clang": "#!/bin/sh\necho clang version 14 >&2\n"})
    Path("clang").chmod(0o755)
    with pytest.raises(InputError, match=r"^\./clang is not GCC.*$"):
        choose(ONE_STEP, compiler="./clang")


def test_the_all_arm_build_may_overflow_the_flash(project):
    script = "MEMORY { rom : ORIGIN = 0x8000, LENGTH = 48  ram : ORIGIN = 0x9000, LENGTH = 1K }\n"
    script += "SECTIONS { .text : { *(.text*) } > rom  .data : { *(.data*) } > ram }"
    write_files(TINY | {"small.ld": script})
    chosen = choose(f"{ONE_STEP} -mthumb -T small.ld", budget="48")
    assert chosen.selected.code_bytes <= 48 < chosen.all_arm.code_bytes


@pytest.mark.parametrize(
    ("build", "message"),
    [
        ("make", r"needs \{cc\}"),
        ("echo {cc}", r"did not write game\.elf"),
        ("echo {cc}; echo no rule for that; exit 2", "does not build:(.|\n)*no rule for that"),
        (ONE_STEP.replace("{cc}", ": {cc}; arm-none-eabi-gcc"), "compiled no C file"),
        ("{launcher} true -c one.c", "^true is not GCC"),
        (f"test -f game.elf && touch game.elf || {ONE_STEP}", r"did not compile one\.c again"),
    ],
)
def test_a_build_that_cannot_be_used(project, build, message):
    write_files(TINY)
    with pytest.raises(InputError, match=message):
        choose(build)
