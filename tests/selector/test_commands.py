"""`select` and `cc` as processes: messages, exit status, interrupts, and the user's own files."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from systemorph.cli.select.api import compile_selected
from systemorph.cli.select.summary import describe_modes
from systemorph.sw.errors import InputError
from tests.selector.firmware import write_files

SYSTEMORPH = str(Path(sys.executable).with_name("systemorph"))
SELECT = ["select", "--budget", "50%", "--out", "out put"]
SOURCE = """
volatile int x = 3;
int twice(int y) { return 2 * y; }
__attribute__((interrupt("IRQ"))) void handler(void) { x++; }
int main(void) { for (int i = 0; i < 99; i++) x += twice(x) ^ x >> 3; return 0; }
"""


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([*SELECT, "bad one.c"], "bad one.c:1:25: error: 'y' undeclared"),
        ([*SELECT, "main.c", "--target", "my board.toml"], "my board.toml is not valid"),
        ([*SELECT, "main.c", "--target", "gba"], "out put/link.ld is yours"),
        (
            ["cc", "--plan", "my plan.json", "--", "gcc", "-c", "main.c"],
            "my plan.json is not valid",
        ),
    ],
)
def test_bad_input_gets_one_message_and_spoils_nothing(project, words, message):
    files = {"main.c": SOURCE, "bad one.c": "int main(void) { return y; }"}
    files |= {"my board.toml": "version = 1\n[regions", "my plan.json": '{"plan_version": 1'}
    write_files(files | {"out put/link.ld": "/* mine */"})
    result = subprocess.run([SYSTEMORPH, *words], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.startswith("systemorph: ")
    assert result.stderr.count(message) == 1
    assert {path.name: path.read_text() for path in Path("out put").iterdir()} == {
        "link.ld": "/* mine */"
    }


def test_only_a_plan_of_ours_is_replaced(project):
    write_files({"main.c": SOURCE, "out/plan.json": '{"week 1": "sound"}', "out/notes": "mine"})
    with pytest.raises(InputError, match=r"plan\.json is yours"):
        compile_selected([Path("main.c")], out=Path("out"))
    write_files({"out/plan.json": '{"plan_version": 1, "files": {}}'})
    compile_selected([Path("main.c")], out=Path("out"))
    assert "main.c" in Path("out/plan.json").read_text()
    assert Path("out/notes").read_text() == "mine"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_stops_the_whole_build(project, tmp_path, number):
    write_files({"Makefile": "all:\n\techo $$$$ > new.pid; mv new.pid tool.pid; exec sleep 600\n"})
    (scratch := tmp_path / "scratch").mkdir()
    with subprocess.Popen(
        [SYSTEMORPH, *SELECT, "--build", "make CC={cc}; true", "--elf", "game.elf"],
        env={**os.environ, "TMPDIR": str(scratch)},
        stderr=subprocess.PIPE,
        text=True,
        # A test run in the background would pass on that SIGINT is ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while not Path("tool.pid").exists():
            assert process.poll() is None
            time.sleep(0.02)
        process.send_signal(number)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode in (130, 143)
    with pytest.raises(ProcessLookupError):
        os.kill(int(Path("tool.pid").read_text()), 0)
    assert [*scratch.iterdir(), *Path("out put").iterdir()] == []


def test_the_summary_gives_cycles_only_for_functions_that_ran(project):
    write_files({"main.c": SOURCE})
    selection = compile_selected([Path("main.c")], out=Path("out")).selection
    _, main, idle, pinned = describe_modes(selection)
    assert main.split()[:2] == ["ARM", "main"]
    assert idle == "  inlined or never called: handler, twice"
    assert pinned == "  pinned to ARM (has the interrupt attribute): handler"


def test_sources_are_selected_without_the_slow_imports():
    script = (
        "import sys, systemorph.cli.select.api; print({'pydantic', 'highspy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script]) == b"set()\n"
