from pathlib import Path

import pytest

from systemorph.sw.errors import InputError, ToolError
from systemorph.sw.toolchain.elf import read_elf
from systemorph.sw.toolchain.gcc import build_uniform
from tests.guests import run_qemu


@pytest.fixture
def build(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def build(text, *flags, thumb=False, name="my file.c"):
        Path(name).write_text(text)
        build_uniform([Path(name)], tmp_path / "out put.elf", thumb=thumb, flags=flags)
        return tmp_path / "out put.elf"

    return build


@pytest.mark.parametrize("thumb", [False, True])
def test_the_program_and_its_library_are_in_one_mode(build, thumb):
    source = "#include <math.h>\nvolatile double x = 27; int main(void) { return cbrt(x) + 0.5; }"
    elf = build(source, thumb=thumb)
    modes = {function.name: function.thumb for function in read_elf(elf).functions}
    assert modes["main"] == modes["cbrt"] == thumb
    assert run_qemu(elf)[0] == 3


def test_the_users_flags_win(build):
    source = "int main(void) {\n#ifdef __OPTIMIZE__\nreturn 1;\n#endif\nreturn 2; }"
    assert run_qemu(build(source))[0] == 1
    assert run_qemu(build(source, "-O0", "--specs=rdimon.specs"))[0] == 2


def test_header_only_libraries_are_found_behind_newlib(build):
    build("#include <stdio.h>\n#include <jsmn.h>\nint main(void) { return __NEWLIB__; }")
    with pytest.raises(InputError, match="No such file"):
        build("#include <sys/epoll.h>\nint main(void) {}")


def test_a_file_whose_name_looks_like_a_flag(build):
    assert run_qemu(build("int main(void) { return 5; }", name="-x.c"))[0] == 5


def test_a_compile_error_carries_the_diagnostics(build):
    with pytest.raises(InputError, match=r"my file\.c:2:\d+: error: 'oops' undeclared"):
        build("int main(void) {\n return oops; }")


def test_a_missing_source(tmp_path):
    with pytest.raises(InputError, match=r"gone\.c does not exist"):
        build_uniform([tmp_path / "gone.c"], tmp_path / "a.elf", thumb=False)


def test_a_missing_compiler_names_its_package(build, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ToolError, match="apt-get install gcc-arm-none-eabi"):
        build("int main(void) {}")
