from pathlib import Path

import pytest

from systemorph.sw.errors import InputError
from systemorph.sw.toolchain.command_line import CommandLine, read_command
from systemorph.sw.toolchain.gcc import GCC


@pytest.fixture
def read(tmp_path):
    for name in ("a.c", "a.S", "a.h"):
        (tmp_path / name).touch()
    return lambda line: read_command(line.replace("gcc", GCC).split(), tmp_path)


@pytest.mark.parametrize(
    "line",
    [
        "env A=gcc nice gcc -MF x.c -MD -mthumb -D A -c a.c -o b.c",
        "gcc --write-dependencies -MFx.c -marm -mthumb --compile a.c --output=b.c",
        "gcc -Wp,-MMD,x.c -mthumb -pipe -wrapper env,A=1 -c -xc++ a.c --output b.c",
    ],
)
def test_every_spelling_of_a_command_reads_alike(read, line, tmp_path):
    command = read(line)
    assert command.driver[-1] == GCC
    assert command.input_files() == {str(tmp_path / "a.c")}
    assert (command.outputs, command.dependency_files) == (["b.c"], ["x.c"])
    assert (command.mode, command.links) == ("thumb", False)


@pytest.mark.parametrize(
    "arguments",
    ["-c a.S", "-MM a.c", "-E a.c", "-fsyntax-only a.c", "a.h", "-dumpversion", "--version -c"],
)
def test_commands_that_make_no_code_from_c(read, arguments):
    command = read(f"gcc {arguments}")
    assert not command.compiler_words
    assert not command.links


def test_response_files_are_quoted_as_gcc_has_it(tmp_path):
    (tmp_path / "words").write_text("'a b.o' c\\ d.o\r\n-L\"e f\"\n")
    words = CommandLine([GCC], ["@words", "@none"], tmp_path, {}).words
    assert words == [GCC, "a b.o", "c d.o", "-Le f", "@none"]
    (tmp_path / "loop").write_text("@loop")
    with pytest.raises(InputError, match="more than 100 response files"):
        _ = CommandLine([GCC], ["@loop"], Path(tmp_path), {}).words
