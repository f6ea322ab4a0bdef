"""A Ctrl-C at the worst moments. Each test has a process of its own, which a fault may crash."""

import subprocess
import sys

import pytest

from tests.guests import build_c

COUNTING = "volatile int x; int main(void) { for (int i = 0; i < 3000000; i++) x++; return 0; }"
COMMAND = """
import signal, sys
from systemorph.cli.main import main
signal.signal(signal.SIGINT, signal.default_int_handler)
{ambush}
main()
"""
IN_A_CALLBACK = """
def interrupt(frame, event, _):
    if event == "call" and frame.f_code.co_name == {callback!r}:
        sys.setprofile(None)
        signal.raise_signal(signal.SIGINT)
sys.setprofile(interrupt)
"""
IN_A_FINALISER = """
import time
from systemorph.cli.run import api
class Doomed:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)
api.run_program = lambda *_, **__: (bool(Doomed()), time.sleep(60))
"""


@pytest.mark.parametrize(
    "ambush",
    [
        *(IN_A_CALLBACK.format(callback=each) for each in ("_new_memory", "_get_memory")),
        IN_A_FINALISER,
    ],
    ids=["making a memory", "finding a memory", "in a finaliser"],
)
def test_an_interrupt_ends_a_command_quietly(ambush):
    command = [sys.executable, "-c", COMMAND.format(ambush=ambush), "run", build_c(COUNTING)]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (130, "")
