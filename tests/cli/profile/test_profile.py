import json

import pytest

from systemorph.cli.profile import profile_program, profile_trace
from systemorph.cli.profile.report import summary
from systemorph.sim.dap.machine import Machine
from systemorph.sim.dap.target import load_target
from systemorph.sim.harness.build import Simulator
from systemorph.sw.errors import InputError
from systemorph.sw.hotpath.path import Route
from systemorph.sw.hotpath.tables import Kind
from systemorph.sw.toolchain.elf import read_elf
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


@pytest.mark.parametrize(("threshold", "net_is_right"), [(2000, False), (2001, True)])
def test_net_is_wrong_when_a_rare_path_follows_the_threshold(threshold, net_is_right, tmp_path):
    """Yoshida 4.4. Every eighth iteration takes the rare path."""
    elf = build_assembly("""
            mov r2, #0
        head:
            tst r2, #7
            bne 1f
            add r3, r3, #1
            b 1f
        1:  add r2, r2, #1
            cmp r2, #4096
            bne head
            exit
    """)
    profile_program(elf, tmp_path, threshold=threshold)
    [loop] = json.loads((tmp_path / "report.json").read_text())["loops"]
    methods = loop["methods"]
    assert methods["method1"] == methods["method2"] == methods["exact"]
    assert methods["exact"]["iterations"] == 3583
    assert methods["net"]["most_frequent"] == net_is_right
    assert methods["net"]["iterations"] == (3583 if net_is_right else 511)


def test_the_software_profiler_finds_what_the_hardware_does_and_costs_cycles(tmp_path):
    elf = build_c(SOURCE)
    plain = profile_program(elf, tmp_path, threshold=2000, max_cycles=50_000)
    both = profile_program(elf, tmp_path, threshold=2000, max_cycles=50_000, software=True)
    software, findings = both.guest.software, both.findings
    assert (findings, both.guest.cycles) == (plain.findings, plain.guest.cycles)
    assert software.edges == findings.tables.edges
    assert software.routes == findings.walked != {}
    # Entering and leaving the handler alone saves and restores six registers.
    assert software.cycles > 12 * findings.counters.events
    report = json.loads((tmp_path / "report.json").read_text())
    assert report["software"]["slowdown"] == round(1 + software.cycles / both.guest.cycles, 3)


def test_a_programs_trace_gives_the_programs_loops_with_their_lines(tmp_path):
    elf = build_c(SOURCE, "-g")
    machine = Machine(read_elf(elf), load_target("dap"), trace_branches=True)
    machine.run()
    rows = [
        f"{source:#x},{target:#x},{Kind(kind).name}\n"
        for _, source, target, kind in machine.take_branches().tolist()
    ]
    (tmp_path / "trace.csv").write_text("".join(rows))
    traced = profile_trace(tmp_path / "trace.csv", tmp_path, elf=elf, threshold=2000)
    hottest = json.loads((tmp_path / "report.json").read_text())["loops"][0]
    assert (hottest["function"], hottest["file"]) == ("work", "guest.c")
    assert "i % 8" in "".join(SOURCE.splitlines()[hottest["line"] - 1 :][:2])
    assert traced.methods == profile_program(elf, tmp_path, threshold=2000).methods

    nameless = profile_trace(tmp_path / "trace.csv", tmp_path, threshold=2000)
    assert nameless.methods == {name: traced.methods[name] for name in ("method2", "net")}
    assert "marks no calls" not in summary(nameless)


def test_a_trace_of_bare_addresses_gives_its_loop_and_a_caution(tmp_path):
    (tmp_path / "trace.csv").write_text("0x108,0x120\n0x130,0x100\n" * 50)
    profile = profile_trace(tmp_path / "trace.csv", tmp_path, threshold=50)
    assert profile.methods["method2"] == {0x100: Route((0x100, 0x120), closed=True)}
    assert "marks no calls or returns" in summary(profile)
