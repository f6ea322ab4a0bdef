"""`systemorph sweep`, on this machine and on a Dask cluster that the tests start."""

import csv
import json
import os
import shutil
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from xml.etree import ElementTree

import psutil
import pytest
from distributed import LocalCluster

from systemorph.cli.simulate import simulate
from systemorph.cli.sweep import sweep
from systemorph.cli.sweep.axes import SweepPoint
from systemorph.cli.sweep.plot import write_plot
from systemorph.cli.sweep.point import PointResult, PointStatus, source_digest
from systemorph.cli.sweep.results import ResultStore, SweepRow, write_csv
from systemorph.sw.errors import InputError
from tests.cli.commands import SYSTEMORPH, systemorph
from tests.guests import build_assembly

OPTIONS = ("--geometry", "small", "--synthesis-latency", "0")
SOURCE = """
    unsigned data[600];
    int main(void) {
        for (volatile int round = 0; round < 20; round++)
            for (int i = 0; i < 600; i++) data[i] += data[i] >> 3 ^ i;
        return 0;
    }
"""


def counter(count, ending="exit"):
    return build_assembly(f"""
            ldr r2, ={count}
        1:  add r3, r3, r2
            eor r4, r4, r3
            subs r2, r2, #1
            bne 1b
            {ending}
    """)


@pytest.fixture
def endless(tmp_path):
    """Options for a guest that keeps its simulator busy until it is stopped."""
    elf = shutil.copy(counter(0, "b 1b"), tmp_path / "endless.elf")
    return elf, "--max-cycles", 10**12


def read_rows(out):
    with (out / "sweep.csv").open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def read_report(out):
    return json.loads((out / "report.json").read_text())


def drawn(path, kind):
    return ElementTree.parse(path).findall(f"{{*}}{kind}")


@contextmanager
def started(tmp_path, *arguments):
    """A sweep in a process group of its own, as a shell starts it."""
    (tmp_path / "tmp").mkdir()
    with subprocess.Popen(
        [SYSTEMORPH, "sweep", *map(str, arguments), *OPTIONS, "--out", tmp_path / "out"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {"TMPDIR": str(tmp_path / "tmp")},
        process_group=0,
        # A test run in the background would pass on that SIGINT is ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def await_simulator(process, under=None):
    """The simulator below a process, and the point's process that started it."""
    while process.poll() is None:
        for child in psutil.Process(under or process.pid).children(recursive=True):
            with suppress(psutil.Error):
                if any(word.startswith("+shells=") for word in child.cmdline()):
                    return [child, child.parent()]
        time.sleep(0.1)
    pytest.fail(process.stderr.read())


def survivors(processes):
    """An orphan may stay a zombie, in a container whose first process reaps none."""
    for _ in range(600):
        alive = []
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                alive += [process] * (process.status() != psutil.STATUS_ZOMBIE)
        if not alive:
            break
        time.sleep(0.1)
    return alive


def test_ctrl_c_leaves_nothing_behind_and_the_sweep_resumes(tmp_path, endless):
    out, arguments = tmp_path / "out", [counter(9000), *endless, "--jobs", 1]
    with started(tmp_path, *arguments) as process:
        assert any(line.startswith("[1/2]") for line in process.stderr)
        children = await_simulator(process)
        os.killpg(process.pid, signal.SIGINT)
        assert (process.communicate(), process.returncode) == (("", ""), 130)
    assert not any(child.is_running() for child in children)
    assert not [*(tmp_path / "tmp").iterdir(), *out.rglob("*.partial")]
    (finished,) = read_rows(out)
    assert (finished["status"], read_report(out)["complete"]) == ("verified", False)

    shutil.copy(counter(9000, ".word 0xe7f123f4"), endless[0])
    result = systemorph("sweep", *arguments, *OPTIONS, "--out", out)
    assert "reused: 1\nSimulations to run: 1." in result.stderr
    first, second = read_rows(out)
    assert (first, read_report(out)["complete"]) == (finished, True)
    assert (result.returncode, second["status"], second["exit_code"]) == (1, "unfinished", "")
    assert "undefined instruction" in second["message"]


@pytest.mark.long
def test_a_killed_sweep_takes_its_simulators_with_it(tmp_path, endless):
    with started(tmp_path, *endless) as process:
        children = await_simulator(process)
        process.kill()
    assert not survivors(children)


def test_a_point_that_crashes_or_does_not_build_costs_only_itself(tmp_path, endless):
    (tmp_path / "wrong.c").write_text("int main(void) { return missing; }")
    (tmp_path / "short.elf").write_bytes(counter(9000).read_bytes()[:40])
    out = tmp_path / "out"
    out.mkdir()
    (out / "notes.txt").write_text("mine")
    programs = [tmp_path / "wrong.c", tmp_path / "short.elf", counter(9000)]
    with started(tmp_path, *endless, *programs, "--jobs", 1) as process:
        simulator, point = await_simulator(process)
        point.kill()
        printed, errors = process.communicate()
    assert not survivors([simulator])
    assert (process.returncode, printed.splitlines()[0]) == (1, "3 failed, 1 verified")
    *failed, good = read_rows(out)
    for row, cause in zip(failed, ["Killed", "undeclared", "short.elf"], strict=True):
        assert (row["status"], row["speedup"]) == ("failed", "")
        assert cause in row["message"] and row["message"] in errors
    assert float(good["speedup"]) > 1
    texts = [text.text for text in drawn(out / "sweep.svg", "text")]
    assert texts.count("failed") == 3 and f"{float(good['speedup']):.2f}×" in texts
    assert (out / "notes.txt").read_text() == "mine"
    assert not [*(tmp_path / "tmp").iterdir()]


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=1, threads_per_worker=1, **options) as cluster:
        yield cluster


@pytest.mark.long
def test_ctrl_c_stops_the_simulators_of_a_cluster(cluster, tmp_path, endless):
    with started(tmp_path, *endless, "--scheduler", cluster.scheduler_address) as process:
        children = await_simulator(process, under=cluster.workers[0].pid)
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait() == 130
        assert "Traceback" not in process.stderr.read()
    assert not survivors(children)


def test_a_cluster_gives_the_figures_of_sim(cluster, tmp_path):
    elf, address = counter(9000), cluster.scheduler_address
    (row,) = sweep(
        [elf], out=tmp_path, geometries=["small"], synthesis_latency=0, scheduler=address
    )
    assert cluster.scheduler.n_tasks == 1
    report = simulate([elf], out=tmp_path / "sim", geometry="small", synthesis_latency=0).report
    for key in ("cycles", "dap_cycles", "dna_cycles", "overhead_cycles"):
        assert getattr(row.outcome, key) == report["accelerated"][key] > 0
    assert row.outcome.speedup == pytest.approx(report["speedup"], abs=1e-4)


@pytest.mark.long
def test_a_scheduler_that_does_not_answer_is_named(tmp_path):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        result = systemorph("sweep", counter(9), "--scheduler", address, "--out", tmp_path / "out")
    (line,) = result.stderr.splitlines()
    assert result.returncode == 2 and f"cannot reach a Dask scheduler at {address}" in line
    assert not (tmp_path / "out").exists()


@pytest.mark.long
def test_budgets_change_a_c_program_and_equal_points_run_once(tmp_path, capsys):
    (tmp_path / "my program.c").write_text(SOURCE)
    (tmp_path / "same.toml").write_text('version = 1\nbase = "small"')
    options = {"geometries": ["small", tmp_path / "same.toml"], "budgets": ["0%", "100%"]}
    rows = sweep([tmp_path / "my program.c"], out=tmp_path, **options)
    assert "Simulations to run: 2." in capsys.readouterr().err
    least, most, *again = (row.outcome for row in rows)
    assert again == [least, most]
    assert least.status == most.status == "verified"
    assert least.code_bytes < most.code_bytes and least.baseline_cycles > most.baseline_cycles
    assert sweep([tmp_path / "my program.c"], out=tmp_path, **options) == rows
    assert capsys.readouterr().err == "Points: 4, of which reused: 4\n"


def test_a_changed_header_or_flag_makes_a_new_build(tmp_path):
    source = tmp_path / "main.c"
    source.write_text('#include "answer.h"\nint main(void) { return ANSWER; }')
    digests = []
    for answer, flags in ((1, []), (1, []), (2, []), (2, ["-O0"])):
        (tmp_path / "answer.h").write_text(f"#define ANSWER {answer}")
        digests.append(source_digest(source, flags))
    assert digests[0] == digests[1] and len(set(digests)) == 3


@pytest.mark.parametrize("damage", [b"", b"[]", b'{"version": 2, "outcome": {"status": "failed"}}'])
def test_a_stored_point_that_cannot_be_read_is_run_again(tmp_path, damage):
    store, outcome = ResultStore(tmp_path), PointResult(status=PointStatus.VERIFIED, speedup=2.5)
    store.save("key", outcome)
    assert store.load("key") == outcome
    (tmp_path / "sweep-points/key.json").write_bytes(damage)
    assert store.load("key") is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"programs": ["absent.c"]}, "absent.c"),
        ({"budgets": ["half"]}, "half"),
        ({"profilers": ["huge"]}, "unknown profiler 'huge'"),
        ({"profilers": ["edge_sets=24"]}, "edge_sets must be a power of two"),
        ({"profilers": ["small,count_bits=12"]}, "count_bits of 15 or more"),
        ({"geometries": []}, "at least one"),
        ({"vary": {"alus": [4]}}, "cannot vary 'alus'; give caches, regions, image, segments"),
        ({"vary": {"smas": "12"}}, "smas is varied over a list of values, not '12'"),
        ({"vary": {"smas": [-1]}}, "smas must be from"),
        ({"vary": {"smas": []}}, "smas is varied over no values"),
        ({"vary": {"smas": [4, "many"]}}, "paper,smas=many: smas must be a whole number"),
        ({"vary": {"port_bits": [32, 48]}}, "port_bits must be a power of two, not 48"),
        ({"vary": {"caches": ["maybe"]}}, "caches is no or yes, not 'maybe'"),
        ({"vary": dict.fromkeys(["smas", "delays", "banks"], range(999))}, "the limit is 10,000"),
        ({"fpga": "power"}, "area or clock, not 'power'"),
        ({"budgets": [str(size) for size in range(1, 10_002)]}, "the limit is 10,000"),
    ],
)
def test_a_bad_option_is_refused_before_anything_is_written(tmp_path, options, message):
    (tmp_path / "main.c").write_text(SOURCE)
    with pytest.raises(InputError, match=message):
        sweep(**{"programs": [tmp_path / "main.c"], "out": tmp_path / "out"} | options)
    assert not (tmp_path / "out").exists()


def test_the_plot_is_to_scale_and_names_stay_text(tmp_path):
    speedups = {("=1+1,<b>&", "small"): 2, ("=1+1,<b>&", "paper"): 3, ("b.c", "small"): 8}
    rows = [
        SweepRow(
            SweepPoint(*axes, "default", "50%"),
            PointResult(status=PointStatus.VERIFIED, speedup=speedup),
        )
        for axes, speedup in speedups.items()
    ]
    rows.append(
        SweepRow(
            SweepPoint("b.c", "paper", "default", "50%"),
            PointResult(status=PointStatus.MISMATCH, speedup=9),
        )
    )
    write_plot(tmp_path / "sweep.svg", rows, 0)
    _, *bars = (float(bar.get("width")) for bar in drawn(tmp_path / "sweep.svg", "rect"))
    # The last is the geometric mean, which only `small` has.
    assert [2 * bar / bars[0] for bar in bars] == pytest.approx([2, 3, 8, 4], rel=0.01)
    assert {"=1+1,<b>&", "mismatch"} < {text.text for text in drawn(tmp_path / "sweep.svg", "text")}
    write_csv(tmp_path / "sweep.csv", rows)
    assert [row["program"] for row in read_rows(tmp_path)[1:3]] == ["'=1+1,<b>&", "b.c"]
