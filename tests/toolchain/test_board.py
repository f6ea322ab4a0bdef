"""Boards in TOML. The sample is the one in docs/boards.md."""

import re

import pytest

from systemorph.sw.errors import InputError
from systemorph.sw.toolchain.board_file import MAX_FILE_BYTES, load_board
from tests.guests import ROOT

FULL = (ROOT / "tests/compatibility/v2/board.toml").read_text()
SAMPLE = re.search(r"```toml\n(.*?)```", (ROOT / "docs/boards.md").read_text(), re.DOTALL)[1]


def load(folder, text):
    path = folder / "my board.toml"
    path.write_bytes(text.encode())
    return load_board(path)


def test_the_sample(tmp_path):
    board = load(tmp_path, SAMPLE)
    flash = board.region("flash")
    assert (flash.start, flash.size, board.initial_sp) == (0x10_0000, 256 << 10, 0x20_8000)
    assert [flash.access_cycles(4, sequential) for sequential in (False, True)] == [5, 4]
    assert [device.name for device in board.devices if device.output] == ["uart_data"]


def test_a_board_as_an_editor_saves_it(tmp_path):
    text = SAMPLE.replace("flash", "Flash").replace("bus_width", "BUS-WIDTH").replace("K", " kb")
    assert load(tmp_path, "\ufeff" + text.replace("\n", " \r\n\r\n")) == load(tmp_path, SAMPLE)


@pytest.mark.parametrize(
    ("value", "region", "cycles"),
    [
        (0, "rom", [5, 8, 3, 6]),
        (0x4317, "rom", [4, 6, 2, 4]),
        (0x4317, "ewram", [3, 6, 3, 6]),
        (0x4317, "iwram", [1, 1, 1, 1]),
    ],
)
def test_the_gba_has_gbateks_timing(value, region, cycles):
    timed = load_board("GBA").with_waitcnt(value).region(region)
    assert [timed.access_cycles(size, s) for s in (False, True) for size in (2, 4)] == cycles


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("version = 2", "", "it has no version"),
        ("version = 2", "version = 3", "its version is 3"),
        ("version = 2", "version = true", "its version is True"),
        ("version = 2", "version = 2\n#" + "x" * MAX_FILE_BYTES, "longer than 64 KB"),
        ('code = "flash"', "code = flash", r"line \d+, column \d+"),
        ('code = "flash"', 'code = "rom"', "the regions are flash, sram"),
        ('data = "sram"', 'data = "flash"', "flash, which is read-only"),
        ("n_waits", "waits", "regions.flash.waits is not a known key"),
        ("bus_width = 16", "", "regions.flash.bus_width is missing"),
        ('"256K"', '"2M"', "flash and sram overlap"),
        ('"256K"', '"lots"', "'lots' is not a number"),
        ('"256K"', "1000", "not a multiple of 256"),
        ("0xFFFC_001C", "0x0020_0000", "uart_data and the region sram overlap"),
        ("[regions.sram]", '[regions." flash"]', "flash is given twice"),
    ],
    ids=lambda text: text[:20],
)
def test_a_malformed_board(tmp_path, old, new, message):
    assert old in SAMPLE
    with pytest.raises(InputError, match=message):
        load(tmp_path, SAMPLE.replace(old, new))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("version = 2", "version = 1", "byte_writes needs `version = 2`"),
        ('"doubled"', '"lost"', "regions.screen.byte_writes: .*'doubled'"),
        ('stack = "ram"', 'stack = "screen"', "screen, which cannot store bytes"),
        ('region = "screen"', 'region = "rom"', "mirrors.again.region is 'rom'"),
        ("start = 0x20_0000", "start = 0xFF00", "ram and again overlap"),
        ("line = 1", "line = 32", "timers.first.line: .*less than 32"),
        ("period = 100\n", "", "timers.second: give its period"),
        ("control = 0x4000_0108", "", "run_mask is of no use without control"),
        ("count = 0x4000_010C", "count = 0x20_0010", "timers.first.count lies in again"),
        ("handlers = 0x4000_0080", "handlers = 0xFFFF_FFF0", "handlers ends .* past the address"),
        ("data = 0x4000_0200", "", "uarts.console.data is missing"),
        ("[timers.first]", "[timers]", r"a table \[timers.NAME\]"),
    ],
    ids=lambda text: text[:20],
)
def test_malformed_devices(tmp_path, old, new, message):
    assert old in FULL
    with pytest.raises(InputError, match=message):
        load(tmp_path, FULL.replace(old, new))
