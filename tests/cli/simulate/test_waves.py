"""Recordings, read back with GTKWave's own tools."""

import json
import os
import re
import shlex
import subprocess
from collections import Counter

import pytest

from tests.cli.commands import systemorph
from tests.cli.simulate.fst import as_vcd, changes, declared
from tests.guests import ROOT, build_c

PROGRAM = """
    unsigned data[600];
    __attribute__((noinline)) void fill(unsigned seed) {
        for (int i = 0; i < 600; i++) data[i] = (seed + i) ^ 0x3f000000;
    }
    __attribute__((noinline)) unsigned sum(void) {
        unsigned total = 0;
        for (int i = 0; i < 600; i++) total += data[i] >> 3;
        return total;
    }
    int main(void) {
        unsigned seed = 1;
        for (volatile int round = 0; round < 12; round++) {
            fill(seed);
            seed = sum();
            if (seed == 5) __builtin_puts("five");
        }
        return 0;
    }
"""
QUICK = ("--geometry", "small", "--synthesis-latency", "0", "--regions", "single-path")


def simulate(out, *options, **environment):
    result = systemorph("sim", build_c(PROGRAM), *QUICK, "--out", out, *options, **environment)
    return result, json.loads((out / "report.json").read_text())


@pytest.fixture(scope="module")
def unrecorded(tmp_path_factory):
    return simulate(tmp_path_factory.mktemp("plain"))[1]


@pytest.fixture(scope="module")
def window(unrecorded, tmp_path_factory):
    """A recording from just before the first patch, in a folder that has since been renamed."""
    first = min(region["patched_at"] for region in unrecorded["regions"] if region["entries"])
    first -= 1000  # no block has a clock while the optimiser writes the region
    out = tmp_path_factory.mktemp("waves") / "before"
    _, report = simulate(out, "--waves-cycles", f"{first}:{first + 9000}")
    return out.rename(out.with_name("with space")), report, first


def test_a_cxx_function_is_shown_and_chosen_by_its_short_name(tmp_path):
    source = PROGRAM.replace("sum(void)", 'sum(void) __asm__("_ZN3dsp3sumIiEEjv"); unsigned sum()')
    options = *QUICK, "--waves-region", "dsp::sum", "--out", tmp_path
    printed = systemorph("sim", build_c(source), *options).stdout
    assert "Waves: open" in printed and "did not run" not in printed
    for text in printed, (tmp_path / "report.html").read_text():
        assert "dsp::sum" in text and "_ZN" not in text
    regions = json.loads((tmp_path / "report.json").read_text())["regions"]
    assert "_ZN3dsp3sumIiEEjv" in {region["function"] for region in regions}


def test_recording_changes_no_result(unrecorded, window):
    assert {**window[1], "host_seconds": None} == {**unrecorded, "host_seconds": None}


def test_only_the_window_is_recorded(window):
    out, _, first = window
    signals = changes(out / "waves.fst", "top.recording", "top.guest_cycle")
    cycles = [cycle for _, recording, cycle in signals if recording]
    assert first <= min(cycles) < first + 50
    assert first + 8950 < max(cycles) <= first + 9000


def test_only_the_region_is_recorded(unrecorded, tmp_path):
    (head,) = {r["head"] for r in unrecorded["regions"] if r["function"] == "sum" and r["entries"]}
    simulate(tmp_path, "--waves-region", "sum")
    signals = changes(tmp_path / "waves.fst", "top.recording", "top.fabric.busy", "top.guest_pc")
    assert {pc for _, recording, busy, pc in signals if recording and busy} == {head}


@pytest.mark.long
def test_icarus_records_the_same_window_view_and_markers(window, tmp_path):
    first, outs = window[2], [tmp_path / simulator for simulator in ("verilator", "icarus")]
    options = "--waves-cycles", f"{first}:{first + 2000}", "--max-cycles", first + 2000
    for out in outs:
        simulate(out, *options, "--simulator", out.name)
    views = [re.findall(r"^[-+[].*", (out / "waves.gtkw").read_text(), re.M) for out in outs]
    verilator, icarus = ([line for line in view if "timestart" not in line] for view in views)
    assert verilator == icarus
    assert any(line.startswith("-Context") for line in icarus)


def test_gtkwave_finds_every_signal_name_and_marker(window, tmp_path):
    out, report, _ = window
    alus = [*(f"sma{n}" for n in range(6)), "amam0", "amam1"]
    signals = changes(out / "waves.fst", "top.fabric.dna.commit.verdict__commit")
    committing = next(time for time, commit in signals if commit)
    script = tmp_path / "look.tcl"
    script.write_text(f"""
        gtkwave::setMarker {committing}
        for {{set i 0}} {{$i < [gtkwave::getTotalNumTraces]}} {{incr i}} {{
            set name [gtkwave::getTraceNameFromIndex $i]
            puts "trace $name=[gtkwave::getTraceValueAtMarkerFromIndex $i]"
        }}
        puts "marker [gtkwave::getNamedMarker A]"
        gtkwave::/File/Quit
    """)
    command = ["xvfb-run", "-a", "gtkwave", "-S", script, out / "waves.fst", out / "waves.gtkw"]
    printed = subprocess.run(command, capture_output=True, text=True, timeout=300).stdout
    shown = dict(re.findall(r"^trace (.*)=(.*)$", printed, re.MULTILINE))
    saved = (out / "waves.gtkw").read_text()
    assert set(re.findall(r"^\+\{(.*)\} ", saved, re.MULTILINE)) <= set(shown)
    assert shown["state"] == "RUN"
    assert int(shown["pc"], 16) in {region["head"] for region in report["regions"]}
    assert "ADD" in {shown[f"{name} op"] for name in alus}
    assert any(re.match(r"[0-9a-f]+ add ", shown[f"{name} instruction"]) for name in alus)
    assert (shown["clock spent on"], shown["leaves by"]) == ("running", "-")
    assert re.search(r"^marker [1-9]", printed, re.MULTILINE)
    assert re.search(r"markername\] Apatch 0x", saved)
    assert re.search(r"markername\] .exit \d+, from 0x", saved)


@pytest.mark.parametrize("geometry", ["small", "fpga"])
def test_the_view_names_recorded_signals_and_a_store_lane_shows_its_data(geometry, tmp_path):
    simulate(tmp_path, "--geometry", geometry, "--waves-region", "fill")
    waves = tmp_path / "waves.fst"
    widths = {name: width for name, (width, _) in declared(as_vcd(waves)[0]).items()}
    traces = re.findall(
        r"^\+.* (\S+?)(?:\[(\d+):0\])?$", (tmp_path / "waves.gtkw").read_text(), re.MULTILINE
    )
    assert {name: widths.get(name) for name, _ in traces} == {
        name: int(top or 0) + 1 for name, top in traces
    }
    stores = changes(waves, "top.fabric.dna.st0.address", "top.fabric.dna.st0.stored")
    # In one call of `fill`, a word's value rises with its index.
    seeds = Counter((value ^ 0x3F000000) - address // 4 for _, address, value in stores if address)
    assert max(seeds.values()) > 500


def test_a_mismatch_is_located_and_its_command_replays_it(unrecorded, tmp_path):
    # Each Python that starts with this on its path corrupts the contexts that it stores.
    (tmp_path / "sitecustomize.py").write_text(
        f"import sys; sys.path.append({str(ROOT)!r})\n"
        "from tests.runtime.corruption import corrupting_the_key\n"
        "corrupting_the_key().start()"
    )
    faulty = {"PYTHONPATH": os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])}
    result, report = simulate(tmp_path / "an out", **faulty)
    bad = report["first_bad_run"]
    assert (result.returncode, report["verified"], bad["function"]) == (1, False, "fill")
    assert re.match(r"r\d+: |memory at", bad["difference"])
    assert bad["difference"] in result.stdout

    (line,) = (line for line in result.stdout.splitlines() if line.startswith("  systemorph sim"))
    assert systemorph(*shlex.split(line)[1:], **faulty).returncode == 1
    replay = tmp_path / "an out/replay"
    assert json.loads((replay / "report.json").read_text())["first_bad_run"] == bad
    signals = changes(replay / "waves.fst", "top.fabric.busy", "top.guest_pc")
    assert {pc for _, busy, pc in signals if busy} == {bad["head"]}


@pytest.mark.parametrize(
    "options",
    [
        *(("--waves-cycles", cycles) for cycles in ("12", "9:3")),
        *(("--waves-region", region) for region in ("0xnot", "Sum", "", "0x1ffffffff")),
    ],
)
def test_a_bad_window_is_refused(options, tmp_path):
    result = systemorph("sim", build_c(PROGRAM), *options, "--out", tmp_path)
    assert (result.returncode, len(result.stderr.splitlines())) == (2, 1)
