"""A tree that is built already, with objects outside the folder of the build."""

import shlex
import subprocess
from pathlib import Path

import pytest

from systemorph.sw.selector.building.backdating import build_everything
from systemorph.sw.toolchain.command_line import read_command
from tests.selector.firmware import write_files

GCC = "arm-none-eabi-gcc"
FILES = {
    "app/main.c": "int hot(void), bought(void); void _start(void) { hot(); bought(); }",
    "lib/hot.c": "int hot(void) { return 1; }",
    "vendor/bought.c": "int bought(void) { return 2; }",
    "other/hot.c": "int unrelated(void) { return 3; }",
}
RULES = """
CC = arm-none-eabi-gcc
fw.elf: main.o ../out/libhot.a
\t{link} ../vendor/bought.o -o $@
../out/libhot.a: ../lib/hot.o
\tmkdir -p ../out; arm-none-eabi-ar rcs $@ $^
../vendor/bought.o: ;
"""


@pytest.mark.parametrize(
    "link",
    [
        "$(CC) -nostdlib main.o ../lib/hot.o",
        "$(CC) -nostdlib main.o -L ../out -lhot",
        "arm-none-eabi-ld main.o ../out/libhot.a",
    ],
)
def test_every_source_is_compiled_and_other_objects_keep_their_dates(project, monkeypatch, link):
    write_files(FILES | {"app/Makefile": RULES.format(link=link)})
    untouched = [project / "vendor/bought.o", project / "other/hot.o"]
    for path in untouched:
        subprocess.run([GCC, "-c", path.with_suffix(".c"), "-o", path], check=True)
    dates = [path.stat() for path in untouched]
    monkeypatch.chdir("app")

    def make():
        lines = subprocess.check_output(["make"], text=True).splitlines()
        return [read_command(shlex.split(each), Path.cwd()) for each in lines if GCC in each]

    make()
    compiled = [
        word
        for command in build_everything(Path("fw.elf"), make)
        for word in command.words
        if word.endswith(".c")
    ]
    assert compiled == ["main.c", "../lib/hot.c"]
    assert untouched[0].stat().st_mtime_ns == dates[0].st_mtime_ns
    assert untouched[1].stat().st_ctime_ns == dates[1].st_ctime_ns
