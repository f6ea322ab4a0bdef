import json

import pytest

from systemorph.cli.profile import profile_program
from systemorph.cli.profile_report import summary
from systemorph.sim.harness.build import Simulator
from systemorph.sw.errors import InputError
from tests.guests import build_assembly, build_c

SOURCE = """
volatile int sink;
__attribute__((noinline)) void common(int i) { sink = i; }
__attribute__((noinline)) void rare(int i) { sink = -i; }
__attribute__((noipa)) void work(int n) {
    for (int i = 0; i < n; i++) {
        if (i % 8) common(i); else rare(i);
    }
}
int main(void) { work(8000); return 3; }
"""


@pytest.mark.parametrize("thumb", [False, True])
def test_the_hot_path_of_a_c_loop_goes_through_its_common_call(thumb, tmp_path):
    profile = profile_program(build_c(SOURCE, thumb=thumb), tmp_path, threshold=2000)
    report = json.loads((tmp_path / "report.json").read_text())
    assert report["exit_code"] == 3
    assert report["profiler"]["events"] == report["profiler"]["counted"]
    hottest = report["loops"][0]
    assert (hottest["function"], hottest["thumb"], hottest["closed"]) == ("work", thumb, True)
    assert [edge["kind"] for edge in hottest["path"]].count("call") == 1
    assert 6000 <= min(edge["count"] for edge in hottest["path"]) <= 7000
    assert "work" in summary(profile)


def test_an_endless_loop_is_profiled_to_the_limit_alike_on_both_simulators(tmp_path):
    elf = build_assembly("1: add r0, r0, #1\n b 1b")
    first, second = (
        profile_program(elf, tmp_path, threshold=100, max_cycles=600, simulator=simulator)
        for simulator in Simulator
    )
    assert first == second
    assert list(first.findings.tables.heads.values()) == [300]
    assert "Stopped by --max-cycles" in summary(first)


def test_a_bad_threshold_is_refused_before_anything_is_written(tmp_path):
    with pytest.raises(InputError, match="threshold"):
        profile_program(build_assembly("exit"), tmp_path / "out", threshold=0)
    assert not (tmp_path / "out").exists()
