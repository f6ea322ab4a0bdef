"""Geometry files, against the limits that the manual states."""

import re
import sys
from dataclasses import asdict, replace

import pytest
from amaranth.hdl import Fragment

from systemorph.cli.geometry_file import load_geometry
from systemorph.cli.main import main
from systemorph.rtl.dna_fabric.geometry import FPGA, PAPER, SMALL
from systemorph.sim.fabric.driver import fabric_block
from systemorph.sw.errors import InputError
from tests.guests import ROOT

MANUAL = (ROOT / "docs/sweep.md").read_text()
STATED = {
    key: [int(figure) for figure in figures]
    for key, *figures in re.findall(r"^\| `(\w+)`" + r" \| (\d+)" * 5, MANUAL, re.MULTILINE)
}
LEAST, MOST = ({key: figures[column] for key, figures in STATED.items()} for column in (0, 1))
# With one slot, the least delays and write ports are too few.
SMALLEST_SHARED, SMALLEST = LEAST | {"slots": 2}, LEAST | {"delays": 1, "write_ports": 16}


@pytest.fixture
def write(tmp_path):
    def write(content=None, **keys):
        lines = ["version = 1", *(f"{key} = {value!r}" for key, value in keys.items())]
        path = tmp_path / "my array.toml"
        path.write_bytes("\n".join(lines).encode() if content is None else content)
        return path

    return write


def test_changes_follow_a_preset_or_a_file_unless_they_are_part_of_its_name(write):
    assert load_geometry("Fpga, SMAS = 4,banks=2") == replace(FPGA, name="custom", smas=4, banks=2)
    path = write(base="small", smas=9)
    assert load_geometry(f"{path},smas=3,smas={SMALL.smas}") == SMALL
    assert load_geometry(str(path.rename(path.with_name("array,smas=3")))).smas == 9
    with pytest.raises(InputError, match="fpga,alus=4: 'alus' is not one of segments"):
        load_geometry("fpga,alus=4")


def test_the_manuals_example_changes_its_base(write):
    example = re.search(r"```toml\n(.*?)```", MANUAL, re.DOTALL)[1]
    wanted = replace(SMALL, name="custom", smas=20, amams=4, load_lanes=4)
    assert load_geometry(write(example.encode())) == wanted
    assert load_geometry(write(example.upper().encode())) == wanted
    assert load_geometry(write(example.replace("\n", "\r\n").encode("utf-8-sig"))) == wanted


def test_a_presets_figures_are_that_preset_and_share_its_simulator(write):
    for column, preset in ((2, PAPER), (3, SMALL), (4, FPGA)):
        keys = {key: figures[column] for key, figures in STATED.items()}
        assert load_geometry(write(**keys)) == preset == load_geometry(preset.name.title())


def test_a_file_without_the_newer_keys_or_a_base_means_what_it_did(write):
    newer = ("slots", "write_ports", "multiplier_bits", "load_latency", "port_bits")
    for column, preset in ((2, PAPER), (3, SMALL)):
        keys = {key: figures[column] for key, figures in STATED.items() if key not in newer}
        assert load_geometry(write(**keys)) == preset


@pytest.mark.parametrize(
    ("base", "keys"),
    [(PAPER, {"slots": 4}), (FPGA, {"slots": 1, "delays": 4, "write_ports": 16})],
)
def test_a_base_can_be_given_other_slots(write, base, keys):
    assert load_geometry(write(base=base.name, **keys)) == replace(base, name="custom", **keys)


@pytest.mark.parametrize(
    ("corner", "limits", "beyond"),
    [(SMALLEST, LEAST, -1), (SMALLEST_SHARED, LEAST, -1), (MOST, MOST, 1)],
    ids=["least", "least shared", "most"],
)
def test_each_stated_limit_is_accepted_and_the_next_value_refused(write, corner, limits, beyond):
    assert asdict(load_geometry(write(**corner))) == {"name": "custom", **corner}
    for key, value in limits.items():
        with pytest.raises(InputError, match=f"{key} must be from {LEAST[key]} to {MOST[key]}"):
            load_geometry(write(**corner | {key: value + beyond}))


@pytest.mark.parametrize(
    "corner", [SMALLEST, SMALLEST_SHARED, pytest.param(MOST, marks=pytest.mark.long)]
)
def test_an_array_at_the_limits_can_be_generated(write, corner):
    fabric = fabric_block(load_geometry(write(**corner))).make()
    parts = [name for _, name, _ in Fragment.get(fabric, None).subfragments]
    assert sum(bool(re.fullmatch(r"sma\d+", name or "")) for name in parts) == corner["smas"]


START = b'version = 1\nbase = "small"\n'


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "version = 1"),
        (b'version = 2\nbase = "small"', "version = 1"),
        (b'version = true\nbase = "small"', "version = 1"),
        (b"version = 1\nsmas = 4", "it lacks segments, amams"),
        (b'version = 1\nbase = "huge"', "base must be paper, small, fpga or deep, not 'huge'"),
        (b"version = 1\nbase = [1]", "base must be paper, small, fpga or deep"),
        (b'version = 1\nbase = "fpga"\nslots = 1', "16 write.*delays = 0 and write_ports = 8"),
        (START + b"port_bits = 48", "port_bits must be a power of two, not 48$"),
        (START + b"alus = 4", "'alus' is not one of"),
        (START + b"[array]\nsmas = 4", "'array' is not one of"),
        (START + b'smas = "4"', "smas must be a whole number"),
        (START + b"smas = 4.5", "smas must be a whole number"),
        (START + b"smas = true", "smas must be a whole number"),
        (START + b"lane_slots = 6", "lane_slots must be a power of two"),
        (START + b"segments = 2", "bridges = 0"),
        (START + b"smas = 4\nSMAS = 5\n", "not TOML.*line 4"),
        (START + b"smas 4", "not TOML.*line 3"),
        (START + b"smas = " + b"[" * 5000, "not TOML"),
        (START.decode().encode("utf-16"), "not UTF-8"),
        (START + b"#" * 70_000, "longer than 64 KB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_malformed_file_is_named_with_its_fault(write, content, message):
    with pytest.raises(InputError, match=f"my array.toml: .*{message}"):
        load_geometry(write(content))


@pytest.mark.parametrize("command", ["sim", "sweep"])
def test_a_command_refuses_before_it_does_anything(command, write, tmp_path, monkeypatch, capsys):
    subject, out = str(ROOT / "examples/fir.c"), tmp_path / "out"
    for geometry, message in ((write(base="small", smas=0), "smas must be"), ("tiny", "or deep")):
        options = ["--geometry", str(geometry), "--out", str(out)]
        monkeypatch.setattr(sys, "argv", ["systemorph", command, subject, *options])
        with pytest.raises(SystemExit, match="2"):
            main()
        (line,) = capsys.readouterr().err.splitlines()
        assert message in line
        assert not out.exists()
