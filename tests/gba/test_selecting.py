"""`select` for a cartridge, checked in an mGBA that has none of our hooks."""

import io
import subprocess
from pathlib import Path

import pytest

from systemorph.cli.run import run_program
from systemorph.cli.select import select
from systemorph.cli.select.gba_runner import GbaRunner
from systemorph.sim.dap.target import load_target
from systemorph.sim.gba.play import Play
from systemorph.sw.selector.measuring.measurement import Invocation, StopPoint
from systemorph.sw.selector.measuring.reference import Reference
from systemorph.sw.toolchain.elf import read_elf
from tests.gba.games import cartridge, copy_of_the_game, image_of

HOSTED = """
#include <stdio.h>
#include <stdlib.h>
volatile unsigned char digits[4];
int main(int count, char **words)
{
    for (int i = 0; i < 4; i++)
        digits[i] = '1' + i;
    *(volatile short *)0x04000000 = 0;
    *(volatile short *)0x05000000 = digits[0] + 1 == digits[1] && malloc(9) ? 0x7FFF : 0;
    FILE *file = count > 1 ? fopen(words[1], "w+") : NULL;
    if (file) {
        fputs("abcdef", file);
        fseek(file, -2, SEEK_END);
        putchar(fgetc(file));
        fclose(file);
        remove("main.c");
    }
    puts(fopen("missing", "r") ? "found" : "lost");
    return getchar() == 'y' ? 7 : count;
}
"""


@pytest.fixture(scope="module")
def plain_frames(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mgba")
    source = Path(__file__).with_name("plain_mgba.c")
    subprocess.run(["gcc", "-O1", source, "-lmgba", "-o", folder / "mgba"], check=True)

    def frames(elf, count):
        command = [folder / "mgba", image_of(elf, folder / "a.gba"), str(count)]
        result = subprocess.run(command, capture_output=True, check=True)
        assert result.stderr == b""
        return [int(line) for line in result.stdout.split()]

    return frames


def test_the_games_hot_function_moves_to_iwram_and_it_draws_the_same(
    plain_frames, tmp_path, monkeypatch
):
    monkeypatch.chdir(copy_of_the_game(tmp_path))
    subprocess.run(["make", "-s", "pond.elf"], check=True)
    before = plain_frames("pond.elf", 31)
    build = {"build": "make CC={cc} pond.elf", "elf": Path("pond.elf"), "out": Path("out")}
    result = select(target="gba", budget="iwram=1k", until="frame:30", **build)
    selection = result.selection
    assert read_elf(result.elf).symbol("ripple") >> 24 == 3
    assert selection.selected.cycles < selection.as_given.cycles * 2 / 3
    assert (selection.warnings, selection.runs_end_at[0][:9]) == ((), "frame 30,")
    assert plain_frames(result.elf, 31) == before and len(set(before)) > 25
    run = run_program(result.elf, target="gba", until="frame:30")
    assert (run.busy_cycles, run.frames) == (selection.selected.cycles, before[1:])


def test_a_c_program_runs_on_a_console_and_here_still_has_its_host(
    plain_frames, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    Path("main.c").write_text(HOSTED)
    options = {"target": "gba", "library": "thumb", "out": Path("out")}
    elf = select([Path("main.c")], budget="vram=1k", **options).elf
    assert read_elf(elf).symbol("digits") >> 24 == 2
    assert plain_frames(elf, 3)[-1] == plain_frames(cartridge("BACKDROP = 0x7FFF"), 3)[-1]
    host = {"arguments": ["a file"], "stdin": io.BytesIO(b"y"), "host_folder": tmp_path}
    run = run_program(elf, target="gba", **host)
    assert (run.exit_code, run.stdout, run.warnings) == (7, "elost\n", [])
    assert (Path("a file").read_text(), Path("main.c").exists()) == ("abcdef", False)


def measure(body, frames=4):
    target = load_target("gba")
    runner = GbaRunner(target, None, (StopPoint("frame", frames),), play=Play(frames=frames))
    return runner.measure(cartridge(body), target.board, None, Invocation())


def test_builds_are_compared_by_their_frames_whatever_their_speed():
    """The colour changes while the screen is being drawn, so the builds tear differently."""
    game = "enable_interrupts(1); for (int n = 1;; n++) {{ BIOS(5); work({}); BACKDROP = {}; }}"
    reference = Reference(profiles={}, expected=measure(game.format(4000, "n")))
    assert reference.misbehaviour(measure(game.format(17_000, "n"))) is None
    wrong = measure(game.format(4000, "n + (n == 2)"))
    assert reference.misbehaviour(wrong) == "draws something else in frame 3"


@pytest.mark.long
def test_a_program_that_never_waits_cannot_be_measured_by_frames():
    assert "has not waited for a frame" in measure("for (;;) flag++").fault.description
