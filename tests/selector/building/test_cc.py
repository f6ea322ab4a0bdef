"""The compiler wrapper beside plain GCC, and the plans that it reads."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from systemorph.cli.cc import cc
from systemorph.sw.errors import InputError, ToolError
from systemorph.sw.selector.plan_file import load_plan
from systemorph.sw.toolchain.objects import function_symbols
from tests.guests import run_qemu
from tests.selector.firmware import places, write_files

GCC = ["arm-none-eabi-gcc", "-O2", "-mcpu=arm7tdmi"]
SOURCE = """
#include "three.h"
__attribute__((noinline)) int hot(int x) { return x * THREE; }
int main(void) { int unused; return hot(5); }
"""
PLAN = {
    "plan_version": 1,
    "files": {
        "src/main.c": {
            "mode": "arm",
            "functions": {"hot": {"mode": "arm"}, "main": {"mode": "thumb"}},
        }
    },
}


@pytest.fixture(autouse=True)
def files(project):
    write_files(
        {"src/main.c": SOURCE, "src/three.h": "#define THREE 3", "plan.json": json.dumps(PLAN)}
    )


def run(*words):
    return cc(Path("plan.json"), [*GCC, *words])


def modes(name="main.o"):
    return {s.name: "thumb" if s.thumb else "arm" for s in function_symbols(Path(name))}


@pytest.mark.parametrize(
    "words",
    [
        ["-mthumb", "-MMD", "-MP", "-c", "src/main.c"],
        ["-MD", "-MT", "odd name", "-MF", "main.d", "-omain.o", "-c", "./src/../src/main.c"],
        ["-Wp,-MMD,main.d", "-g3", "-pipe", "@flags.rsp"],
    ],
)
def test_diagnostics_and_dependency_files_are_gccs_own(words, capfd):
    Path("flags.rsp").write_text('-c "src/main.c"\n-o main.o')
    plain = subprocess.run([*GCC, "-Wall", *words], capture_output=True, text=True, check=True)
    dependencies = Path("main.d").read_text()
    Path("main.d").unlink()
    assert run("-Wall", *words) == 0
    assert "unused variable" in plain.stderr
    assert capfd.readouterr().err == plain.stderr
    assert Path("main.d").read_text() == dependencies
    assert modes() == {"hot": "arm", "main": "thumb"}


def test_compiling_and_linking_in_one_command(capfd):
    assert run("-Wall", "--specs=rdimon.specs", "src/main.c", "-o", "a.elf") == 0
    assert capfd.readouterr().err.count("unused variable") == 1
    assert {("hot", "arm", 0), ("main", "thumb", 0)} <= set(places("a.elf"))
    assert run_qemu(Path("a.elf").absolute())[0] == 15


def test_other_commands_pass_through(capfd):
    assert run("-E", "-P", "src/main.c") == run("-c", "src/main.c", "-o", "/dev/null") == 0
    assert "x * 3" in capfd.readouterr().out
    Path("src/main.c").write_text("int main(void) { return oops; }")
    for words in (["-c"], []):
        assert run("src/main.c", *words) == 1
        assert capfd.readouterr().err.count("'oops' undeclared") == 1


def test_a_stale_plan_names_the_functions(capfd):
    Path("src/main.c").write_text(SOURCE.replace("hot", "warm"))
    assert run("-mthumb", "-c", "src/main.c") == 0
    assert capfd.readouterr().err == (
        "systemorph: warning: the plan is stale for src/main.c: "
        "not in the plan: warm; no longer defined: hot\n"
    )
    assert modes() == {"warm": "thumb", "main": "thumb"}


@pytest.mark.parametrize(
    ("own", "old", "new", "warning"),
    [
        ("arm", "int unused;", 'asm volatile("mrs r0, cpsr" ::: "r0");', "main does not build as"),
        ("arm", "int main", '__attribute__((target("arm"))) int main', "main has the target"),
        ("thumb", "* THREE", "\n#ifdef __thumb__\n+ 1\n#endif\n", "hot depends on a macro"),
    ],
)
def test_a_function_that_can_no_longer_switch_stays_as_written(own, old, new, warning, capfd):
    Path("src/main.c").write_text(SOURCE.replace(old, new))
    assert run(f"-m{own}", "-c", "src/main.c") == 0
    assert warning in capfd.readouterr().err
    assert modes() == {"hot": own, "main": own}


def test_a_plan_for_c_alone_leaves_cxx_as_it_is(capfd):
    write_files({"sound.cpp": "int beep(int x) { return x * 3; }"})
    assert run("-mthumb", "-c", "sound.cpp", "src/main.c") == 0
    assert capfd.readouterr().err == ""
    assert modes("sound.o") | modes() == {"_Z4beepi": "thumb", "hot": "arm", "main": "thumb"}


def test_attributes_are_found_however_gcc_words_its_messages(capfd):
    Path("src/main.c").write_text(
        SOURCE.replace("int main", '__attribute__((section(".fast"))) int main')
    )
    assert run("-fdiagnostics-format=json", "-c", "src/main.c") == 0
    assert "main has the section attribute, so stays ARM" in capfd.readouterr().err
    assert modes() == {"hot": "arm", "main": "arm"}


def test_a_preprocessed_source_on_standard_input_without_the_slow_imports():
    text = subprocess.check_output([*GCC, "-E", "src/main.c"])
    words = ["cc", "--plan", "plan.json", "--", *GCC, "-xcpp-output", "-c", "-", "-o", "main.o"]
    python = [sys.executable, "-Ximporttime", "-m", "systemorph.cli"]
    result = subprocess.run([*python, *words], input=text, capture_output=True, check=True)
    assert modes() == {"hot": "arm", "main": "thumb"}
    assert not re.search(rb"\| +(typer|numpy|pydantic|elftools|shutil)\n", result.stderr)


def test_a_precompiled_header_is_still_used(capfd):
    arm = {"mode": "arm"}
    plan = {"plan_version": 1, "files": {"main.c": arm | {"functions": {"hot": arm, "main": arm}}}}
    Path("plan.json").write_text(json.dumps(plan))
    assert run("-mthumb", "src/three.h") == 0
    assert run("-mthumb", "-Winvalid-pch", "-H", "-c", "src/main.c") == 0
    assert capfd.readouterr().err.startswith("! src/three.h.gch\n")
    assert modes() == {"hot": "arm", "main": "arm"}


def test_commands_that_are_refused():
    with pytest.raises(InputError, match="sh is not GCC"):
        cc(Path("plan.json"), ["sh", "-c", "arm-none-eabi-gcc -c src/main.c"])
    with pytest.raises(ToolError, match="cannot run no-such-gcc"):
        cc(Path("plan.json"), ["no-such-gcc", "src/main.c"])
    with pytest.raises(InputError, match="does not compile for ARM"):
        cc(Path("plan.json"), ["gcc", "-c", "src/main.c"])
    assert not Path("main.o").exists()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_plan_as_an_editor_saves_it(encoding):
    clean = load_plan(Path("plan.json"))
    text = clean.to_json().replace("\n", "\r\n").replace('"arm"', '"ARM"').replace("mode", "Mode")
    Path("plan.json").write_bytes(text.encode(encoding))
    assert load_plan(Path("plan.json")) == clean


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"thumb"', '"thumb2"', "main > mode: Input should be 'arm' or 'thumb'"),
        ('"thumb"', '"thumb",', "line 1 column"),
        ('"thumb"', '"thumb", "region": "iwram"', '"sections" does not list'),
        ('"main":', '"hot":', '"hot" is given twice'),
        ('"plan_version": 1', '"plan_version": 2', "plan_version 2, and this systemorph reads 1"),
        ('"files"', '"sections": {"ram": ".a,alloc"}, "files"', "sections > ram"),
    ],
)
def test_a_malformed_plan(old, new, message):
    Path("plan.json").write_text(json.dumps(PLAN).replace(old, new))
    with pytest.raises(InputError, match=message):
        run("-c", "src/main.c")
