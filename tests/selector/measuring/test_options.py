"""Pins, workloads, and firmware that never exits."""

import re
from pathlib import Path

import pytest

from systemorph.cli.select import select
from systemorph.sw.errors import InputError
from tests.selector.firmware import places, write_files

SOURCE = """
#define APART __attribute__((noipa))
#define STIR for (int i = 0; i < 300; i++) x += (x << 3) ^ (x >> 5); return x;
volatile int scene = 1, cleared;
volatile char level[4] = {1};
APART unsigned menu(unsigned x) { STIR }
APART unsigned game(unsigned x) { STIR }
APART void idle(void) { for (;;); }
__attribute__((interrupt("IRQ"))) void handler(void) { cleared++; }
void _start(void) {
    for (int i = 0; i < level[0]; i++) cleared = scene == 1 ? menu(i) : game(i);
    idle();
}
"""


@pytest.fixture(autouse=True)
def files(project):
    write_files({"src/main.c": SOURCE, "five, please.bin": "\x05"})


def choose(budget="100%", until="idle", **options):
    sources, flags = [Path("src/main.c").absolute()], ["-nostdlib"]
    options |= {"budget": budget, "until": until, "target": "arm7tdmi", "library": "arm"}
    return select(sources, out=Path("out"), flags=flags, **options).selection


def arm_functions():
    return {name for name, mode, _ in places("out/program.elf") if mode == "arm"} - {"handler"}


def test_until_gives_measured_cycles_for_firmware_that_never_exits():
    chosen = choose()
    assert chosen.cycles_measured
    assert chosen.warnings == ()
    assert 300 * 6 < chosen.selected.cycles < chosen.all_thumb.cycles < 300 * 12
    assert list(chosen.plan.files) == ["src/main.c"]


def test_a_main_loop_is_measured_through_equal_frames_even_where_thumb_is_far_slower():
    text = """
    volatile int out, gain = 12345678;
    __attribute__((noipa)) void frame(void) {
        for (int i = 0; i < 50; i++) out = (long long)out * gain >> 16;
    }
    void _start(void) { for (;;) frame(); }
    """
    write_files({"loop.c": text})
    options = {"flags": ["-nostartfiles"], "max_cycles": 40_000, "out": Path("out")}
    chosen = select([Path("loop.c")], budget="100%", **options).selection
    assert chosen.cycles_measured
    assert re.fullmatch(r"call \d+ of frame", *chosen.runs_end_at)
    assert chosen.all_thumb.cycles > 4 * 40_000
    assert 39_000 < chosen.selected.cycles <= 40_000


def test_a_branch_to_itself_ends_the_run():
    chosen = choose(until=None)
    assert chosen.cycles_measured
    assert chosen.runs_end_at == ("the endless loop in idle",)


@pytest.mark.parametrize(
    ("workloads", "winner", "calls"),
    [(["3", "1:scene=2"], "menu", 4), (["3", "scene=0x2, level=@five, please.bin"], "game", 8)],
)
def test_the_heavier_workload_gets_the_bytes(workloads, winner, calls):
    chosen = choose("60%", workloads=workloads)
    assert arm_functions() & {"menu", "game"} == {winner}
    assert chosen.all_arm.cycles == pytest.approx(calls * 300 * 7, rel=0.05)


def test_pins_hold_and_are_in_the_plan():
    chosen = choose(pins=["main.c:menu=THUMB", "game=arm"])
    assert arm_functions() & {"menu", "game"} == {"game"}
    assert chosen.plan.files["src/main.c"].functions["menu"].pinned == "by --pin"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pins": ["menu"]}, "is not a pin"),
        ({"pins": ["menus=arm"]}, "did you mean menu"),
        ({"pins": ["other.c:menu=arm"]}, r"other\.c has none"),
        ({"pins": ["handler=thumb"]}, "cannot be Thumb: it has the interrupt attribute"),
        ({"workloads": ["0:scene=2"]}, "must be above 0"),
        ({"workloads": ["scene=two"]}, "is not a workload"),
        ({"workloads": ["stage=2"]}, "no variable of that name"),
        ({"workloads": ["cleared=2"]}, "start-up code clears"),
        ({"workloads": ["scene=0x100000000"]}, "has 4 bytes"),
        ({"workloads": ["level=@src/main.c"]}, "too few for a file"),
        ({"until": "nowhere"}, "no symbol 'nowhere'"),
        ({"build": "make CC={cc}"}, "both --build"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(InputError, match=message):
        choose(**options)
