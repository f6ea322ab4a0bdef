import re

import pytest

from systemorph import InputError
from systemorph.sw.energy.table import Event, default_table, load_energy_table
from tests.guests import ROOT


@pytest.fixture
def load(tmp_path):
    def load(content):
        (tmp_path / "mine.toml").write_bytes(content)
        return load_energy_table(tmp_path / "mine.toml")

    return load


def test_the_manual_has_the_default_price_of_every_event():
    stated = re.findall(r"^\| `(\w+)` \| ([\d.]+) \|", (ROOT / "docs/energy.md").read_text(), re.M)
    assert {name: float(price) for name, price in stated} == default_table().picojoules
    assert list(default_table().picojoules) == list(Event)


def test_a_file_as_people_save_it_changes_only_what_it_names(load):
    table = load(b"\xef\xbb\xbf# My chip\r\nVersion = 1\r\n\r\nFETCH = 2.5\r\nmemory = 0\r\n")
    assert table.picojoules == {**default_table().picojoules, "fetch": 2.5, "memory": 0}
    assert table.price({Event.FETCH: 4, Event.MEMORY: 9}) == 10


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"fetch = 1", "version = 1"),
        (b"version = 2", "version = 1"),
        (b"version = 1\nfecth = 1", "'fecth' is not one of fetch"),
        *(
            (b"version = 1\nfetch = " + bad, "from 0 to")
            for bad in (b"-1", b"nan", b"true", b"'1'")
        ),
        (b"version = 1\nfetch = 1,5", "not TOML"),
        (b"\xff", "UTF-8"),
        (b"#" * 70_000, "64 KB"),
    ],
    ids=range(10),
)
def test_a_bad_file_is_refused_with_its_cause(load, content, cause):
    with pytest.raises(InputError, match=cause):
        load(content)
