"""A bad file or a bad guest gives one line, and the right exit status."""

import os
import re
import struct
import subprocess
import sys

import pytest

from systemorph.cli.main import main
from tests.guests import build_assembly, build_c

RETURNS = "int main(void) { return 0; }"
LINUX_NOTE = """
    svc 0
    .section .note.ABI-tag, "a", %note
    .word 4, 16, 1; .asciz "GNU"; .word 0, 3, 2, 0
"""
INTERPRETER = 'svc 0\n.section .interp, "a"\n.asciz "/lib/ld-musl-arm.so.1"'


@pytest.fixture
def systemorph(monkeypatch, capfd):
    """In this process, since starting another is nearly all the time of such a case."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["systemorph", *map(str, arguments)])
        with pytest.raises(SystemExit) as ending:
            main()
        return subprocess.CompletedProcess(sys.argv, ending.value.code, *capfd.readouterr())

    return run


def assert_one_line(result, status, pattern):
    (line,) = result.stderr.splitlines()
    assert re.search(pattern, line), line
    assert result.returncode == status


def assembled(source, *flags):
    return lambda path: path.write_bytes(build_assembly(source, *flags).read_bytes())


def edited(edit):
    return lambda path: path.write_bytes(edit(build_c(RETURNS).read_bytes()))


def debug_information(path):
    line = ["arm-none-eabi-objcopy", "--only-keep-debug", build_c(RETURNS), path]
    subprocess.run(line, check=True)


BAD_FILES = {
    "missing": (lambda path: None, "No such file"),
    "pipe": (os.mkfifo, "is not a file"),
    "empty": (edited(lambda data: b""), "is empty"),
    "source": (edited(lambda data: RETURNS.encode()), "not an ELF"),
    "half a header": (edited(lambda data: data[:30]), "truncated"),
    "half a file": (edited(lambda data: data[: len(data) // 2]), "truncated"),
    "x86": (edited(lambda data: data[:18] + struct.pack("<H", 62) + data[20:]), "is for x86-64"),
    "Cortex-M": (assembled("nop", "-mcpu=cortex-m3"), r"ARMv7 \(Cortex-M\).*-mcpu=arm7tdmi"),
    "ARMv6": (assembled("nop", "-mcpu=arm1136j-s"), "ARMv6.*-mcpu=arm7tdmi"),
    "big-endian": (assembled("nop", "-mbig-endian"), "big-endian"),
    "gigabytes": (assembled("nop\n.bss\n.space 0x80000000"), "asks for 2048 MB.*256 MB"),
    "object": (assembled("nop", "-c"), "an object file"),
    "Linux": (assembled(LINUX_NOTE, "-mcpu=cortex-a7"), "Linux.*rdimon"),
    "dynamic": (assembled(INTERPRETER), "not a statically linked"),
    "debug information": (debug_information, "no code at its entry point"),
}


@pytest.mark.parametrize(
    ("command", "kind"),
    [*(("run", kind) for kind in BAD_FILES), ("sim", "gigabytes"), ("profile", "gigabytes")],
)
def test_a_bad_file_is_refused(systemorph, tmp_path, command, kind):
    make, pattern = BAD_FILES[kind]
    make(tmp_path / "bad.elf")
    result = systemorph(command, tmp_path / "bad.elf", "--out", tmp_path / "out")
    assert_one_line(result, 2, f"bad.elf.*{pattern}")


@pytest.mark.parametrize(
    ("body", "flags", "pattern"),
    [
        ("return *(volatile int *)(n << 30);", [], "read from 0x40000000.*wild pointer"),
        ("volatile int a[50]; a[0] = n; return bad(n + 1) + a[0];", [], "stack overflow"),
        ('asm(".inst 0xe12fff33"); return n;', [], "undefined instruction 0xe12fff33"),
        ("__builtin_trap();", ["-Wl,-Ttext-segment=0"], "undefined instruction"),
        ("for (;;);", [], "it is in an endless loop$"),
        ("static volatile int ready; while (!ready); return n;", [], "it is in an endless loop$"),
    ],
)
def test_a_guest_that_goes_wrong_is_named(systemorph, body, flags, pattern):
    source = f"__attribute__((noipa)) int bad(int n) {{ {body} }} int main() {{ return bad(1); }}"
    result = systemorph("run", build_c(source, *flags))
    assert_one_line(result, 1, f"pc 0x[0-9a-f]{{8}} in bad[:;] .*{pattern}")


def test_a_loop_that_might_end_runs_to_the_limit(systemorph):
    elf = build_c("volatile int n; int main(void) { for (;;) n++; }")
    result = systemorph("run", elf, "--max-cycles", 50_000)
    assert_one_line(result, 1, "50,000 cycles, at pc .* in main; .*raise --max-cycles")


def test_a_program_without_semihosting_is_told_how_to_link(systemorph, tmp_path):
    elf = tmp_path / "nosys.elf"
    line = ["arm-none-eabi-gcc", "-mcpu=arm7tdmi", "--specs=nosys.specs", "-xc", "-", "-o", elf]
    subprocess.run(line, input=RETURNS.encode(), check=True)
    assert_one_line(systemorph("run", elf), 1, "in _exit; .*--specs=rdimon.specs")


def test_a_handler_that_hangs_names_the_undefined_instruction(systemorph):
    elf = build_assembly("b 1f; b .; .global bad; bad: 1: .inst 0xe12fff33", "-Wl,-Ttext=0")
    result = systemorph("run", elf, "--max-cycles", 1000)
    assert_one_line(result, 1, "after an undefined instruction at pc 0x00000008 in bad")
