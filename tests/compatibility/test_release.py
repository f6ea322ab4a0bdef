"""What release 0.1 offered is all still there. That release wrote or opened each file in `v1/`."""

import csv
import json
import tomllib
from dataclasses import asdict

import pytest

from systemorph.cli.geometry_file import load_geometry
from systemorph.rtl.dna_fabric.geometry import GEOMETRIES
from systemorph.sim.dap.target import load_target
from systemorph.sim.gba.keys import read_keys
from systemorph.sw.energy.table import load_energy_table
from systemorph.sw.optimiser.images.file import read_image
from systemorph.sw.optimiser.images.image import array_revision
from systemorph.sw.selector.plan_file import load_plan
from tests.compatibility import interface, user_program
from tests.compatibility.user_program import STORED

# The keys of these tables are data.
OPEN_TABLES = ("elements", "host_seconds", "parts")
REPORTS = ["sim", "select", "run", "profile", "trace", "sweep", "bench"]


def stored(name):
    return json.loads((STORED / name).read_text())


def keys(value, path=""):
    """The path of each key, and of each key with the kind of its value, unless that is null."""
    found = {path} if value is None else {path, f"{path}: {type(value).__name__}"}
    if isinstance(value, list):
        found.update(*(keys(each, f"{path}[]") for each in value))
    elif isinstance(value, dict) and not path.endswith(OPEN_TABLES):
        found.update(*(keys(each, f"{path}.{key}") for key, each in value.items()))
    return found


def columns(path):
    with path.open(newline="") as file:
        return next(csv.reader(file))


@pytest.mark.parametrize("part", interface.PARTS)
def test_the_interface_has_all_that_it_had(part):
    released, today = stored("interface.json")[part], interface.PARTS[part]()
    assert {name: today.get(name) for name in released} == released


@pytest.mark.parametrize("part", ["signatures", "flags"])
def test_nothing_new_is_required(part):
    released = stored("interface.json")[part]
    owners = {name.replace("(", " ").split()[0] for name in released}
    for name, about in interface.PARTS[part]().items():
        if "(required)" in about and name.replace("(", " ").split()[0] in owners:
            assert name in released


@pytest.mark.parametrize("name", [*REPORTS, pytest.param("fpga", marks=pytest.mark.long)])
def test_a_users_program_runs_and_its_report_has_every_key(name, tmp_path):
    getattr(user_program, f"use_{name}")(tmp_path)
    released, today = stored(f"reports/{name}.json"), user_program.read_report(tmp_path)
    assert keys(released) - keys(today) == set()
    assert (today["schema_version"], today["command"]) == (1, released["command"])
    if name == "sweep":
        assert set(columns(STORED / "sweep.csv")) <= set(columns(tmp_path / "sweep.csv"))


@pytest.mark.parametrize("name", ["cc", "designs", "machine", "errors"])
def test_a_users_program_runs(name, tmp_path):
    getattr(user_program, f"use_{name}")(tmp_path)


def test_a_plan_opens_whole():
    assert json.loads(load_plan(STORED / "plan.json").to_json()) == stored("plan.json")


def test_a_geometry_opens_whole():
    figures = tomllib.loads((STORED / "geometry.toml").read_text())
    del figures["version"], figures["base"]
    assert figures.items() <= asdict(load_geometry(STORED / "geometry.toml")).items()


def test_a_board_opens_whole():
    board = load_target(str(STORED / "board.toml")).board
    table = tomllib.loads((STORED / "board.toml").read_text())
    regions, devices = table.pop("regions"), table.pop("devices")
    regions["flash"]["size"], regions["sram"]["size"] = 256 << 10, 32 << 10
    devices["status"]["reads"] = (2, 0)
    del table["version"]
    assert table.items() <= asdict(board).items()
    opened = {each.name: asdict(each) for each in (*board.regions, *board.devices)}
    for name, entry in (regions | devices).items():
        assert entry.items() <= opened[name].items()


def test_a_board_of_version_2_opens_whole():
    path = STORED.with_name("v2") / "board.toml"
    board, table = asdict(load_target(str(path)).board), tomllib.loads(path.read_text())
    table["regions"]["ram"]["size"], table["regions"]["screen"]["size"] = 64 << 10, 1 << 10
    table["mirrors"]["again"] = {"start": 0x20_0000, "size": 4 << 10, "original": 0x10_0000}
    for kind in "regions", "mirrors", "timers", "uarts", "devices":
        opened = {each["name"]: each for each in board[kind]}
        for name, entry in table[kind].items():
            assert entry.items() <= opened[name].items()
    assert table["interrupt_controller"].items() <= board["interrupt_controller"].items()
    assert board["sleep"] == table["sleep"]


def test_an_energy_table_opens_whole():
    prices = tomllib.loads((STORED / "energy.toml").read_text())
    del prices["version"]
    assert prices.items() <= load_energy_table(STORED / "energy.toml").picojoules.items()


def test_a_key_script_opens_whole():
    script = read_keys(STORED / "keys.txt")
    assert [script.keys_in(frame) for frame in (1, 2, 12, 16, 17, 29)] == [0, 32, 96, 64, 0, 144]


def test_the_presets_still_run_their_stored_images():
    """A new revision has every image that users made for that array refused."""
    revisions = {name: array_revision(geometry) for name, geometry in GEOMETRIES.items()}
    assert revisions == {
        "paper": 0x2178AB59,
        "small": 0x3B1199F4,
        "fpga": 0x1B949E22,
        "deep": 0x90C933B2,
    }


def test_an_image_of_version_1_opens_whole():
    """Two loops that each look up a table of 256 words. It runs only on the array of its day."""
    image = read_image(STORED.with_name("images") / "version1.dna")
    assert (image.geometry.ram_words, image.geometry.slots) == (512, 32)
    assert [region.head for region in image.regions] == [0x8000, 0x8010]
    for number, region in enumerate(image.regions):
        (stub,), (copy,), (figures,) = region.patches.values(), region.tables, region.figures
        assert (stub.context, stub.taken, [*region.contexts]) == (number, [4, 5, 7], [number])
        assert (copy.base, copy.table.address) == (256 * number, 0x8028 + 1024 * number)
        assert region.constants[0x8020 + 4 * number] == copy.table.address.to_bytes(4, "little")
        assert (figures.instructions, figures.limited_by) == (4, "wires")
