"""How a child is stopped, and that nothing that it started is left."""

import ast
import os
import signal
import subprocess
import sys

import pytest

from systemorph.sw.errors import ToolError
from systemorph.sw.processes.batch import run_tools
from systemorph.sw.processes.child import Child, Group
from tests.guests import ROOT

# Each prints a line once it is ready, and holds its output open for as long as it lives.
TIDY = """
import signal, time
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    print(flush=True)
    time.sleep(600)
finally:
    print("tidied")
"""
DEAF = "trap '' INT; sleep 600 & echo; wait"
TETHERED = """
import os, time
from systemorph.sw.processes.child import when_released
when_released(lambda: (print("released", flush=True), os._exit(0)))
print(flush=True)
time.sleep(600)
"""


def printed_after_stopping(command, group, **options):
    """Reading ends only when the child and all that it started have."""
    reader, writer = os.pipe()
    with os.fdopen(reader) as output:
        with Child(command, group, stdout=writer, **options):
            os.close(writer)
            assert output.readline() == "\n"
        return output.read()


@pytest.mark.parametrize("group", [Group.OWN, Group.SESSION])
def test_a_childs_child_may_clean_up(group):
    command = ["sh", "-c", '"$0" -c "$1"; :', sys.executable, TIDY]
    assert printed_after_stopping(command, group, grace_seconds=5) == "tidied\n"


def test_a_group_that_ignores_the_interrupt_is_killed():
    assert printed_after_stopping(["sh", "-c", DEAF], Group.OWN, grace_seconds=0.1) == ""


def test_a_child_in_our_own_group_is_killed_alone():
    assert printed_after_stopping([sys.executable, "-c", TIDY], Group.OURS) == ""


def test_a_lifeline_takes_the_place_of_the_interrupt():
    command = [sys.executable, "-c", TETHERED]
    options = {"lifeline": True, "grace_seconds": 60}
    assert printed_after_stopping(command, Group.OWN, **options) == "released\n"


def test_a_lifeline_ends_a_child_whose_parent_is_killed():
    script = f"""
import os, sys
from systemorph.sw.processes.child import Child, Group
with Child([sys.executable, "-c", {TETHERED!r}], Group.SESSION, lifeline=True):
    os.kill(os.getpid(), 9)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (result.returncode, result.stdout.strip()) == (-9, "released")


@pytest.mark.parametrize("group", Group)
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1])
def test_a_signal_that_comes_while_a_child_starts_stops_it_too(group, number, monkeypatch):
    started = []

    class Interrupted(subprocess.Popen):
        def __init__(self, *arguments, **options):
            super().__init__(*arguments, **options)
            started.append(self)
            signal.raise_signal(number)

    monkeypatch.setattr(subprocess, "Popen", Interrupted)
    before = signal.signal(number, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt), Child(["sleep", "60"], group, grace_seconds=0):
            pytest.fail("the signal was lost")
        assert signal.getsignal(number) is signal.default_int_handler
    finally:
        signal.signal(number, before)
    assert [process.returncode is None for process in started] == [False]


def test_the_first_tool_to_fail_stops_the_others(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1})
    slow = ["sh", "-c", "echo $$ > new; mv new pid; exec sleep 600"]
    failing = ["sh", "-c", "until [ -f pid ]; do sleep 0.01; done; echo broken; exit 1"]
    with pytest.raises(ToolError, match="sh failed:\nbroken"):
        run_tools([slow, failing, ["touch", "third"]], tmp_path)
    with pytest.raises(ProcessLookupError):
        os.kill(int((tmp_path / "pid").read_text()), 0)
    assert not (tmp_path / "third").exists()


def test_no_other_code_starts_a_process():
    starters = {"subprocess.Popen", "subprocess.run", "subprocess.check_output", "os.fork"}
    found = set()
    for path in (path for part in ("cli", "sim", "sw") for path in (ROOT / part).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom):
                names = {f"{node.module}.{each.name}" for each in node.names}
            else:
                names = {ast.unparse(node)} if isinstance(node, ast.Attribute) else set()
            found |= {str(path.relative_to(ROOT))} if names & starters else set()
    assert found == {"sw/processes/child.py", "sw/processes/fork.py"}
