import gzip
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from cocotb.clock import Clock
from cocotb.triggers import FallingEdge, RisingEdge, Timer

from systemorph.sim.harness.build import Simulator, build
from systemorph.sim.harness.job import JobError, run_job
from systemorph.sim.harness.shell_port import ShellPort
from systemorph.sw.errors import GuestError
from tests.harness.summer import BARE, PAIR


@pytest.fixture(scope="module", params=list(Simulator))
def pair(request):
    return build(PAIR, request.param, waves=True)


async def add_by_hand(dut, addends):
    print("chatter")
    dut.rst.value = 0
    dut.addend.value = 0
    Clock(dut.clk, 10, "ns").start(start_high=False)
    await Timer(1, "ns")
    totals = [int(dut.total.value)]
    for addend in addends:
        dut.addend.value = addend
        await RisingEdge(dut.clk)
        await FallingEdge(dut.clk)
        totals.append(int(dut.total.value))
    return totals


@pytest.mark.parametrize("simulator", Simulator)
def test_a_bare_block_is_driven_clock_by_clock_and_quietly(simulator, tmp_path, capfd):
    bare = build([BARE], simulator)
    capfd.readouterr()
    assert run_job(bare, add_by_hand, [5, 0, 7], log=tmp_path / "log") == [0, 5, 5, 12]
    assert capfd.readouterr() == ("", "")
    assert "chatter" in (tmp_path / "log").read_text()


async def add_in_shells(dut, requests):
    results = []
    for name, words in requests:
        port, result = ShellPort(dut, name), bytearray(b"\xff" * 8)
        port.share(0, np.array(words, np.uint32))
        port.share(1, result)
        await port.request()
        results.append((int.from_bytes(result[:4], "little"), result[4:].hex()))
    return results


def test_shells_side_by_side_keep_their_own_buffers_and_state(pair):
    requests = [("plain", [1, 2]), ("tripled", [10]), ("plain", []), ("plain", [2**31, 4])]
    totals = [3, 30, 3, 2**31 + 7]
    assert run_job(pair, add_in_shells, requests) == [(total, "11ff33ff") for total in totals]


def test_waves_name_internal_signals(pair, tmp_path):
    waves = tmp_path / "with space.fst"
    run_job(pair, add_in_shells, [("plain", [1, 2])], waves=waves)
    assert b"running_sum" in fst_hierarchy(waves.read_bytes())


def fst_hierarchy(content):
    """The block of an FST file that names the signals: gzip from Icarus, LZ4 from Verilator."""
    while content[0] not in (4, 6):
        content = content[1 + int.from_bytes(content[1:9]) :]
    block = content[17 : 1 + int.from_bytes(content[1:9])]
    return gzip.decompress(block) if content[0] == 4 else block  # LZ4 keeps a name's first use


async def overrun(dut, _):
    port = ShellPort(dut, "plain")
    port.share(1, bytearray(6))
    await port.request()


def test_a_shell_cannot_reach_outside_its_buffer(pair):
    with pytest.raises(JobError, match="outside a shared buffer"):
        run_job(pair, overrun, None)


async def throw(dut, error):
    raise error


async def crash(dut, _):
    print("last words", flush=True)
    os._exit(7)


def test_failures_come_out_of_the_simulator():
    bare = build([BARE])
    with pytest.raises(GuestError, match=r"^wild pointer$"):
        run_job(bare, throw, GuestError("wild pointer"))
    with pytest.raises(JobError, match=r"(?s)throw failed.*KeyError: 'lost'"):
        run_job(bare, throw, KeyError("lost"))
    with pytest.raises(JobError, match=r"(?s)exit status 7.*last words"):
        run_job(bare, crash, None)


async def spin(dut, pipe):
    with Path(pipe).open("w") as held:
        print("started", file=held, flush=True)
        while True:
            await Timer(1, "ns")


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_the_simulator_ends_with_its_parent(ending, tmp_path):
    build([BARE])
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    script = (
        "import signal, sys; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "from tests.harness.test_jobs import *; run_job(build([BARE]), spin, sys.argv[1])"
    )
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    command = [sys.executable, "-c", script, pipe]
    root = Path(__file__).parents[2]
    with subprocess.Popen(command, cwd=root, env=environment, stderr=subprocess.DEVNULL) as parent:
        with pipe.open() as held:
            assert held.readline() == "started\n"
            parent.send_signal(ending)
            assert held.read() == ""  # returns only once the simulator has gone


@pytest.mark.long
@pytest.mark.parametrize("simulator", Simulator)
def test_an_empty_cache_in_a_path_with_spaces(simulator, tmp_path, monkeypatch):
    monkeypatch.setenv("SYSTEMORPH_CACHE", str(tmp_path / "a cache"))
    built = build(PAIR, simulator, waves=True)
    waves = tmp_path / "waves.fst"
    assert run_job(built, add_in_shells, [("plain", [4])], waves=waves) == [(4, "11ff33ff")]
    shutil.rmtree(tmp_path / "a cache")
