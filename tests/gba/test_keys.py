"""Key scripts."""

import pytest

from systemorph.sim.gba.keys import MAX_FILE_BYTES, read_keys
from systemorph.sw.errors import InputError

CLEAN = "version 1\n10 start\n20-50 right a\n"


def read(folder, text, encoding="utf-8"):
    (path := folder / "keys.txt").write_bytes(text.encode(encoding))
    return read_keys(path)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("10\tSTART \r\n\r\n20 - 50  Right+A # jump\r\n", "utf-8-sig"),
        ('Level one\nFrame,Keys\n10,start\n,\n"20-50","right, a"', "utf-8"),
        ("version = 1\n10: start\n20..50: right|a", "utf-16"),
    ],
)
def test_a_script_as_people_save_it(tmp_path, text, encoding):
    assert read(tmp_path, text, encoding) == read(tmp_path, CLEAN)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "presses no key"),
        ("version 2\n1 a", "line 1: its version is '2'"),
        ("1 a\n2 jump", "line 2: 'jump' is not a key"),
        ("start 10\n20 a", "line 1: start with a frame"),
        ("1.5 a", "start with a frame"),
        ("-1 a\n2 b", "line 1: start with a frame"),
        ("9-3 a", "run backwards"),
        ("9", "name the keys"),
        ("#" * (MAX_FILE_BYTES + 1), "too long"),
    ],
    ids=lambda text: text[:12],
)
def test_a_malformed_script(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)
