"""A sweep's further axes, and the choice between its designs."""

import json
import random
from dataclasses import replace
from itertools import pairwise

import pytest

from systemorph.cli.map.api import map_program
from systemorph.cli.simulate import simulate
from systemorph.cli.sweep import sweep
from systemorph.cli.sweep.axes import SweepPoint, parse_axes, plan_points
from systemorph.cli.sweep.front import Candidate, candidates, pareto_front, write_front
from systemorph.cli.sweep.point import PointResult, PointStatus
from systemorph.cli.sweep.results import SweepRow, write_csv
from systemorph.rtl.dna_fabric.geometry import FPGA
from systemorph.sim.runtime.settings import Settings
from systemorph.sw.toolchain.gcc import build_uniform
from tests.cli.commands import systemorph
from tests.cli.sweep.test_sweep import counter, drawn, read_report, read_rows
from tests.guests import ROOT, build_c

# Only the loop that the first argument names is run.
TWO_LOOPS = """
    unsigned data[3000];
    int main(int count, char **arguments) {
        if (*arguments[1] == 'a') for (int i = 0; i < 9000; i++) data[i & 1023] += i;
        else for (int i = 0; i < 3000; i++) data[i] ^= data[i] >> 3;
        return 0;
    }
"""


def row(program, geometry, lut4, cycles, status=PointStatus.VERIFIED, budget=""):
    outcome = PointResult(status=status, cycles=cycles, lut4=lut4, seconds=cycles / 50e6)
    return SweepRow(SweepPoint(program, geometry, "default", budget), outcome)


def test_each_axis_multiplies_the_points_and_reaches_their_settings():
    vary = parse_axes(["smas=4, 6", "Caches=No,YES", "regions=single-path", "smas=4,8,"])
    points = plan_points([counter(9)], ["fpga"], ["default"], ["50%"], vary, Settings(elf=None))
    assert [(point.geometry, each.geometry, each.caches) for point, each in points.items()] == [
        (f"fpga,smas={smas}", geometry, caches)
        for smas in (4, 6, 8)
        for geometry in [FPGA if smas == 6 else replace(FPGA, name="custom", smas=smas)]
        for caches in (False, True)
    ]
    assert {each.regions for each in points.values()} == {"single-path"}
    assert list(points)[-1].label.endswith("fpga,smas=8, default, caches, single-path")


def test_the_released_columns_keep_their_places(tmp_path):
    write_csv(tmp_path / "sweep.csv", [row("a.elf", "fpga", 9, 9)])
    released = list(read_rows(ROOT / "tests/compatibility/v1")[0])
    assert list(read_rows(tmp_path)[0])[: len(released)] == released


@pytest.mark.parametrize("seed", range(5))
def test_the_front_is_the_staircase_under_all_designs(seed):
    rng = random.Random(seed)
    designs = [Candidate(label="", lut4=rng.randrange(9), time=rng.randrange(9)) for _ in range(20)]
    corners = sorted({(each.lut4, each.time) for each in pareto_front(designs)})
    assert all(a[0] < b[0] and a[1] > b[1] for a, b in pairwise(corners))
    assert all(any(x <= each.lut4 and y <= each.time for x, y in corners) for each in designs)


def test_a_design_counts_only_with_every_program_verified_and_is_drawn_to_scale(tmp_path):
    cycles = {"<little>": (100, 200, 800), "good": (200, 100, 100), "poor": (400, 100, 400)}
    rows = [row("a.elf", name, lut4, 50 * a) for name, (lut4, a, _) in cycles.items()]
    rows += [row("b.c", name, lut4, 50 * b, budget="50%") for name, (lut4, _, b) in cycles.items()]
    rows += [row("a.elf", "wrong", 1, 1), row("b.c", "wrong", 1, 1, PointStatus.MISMATCH, "50%")]
    designs = candidates(rows, in_seconds=True)
    assert {each.label: round(each.time) for each in designs} == {
        "<little>": 400,
        "good": 100,
        "poor": 200,
    }
    assert round(candidates(rows, in_seconds=False)[0].time) == 50 * 400
    write_front(tmp_path / "front.svg", designs, in_seconds=True)
    marks = [
        (float(c.get("cx")), float(c.get("cy"))) for c in drawn(tmp_path / "front.svg", "circle")
    ]
    (x0, y0), (x1, y1), (x2, y2) = marks
    assert ((x2 - x0) / (x1 - x0), (y1 - y0) / (y1 - y2)) == pytest.approx((3, 3), rel=0.01)
    (line,) = drawn(tmp_path / "front.svg", "polyline")
    assert line.get("points") == f"{x0:.1f},{y0:.1f} {x1:.1f},{y1:.1f}"
    assert "1. <little>: 100 LUT4s, 400 µs" in [
        t.text for t in drawn(tmp_path / "front.svg", "text")
    ]


def test_a_training_run_that_faults_lends_the_point_no_figures(tmp_path):
    elf = build_c("int main(int count) { return count > 1 && *(volatile int *)0xdead0000; }")
    options = {"geometries": ["small"], "vary": {"image": [True]}, "training_arguments": ["b"]}
    (point,) = sweep([elf], out=tmp_path, **options)
    assert (point.outcome.status, point.outcome.cycles) == (PointStatus.FAILED, None)
    assert "no image was made from the training input" in point.outcome.message
    assert read_report(tmp_path)["assumptions"]["energy_table_pj"]["fetch"] > 0


@pytest.mark.long
def test_an_image_is_made_from_one_input_and_measured_on_the_other(tmp_path):
    source, elf = tmp_path / "two.c", tmp_path / "two.elf"
    source.write_text(TWO_LOOPS)
    build_uniform([source], elf, thumb=False)
    options = {"geometries": ["small"], "vary": {"image": [True]}, "arguments": ["a"]}
    (same,) = sweep([elf], out=tmp_path, **options)
    (other,) = sweep([elf], out=tmp_path, training_arguments=["b"], **options)
    assert same.outcome.dna_cycles > 0 == other.outcome.dna_cycles
    image = map_program(elf, out=tmp_path / "map", geometry="small", arguments=["b"]).image
    report = simulate([elf], out=tmp_path / "sim", image=image, arguments=["a"]).report
    assert (other.outcome.image, other.outcome.cycles) == (True, report["accelerated"]["cycles"])


@pytest.mark.long
def test_the_area_and_clock_are_those_of_the_fpga_command(tmp_path):
    result = systemorph("fpga", "fabric", "--geometry", "fpga", "--out", tmp_path / "fpga")
    assert result.returncode == 0, result.stderr
    built = json.loads((tmp_path / "fpga/report.json").read_text())
    assert built["lut4"] <= 40_000 and built["fmax_mhz"] >= 40
    (point,) = sweep([counter(9000)], out=tmp_path, geometries=["fpga"], fpga="clock")
    assert (point.outcome.lut4, point.outcome.fmax_mhz) == (built["lut4"], built["fmax_mhz"])
    assert point.outcome.seconds == pytest.approx(point.outcome.cycles / built["fmax_mhz"] / 1e6)
    assert read_report(tmp_path)["front"] == ["fpga"]
