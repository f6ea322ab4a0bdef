"""Arguments, standard input and host files: the run that is measured is the user's."""

from dataclasses import replace
from pathlib import Path

import pytest

from systemorph.cli.select import select
from systemorph.cli.select.api import compile_selected
from systemorph.cli.select.runner import ModelRunner
from systemorph.sim.dap.target import load_target
from systemorph.sw.errors import GuestError, InputError
from systemorph.sw.selector.measuring.measurement import Invocation
from systemorph.sw.selector.measuring.reference import Reference
from systemorph.sw.selector.measuring.runs import Runs
from systemorph.sw.selector.measuring.workloads import parse_workload
from tests.guests import build_c
from tests.selector.firmware import write_files

SOURCE = """
#include <fcntl.h>
#include <string.h>
#include <unistd.h>
volatile int sink;
int main(int count, char **words) {
    char key = 0, byte = 0;
    int file = open("log", O_RDWR | O_APPEND);
    read(0, &key, 1);
    lseek(file, -1, SEEK_END);
    read(file, &byte, 1);
    write(file, &key, 1);
    for (int i = 1; i < count; i++) write(1, words[i], strlen(words[i])), write(1, "|", 1);
    for (int i = 0; i < (count > 1) * key * byte; i++) sink++;
    return key;
}
"""
TARGET = load_target("dap")


@pytest.fixture(autouse=True)
def files(project):
    write_files({"main.c": SOURCE, "files/log": "0", "a key": "A", "b": "B"})


@pytest.mark.parametrize(
    ("text", "weight", "values", "arguments", "stdin"),
    [
        ("3", 3, {}, None, None),
        ("3: -- fast --level 2", 3, {}, ("fast", "--level", "2"), None),
        ("2:x=-1,y=@b -- 'a < b' '' <'a key'", 2, {"x": -1, "y": b"B"}, ("a < b", ""), b"A"),
        ("2 < b", 2, {}, None, b"B"),
        ("--", 1, {}, (), None),
        ("2:-- x", 2, {}, ("x",), None),
    ],
)
def test_a_workload_may_have_its_own_command_line(text, weight, values, arguments, stdin):
    assert vars(parse_workload(text)) == {
        "weight": weight,
        "values": values,
        "arguments": arguments,
        "stdin": stdin,
    }


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"workloads": ["-- 'open"]}, "no closing quotation"),
        ({"workloads": ["< b -- late"]}, "one file must follow"),
        ({"workloads": ["< missing"]}, "cannot read missing"),
        ({"stdin": Path("files")}, "cannot read files"),
        ({"host_folder": Path("b")}, "b is not a folder"),
    ],
)
def test_bad_input_is_refused_before_any_build(options, message):
    with pytest.raises(InputError, match=message):
        select([Path("missing.c")], budget="0%", out=Path("out"), **options)


def test_each_workload_gets_its_own_input_and_the_folder_as_it_was():
    elf = Path("guest.elf")
    elf.write_bytes(build_c(SOURCE).read_bytes())
    runner = ModelRunner(TARGET, host_folder=Path("files"))

    def run(*workloads):
        parsed = [parse_workload(each) for each in workloads]
        return Runs(runner, parsed, Invocation(("two words",), b"A")).on(None)(elf)

    plain, both = run(), run("1", "1: -- x y < b")
    assert (plain.exit_code, plain.output, plain.warnings) == (65, b"two words|", ())
    assert both.output == repr([(65, b"two words|"), (66, b"x|y|")]).encode()
    assert Path("files/log").read_text() == "0"
    assert both.files.startswith(plain.files)
    other = replace(plain, files=run("< b").files)
    assert Reference(profiles={}, expected=plain).misbehaviour(other) == "writes other files"

    lacking = ModelRunner(TARGET).measure(elf, None, None, Invocation()).warnings
    assert ["'log'; give it a --host-folder" in lacking[0], "--stdin" in lacking[1]] == [True] * 2


def test_sim_selects_for_the_run_that_it_then_makes():
    options = {"arguments": ["x"], "stdin": Path("b").read_bytes(), "host_folder": Path("files")}
    selection = compile_selected([Path("main.c")], out=Path("out"), **options).selection
    assert selection.functions[0].cycles > ord("B") * ord("0") * 4
    assert selection.warnings == ()


def test_a_build_that_faults_is_reported_before_any_other():
    write_files({"wild.c": "void _start(void) { *(volatile int *)0xdead0000 = 1; }"})
    build = "echo >> builds; {cc} -mcpu=arm7tdmi -nostdlib wild.c -o wild.elf"
    with pytest.raises(GuestError, match=r"as your build makes it: .* in _start"):
        select(build=build, elf=Path("wild.elf"), budget="0%", out=Path("out"))
    assert Path("builds").read_text() == "\n"
