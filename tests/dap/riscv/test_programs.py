"""C programs with picolibc, as `run` takes them."""

import io
import subprocess

import pytest

from systemorph import InputError, profile_program, run_program
from systemorph.sw.toolchain.riscv_gcc import RISCV_GCC, RISCV_ISAS, build_riscv
from tests.guests import (
    BENCH_PROGRAMS,
    EXAMPLES,
    build_program,
    build_riscv_assembly,
    run_qemu,
    run_riscv_qemu,
    source_of,
)

HOSTED = """
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
int deep(int n) { volatile char pad[256]; return n ? deep(n - 1) + pad[0] : 0; }
int main(int count, char **words)
{
    char line[20];
    if (count == 1) {
        while (count < 9 && getchar() != EOF)
            count++;
        fputs("error", stderr);
        return count;
    }
    if (!strcmp(words[count - 1], "null"))
        return *(volatile int *)(count * 4);
    if (!strcmp(words[count - 1], "deep"))
        return deep(1 << 20);
    FILE *file = fopen(words[count - 1], "w");
    fputs(fgets(line, sizeof line, stdin), file);
    fclose(file);
    printf("%d %d %.2f\\n", malloc(1 << 12) != NULL, malloc(1 << 21) != NULL, count / 8.0);
    return 7;
}
"""


@pytest.fixture(scope="module")
def hosted(tmp_path_factory):
    source = tmp_path_factory.mktemp("riscv") / "hosted.c"
    source.write_text(HOSTED)
    build_riscv([source], source.with_suffix(".elf"), "rv32imac", heap_bytes=1 << 20)
    return source.with_suffix(".elf")


@pytest.mark.long
@pytest.mark.parametrize("isa", RISCV_ISAS)
@pytest.mark.parametrize("name", EXAMPLES + BENCH_PROGRAMS)
def test_output_equals_qemus(name, isa, tmp_path):
    build_riscv([source_of(name)], elf := tmp_path / "a.elf", isa)
    result = run_program(elf)
    assert (result.exit_code, result.stdout.encode()) == run_riscv_qemu(elf)
    assert result.stdout.startswith(name)


@pytest.mark.parametrize(("name", "isa"), [("fft", "rv32im"), ("qsort", "rv32imac")])
def test_output_equals_the_arm_builds_under_qemu(name, isa, tmp_path):
    build_riscv([source_of(name)], elf := tmp_path / "a.elf", isa)
    result = run_program(elf, profile=True)
    assert (result.exit_code, result.stdout.encode()) == run_qemu(build_program(name))
    assert sum(row.cycles for row in result.functions) == result.cycles == result.instructions
    assert [row.calls for row in result.functions if row.name == "main"] == [1]


@pytest.mark.parametrize("link", ["ours", "stripped", "picolibc's"])
def test_a_guest_has_arguments_input_files_a_heap_and_a_status(link, hosted, tmp_path):
    elf = hosted if link == "ours" else tmp_path / "a.elf"
    if link == "stripped":
        subprocess.run(["riscv64-unknown-elf-strip", hosted, "-o", elf], check=True)
    elif link != "ours":
        flags = "-march=rv32im -mabi=ilp32 --specs=picolibc.specs --oslib=semihost --crt0=semihost"
        subprocess.run([RISCV_GCC, *flags.split(), hosted.with_suffix(".c"), "-o", elf], check=True)
    host = {"arguments": ["log"], "stdin": io.BytesIO(b"a line\nmore"), "host_folder": tmp_path}
    result = run_program(elf, max_cycles=10**6, heap="1M", **host)
    assert (result.exit_code, result.stdout) == (7, "1 0 0.25\n")
    assert (tmp_path / "log").read_text() == "a line\n"
    result = run_program(elf, heap="1M", stdin=io.BytesIO(b"a\xff"))
    expected = (9, "error", 1) if link == "picolibc's" else (3, "", 0)
    assert (result.exit_code, result.stdout, len(result.warnings)) == expected


@pytest.mark.parametrize(
    ("word", "problem"), [("null", "in main: read from"), ("deep", "stack overflow")]
)
def test_a_crash_is_named_in_place_of_picolibcs_list_of_registers(hosted, word, problem):
    result = run_program(hosted, max_cycles=10**7, arguments=[word])
    assert (problem in result.problem, result.stdout) == (True, "")


@pytest.mark.parametrize(
    ("flags", "options", "message"),
    [
        (["-march=rv64imac", "-mabi=lp64"], {}, "64-bit RISC-V"),
        (["-march=rv32imafc"], {}, "needs F, but the processor is RV32IMAC"),
        (["-march=rv32im_zbb"], {}, "needs Zbb"),
        (["-c"], {}, "object file.*riscv64-unknown-elf-gcc"),
        ([], {"arguments": ["two words"]}, "as one argument"),
        *(([], {"target": name}, f"{name} has an ARM") for name in ("arm7tdmi", "arm9", "gba")),
    ],
)
def test_what_cannot_run_is_refused(flags, options, message):
    with pytest.raises(InputError, match=message):
        run_program(build_riscv_assembly("nop", *flags), **options)


def test_the_profiler_finds_a_loop_of_mixed_sizes_with_its_call(tmp_path):
    code = """
        li s0, 3000; nop
    head:
        call leaf; addi s0, s0, -1; bnez s0, head; exit
        .type leaf, @function; leaf: addi a2, a2, 1000; ret; .size leaf, . - leaf
    """
    elf = build_riscv_assembly(code)
    profile = profile_program(elf, tmp_path)
    for method in "method1", "method2":
        ((head, route),) = profile.methods[method].items()
        assert (head, route.closed) == (0x80000008, True)
        assert [profile.place(block).function for block in route.blocks] == [None, "leaf", None]
    assert "addi a2, a2, 0x3e8" in (tmp_path / "report.html").read_text()
    with pytest.raises(InputError, match="only ARM code"):
        profile_program(elf, tmp_path, software=True)
