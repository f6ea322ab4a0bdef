"""Work in a forked process: its results, its errors, and that nothing of it is left."""

import os
import subprocess
import sys
import time

import pytest

from systemorph.sw.errors import InputError
from systemorph.sw.processes.child import run_captured
from systemorph.sw.processes.fork import in_background, map_in_pairs


def test_results_keep_their_order_and_half_come_from_elsewhere():
    results = map_in_pairs(lambda item: (item * 200_000, os.getpid()), list("abcde"))
    assert [text for text, _ in results] == [letter * 200_000 for letter in "abcde"]
    assert [pid == os.getpid() for _, pid in results] == [True, False, True, False, True]


def test_an_error_is_raised_as_it_is():
    def refuse(item):
        if item:
            raise InputError(f"not {item}")

    with pytest.raises(InputError, match="not 1"):
        map_in_pairs(refuse, [0, 1])


def test_work_that_is_not_waited_for_is_stopped_with_its_tools(tmp_path):
    script = "echo $$ $PPID > new; mv new pids; exec sleep 600"
    with in_background(lambda: run_captured(["sh", "-c", script], folder=tmp_path)):
        while not (tmp_path / "pids").exists():
            time.sleep(0.01)
    for pid in (tmp_path / "pids").read_text().split():
        with pytest.raises(ProcessLookupError):
            os.kill(int(pid), 0)


def test_work_ends_when_its_parent_is_killed():
    script = """
import os, time
from systemorph.sw.processes.fork import in_background
with in_background(lambda: (time.sleep(60), print("survived", flush=True))):
    os.kill(os.getpid(), 9)
"""
    # The pipe stays open for as long as the child lives.
    result = subprocess.run([sys.executable, "-c", script], capture_output=True)
    assert (result.returncode, result.stdout, result.stderr) == (-9, b"", b"")
