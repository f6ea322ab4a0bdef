"""`systemorph bench`, on a checkout of one small kernel."""

import json

import pytest

from tests.cli.commands import systemorph

KERNEL = """
    unsigned data[500];
    int main(void) {
        for (unsigned round = 0; round < 150; round++)
            for (int i = 0; i < 500; i++) data[i] = (data[i] >> 1) + round + i;
        return data[77] & 1;
    }
"""


@pytest.fixture
def bench(tmp_path):
    (tmp_path / "examples").mkdir()
    (tmp_path / "examples/halve.c").write_text(KERNEL)
    return lambda *options: systemorph("bench", "--checkout", tmp_path, "--out", tmp_path, *options)


def test_the_table_has_what_the_report_has(bench, tmp_path):
    result = bench("--variant", "small")
    (row,) = json.loads((tmp_path / "report.json").read_text())["rows"]
    assert (result.returncode, row["verified"]) == (0, True)
    assert row["speedup"] == row["baseline_cycles"] / row["cycles"] > 1
    assert f"| {row['array_share']:.0%} | {row['speedup']:.2f} |" in result.stdout
    assert 100_000 < row["break_even_cycles"] < row["baseline_cycles"]  # after one synthesis
    assert f"| {row['baseline_cycles']:,} | {row['break_even_cycles']:,} |" in result.stdout
    assert result.stdout == (tmp_path / "results.md").read_text()


@pytest.mark.parametrize("options", [("fir",), ("--variant", "fast")])
def test_an_unknown_name_is_refused(bench, options):
    result = bench(*options)
    assert result.returncode == 2
    assert "choose from" in result.stderr


@pytest.mark.long
def test_each_part_is_timed_beside_its_peer(bench, tmp_path):
    assert bench("--speed").returncode == 0
    speed = json.loads((tmp_path / "report.json").read_text())["speed"]
    assert speed["harness"]["array_clocks"] > 0
    assert speed["dap"]["halve"]["instructions"] > 150 * 500
    assert speed["long_run"]["halve"]["instructions"] == pytest.approx(10**9, rel=0.02)
    assert "array" in speed["sim"]["halve"]["parts"]
