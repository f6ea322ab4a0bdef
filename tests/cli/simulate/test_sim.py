"""`systemorph sim` as a stranger meets it."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from systemorph.cli.simulate import simulate
from tests.cli.commands import SYSTEMORPH, systemorph
from tests.guests import build_c

SOURCE = """
    #include <stdio.h>
    unsigned data[500];
    int main(void) {
        for (unsigned round = 0; round < ROUNDS; round++)
            for (int i = 0; i < 500; i++) data[i] = (data[i] >> 1) + round + i;
        printf("%u\\n", data[77]);
        return 3;
    }
"""
ENDLESS = "volatile int x; int main(void) { for (;;) x++; }"
SMALL = ("--geometry", "small")


def processes_in_session(leader):
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            state, _, _, session = stat.read_text().rpartition(")")[2].split()[:4]
        except OSError:
            continue
        if int(session) == leader and state != "Z":
            found.append(stat.parent)
    return found


def test_a_source_in_a_path_with_spaces_is_verified_and_other_files_are_kept(tmp_path):
    folder = tmp_path / "my project"
    folder.mkdir()
    source = folder / "my file.c"
    source.write_text(SOURCE)
    (folder / "notes.txt").write_text("mine")
    result = systemorph("sim", source, *SMALL, "--out", folder, "--", "-DROUNDS=150")
    assert result.returncode == 0
    for start in ("Modes:", "Hot paths:", "Cycles:", "Speed-up:", "verified:"):
        assert f"\n{start}" in f"\n{result.stdout}"
    report = json.loads((folder / "report.json").read_text())
    parts = report["accelerated"]
    assert (report["verified"], report["exit_code"]) == (True, 3)
    assert parts["dap_cycles"] + parts["dna_cycles"] + parts["overhead_cycles"] == parts["cycles"]
    assert report["speedup"] == report["baseline"]["cycles"] / parts["cycles"] > 1.5
    assert {"dap", "array", "synthesis", "verification"} <= set(report["host_seconds"])
    assert (source.read_text(), (folder / "notes.txt").read_text()) == (SOURCE, "mine")
    written = {"program.elf", "plan.json", "report.json", "report.html"}
    assert {path.name for path in folder.iterdir()} == {source.name, "notes.txt", *written}


def test_an_endless_loop_is_compared_as_far_as_it_got(tmp_path):
    result = systemorph("sim", build_c(ENDLESS), *SMALL, "--max-cycles", 150_000, "--out", tmp_path)
    report = json.loads((tmp_path / "report.json").read_text())
    assert (result.returncode, report["verified"], report["exit_code"]) == (1, True, None)
    assert "main" in result.stderr.splitlines()[-1]


def test_a_source_that_is_plainly_stuck_is_refused_long_before_the_limit(tmp_path):
    source = tmp_path / "stuck.c"
    source.write_text("int main(void) { for (;;); }")
    result = systemorph("sim", source, *SMALL, "--out", tmp_path)
    assert result.returncode == 1
    assert re.search(r"after \d{1,2},\d+,\d+ cycles.*main.*it is in an endless", result.stderr)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("missing.c",), "missing.c"),
        (("bad.c",), "undeclared"),
        (("bad.c", "--regions", "some"), "single-path"),
        (("bad.c", "--geometry", "huge"), "huge"),
        (("empty.elf",), "empty"),
        (("empty.elf", "--budget", "9k"), "sources"),
        (("bad.c", "--out", "bad.c"), "output folder"),
    ],
)
def test_bad_input_is_refused_with_its_cause(arguments, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("bad.c").write_text("int main(void) { return nothing; }")
    Path("empty.elf").touch()
    result = systemorph("sim", *arguments)
    assert result.returncode == 2
    assert cause in result.stderr


@pytest.mark.parametrize("cold", [False, True], ids=["while simulating", "while building"])
def test_an_interrupt_leaves_no_process_and_no_partial_file(cold, tmp_path):
    cache, out = tmp_path / "cache", tmp_path / "out"
    options = ("--simulator", "icarus") if cold else ()  # which needs nothing fetched
    process = subprocess.Popen(
        [SYSTEMORPH, "sim", build_c(ENDLESS), *SMALL, *options, "--out", out],
        env=os.environ | ({"SYSTEMORPH_CACHE": str(cache)} if cold else {}),
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    awaited = "Generating Verilog" if cold else "Running"
    assert any(line.startswith(awaited) for line in process.stderr)
    while not cold and len(processes_in_session(process.pid)) < 2:
        time.sleep(0.05)
    process.send_signal(signal.SIGINT)
    assert "Traceback" not in process.stderr.read()
    assert process.wait() == 130
    assert processes_in_session(process.pid) == []
    assert list(out.iterdir()) == []
    assert [path for path in cache.glob("*/*") if path.suffix != ".lock"] == []


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "systemorph.cli", "sim", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"amaranth", "cocotb", "numpy", "networkx", "highspy", "elftools"}


def test_the_host_folder_is_changed_once_and_output_past_the_limit_is_owned_up_to(tmp_path):
    source = """
        #include <stdio.h>
        #include <unistd.h>
        static char block[1 << 20];
        int main(int count, char **words) {
            FILE *log = fopen(words[1], "a");
            fprintf(log, "%ld %c\\n", ftell(log), getchar());
            for (int n = 0; n < 17; n++) write(2, block, sizeof block);
            return fclose(log);
        }
    """
    (log := tmp_path / "my log").write_text("old\n")
    surroundings = {"host_folder": tmp_path, "arguments": ["my log"], "stdin": log}
    result = simulate([build_c(source)], geometry="small", out=tmp_path / "out", **surroundings)
    assert (result.verified, log.read_text()) == (True, "old\n4 o\n")
    (warning,) = result.report["warnings"]
    assert "1,048,576 more bytes are left out" in warning
    assert result.summary.endswith(f"WARNING: {warning}")
    assert "1,048,576 more bytes" in (tmp_path / "out/report.html").read_text()
