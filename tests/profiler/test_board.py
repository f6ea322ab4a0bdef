"""examples/picorv32, built and run as its user would."""

import json
import subprocess

import pytest

from systemorph.cli.places import find_places
from tests.guests import ROOT

EXAMPLE = ROOT / "examples/picorv32"


def make(goal, out):
    result = subprocess.run(
        ["make", goal, f"OUT={out}"], cwd=EXAMPLE, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr


def test_picorv32s_firmware_reads_its_own_hot_loop_and_sends_it_over_the_uart(tmp_path):
    make("sim", tmp_path)
    lines = [line.split(" 0x") for line in (tmp_path / "uart.txt").read_text().splitlines()]
    report = {name: [int(value, 16) for value in values] for name, *values in lines}

    checksum = 0
    for n in range(200):
        checksum = (checksum << 1 ^ n if n % 8 else checksum ^ checksum >> 16) % 2**32
    assert report["checksum"] == [checksum % 2**16]
    assert report["dropped"] == [0]
    # GCC may close the loop on every iteration, or on the common ones alone.
    assert report["back edges"][0] in (174, 175, 199, 200)
    path = report["closed path"]
    assert path[:1] == report["hottest loop"]
    places = find_places(tmp_path / "firmware.elf", path)
    assert {place.function for place in places.values()} == {"checksum", "mix"}
    assert all(place.file.endswith("firmware.c") for place in places.values())


@pytest.mark.long
def test_the_board_gets_a_bitstream_that_meets_its_clock(tmp_path):
    make("bitstream", tmp_path)
    assert b"\x7e\xaa\x99\x7e" in (tmp_path / "board.bin").read_bytes()[:64]  # the preamble
    [clock] = json.loads((tmp_path / "timing.json").read_text())["fmax"].values()
    assert clock["achieved"] > 12
