from pathlib import Path

import pytest

from systemorph.sw.errors import InputError
from systemorph.sw.toolchain.command_line import read_command


def read(line, folder=Path()):
    return read_command(line.split(), folder)


def test_values_of_options_are_not_inputs():
    command = read("ccache arm-none-eabi-gcc -include pre.c -MF x.c -mthumb -D A -c a.c -o b.c")
    assert list(command.c_sources.values()) == [Path("a.c")]
    assert command.compiler.command == ("ccache", "arm-none-eabi-gcc")
    assert command.compiler.flags == ("-include", "pre.c", "-D", "A")
    assert (command.mode, command.output, command.links) == ("thumb", Path("b.c"), False)


@pytest.mark.parametrize(
    "line",
    ["g++ -c a.c", "gcc -x c++ -c a.c", "gcc -c a.S", "gcc -MM a.c", "gcc -S a.c", "gcc --version"],
)
def test_commands_that_compile_no_c_to_an_object(line):
    command = read(line)
    assert (command.c_sources, command.links) == ({}, False)


def test_a_response_file_that_names_itself(tmp_path):
    (tmp_path / "loop").write_text("@loop")
    with pytest.raises(InputError, match="more than 100 response files"):
        read("gcc @loop", tmp_path)
