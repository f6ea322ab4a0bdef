"""`run` on a whole Game Boy Advance."""

import io
import re
import zlib

import pytest

from systemorph.cli.run import run_program
from systemorph.sw.errors import InputError
from tests.gba.games import FRAME_CYCLES, cartridge, image_of
from tests.guests import build_c

POLL = "while (VCOUNT >= 160); while (VCOUNT < 160)"
WAITS = {
    "BIOS": "enable_interrupts(1); for (;;) { BIOS(5); %s; }",
    "polling": f"for (;;) {{ {POLL}; %s; }}",
    "flag": "enable_interrupts(1); for (;;) { flag = 0; while (!flag); %s; }",
}


def play(body, frames=None, **options):
    until = f"frame:{frames}" if frames else None
    return run_program(cartridge(body), target="gba", until=until, **options)


@pytest.mark.parametrize("wait", WAITS)
@pytest.mark.parametrize("lags", [0, 1])
def test_lag_frames_and_waiting_do_not_count(wait, lags, tmp_path):
    (keys := tmp_path / "keys.txt").write_text("2 a\n3-4 start down")
    rounds = 2000 + 11_000 * lags
    body = WAITS[wait] % f"say(KEYS); BACKDROP++; work({rounds})"
    result = play(body, 6, keys=keys, profile=True)
    assert (result.exit_code, result.warnings) == (0, [])
    assert result.stdout.split() == ["000", "001", "088", "088", "000"]
    assert (len(set(result.frames)), result.lag_frames) == (6, 5 * lags)
    assert result.cycles // FRAME_CYCLES == 5 + 5 * lags
    busiest = result.functions[0]
    assert (busiest.name, busiest.calls) == ("work", 5)
    assert busiest.cycles == pytest.approx(5 * 26 * rounds, abs=100)
    assert result.busy_cycles - busiest.cycles < 6 * 1200


def test_a_program_that_never_waits_ends_on_time_and_says_so():
    result = play("for (;;) flag++", 3)
    assert (result.exit_code, result.cycles // FRAME_CYCLES, result.frames) == (0, 2, [])
    assert "did not wait" in result.warnings[0]


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("register int a asm(\"r0\") = 1234, b asm(\"r1\") = 4;"
         "asm volatile(\"swi 0x60000\" : \"+r\"(a), \"+r\"(b) :: \"r3\"); say(a)", 1234 // 4),
        ("AT(int, 0x02040010) = 77; say(AT(int, 0x02000010))", 77),
        ("AT(char, 0x06000001) = 3; say(AT(short, 0x06000000))", 0x303),
        ("AT(char, 0x06014001) = 3; say(AT(short, 0x06014000))", 0),
        ("AT(char, 0x07000000) = 3; say(AT(short, 0x07000000))", 0),
        ("flag = 99; AT(int, 0x040000D4) = 0x03000000; AT(int, 0x040000D8) = 0x02000000;"
         "AT(int, 0x040000DC) = 0x84000001; work(1); say(AT(int, 0x02000000))", 99),
        ("AT(int, 0x04000100) = 0x830000; work(4000); say(REGISTER(0x100))", 4000 * 26 // 1024),
    ],
    ids=["BIOS", "mirror", "VRAM", "sprite VRAM", "OAM", "DMA", "timer"],
)  # fmt: skip
def test_the_hardware_does_as_gbatek_says(body, said):
    result = play(body)
    assert result.stdout == f"{said:03x}\n"
    assert len(result.warnings) == (said == 0)  # of the byte that was lost
    assert "it is in an endless loop" in result.problem


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("((void (*)(void))flag)()", "in _start: jump to 0x00000000.*null pointer"),
        ("((void (*)(void))0x09000000)()", "in _start: jump to 0x09000000.*wild pointer"),
        ("flag = (int)work + 1; ((void (*)(void))flag)()", "in work: ARM code entered in Thumb"),
        ("__builtin_trap()", "in _start: undefined instruction 0xe7f000f0"),
        ("AT(int, 0x08000000) = 1", "in _start; mGBA says .*0x08000000"),
    ],
)
def test_what_goes_wrong_is_named(body, message):
    result = play(body, 1)
    assert re.search(message, result.problem or result.warnings[0])


def test_a_run_that_moves_to_mgba_repeats_no_output_input_or_write(tmp_path):
    source = """
        #include <stdio.h>
        void _stack_init(void) {}
        int main(void) {
            char word[9];
            FILE *log = fopen("log", "a");
            scanf("%8s", word), puts(word), fputs(word, log), fclose(log);
            asm volatile("swi 0x80000" ::: "r0", "r1", "r3");
            scanf("%8s", word), puts(word);
            return 3;
        }
    """
    elf, shown = build_c(source, "-Wl,-Ttext-segment=0x02000000"), bytearray()
    streams = {"stdin": io.BytesIO(b"one\ntwo\n"), "stdout_sink": shown.extend}
    result = run_program(elf, target="gba", host_folder=tmp_path, **streams)
    assert result.problem is None
    assert (result.exit_code, shown, (tmp_path / "log").read_text()) == (3, b"one\ntwo\n", "one")
    assert "a real console takes for calls to its BIOS" in result.warnings[0]


def test_an_image_runs_with_its_save_and_leaves_a_picture(tmp_path):
    body = "AT(char, 0x0E000000) += 1; BACKDROP = 0x001F"
    image = image_of(cartridge(body), tmp_path / "My Game.GBA")
    (save := tmp_path / "old.sav").write_bytes(b"\x29" + bytes(0x7FFF))
    result = run_program(image, until="frame:2", save=save, out=tmp_path)
    assert result.frames[1] == zlib.crc32(b"\xff\0\0" * 240 * 160)
    assert ((tmp_path / "final.sav").read_bytes()[0], save.read_bytes()[0]) == (0x2A, 0x29)
    png = (tmp_path / "frame.png").read_bytes()
    assert zlib.decompress(png[41:]) == (b"\0" + b"\xff\0\0" * 240) * 160


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (b"", {}, "starts with a branch"),
        (b"PK\x03\x04", {}, "starts with a branch"),
        (b"\0\0\0\xea", {"target": "arm7tdmi"}, "needs --target gba"),
        (b"\0\0\0\xea", {"until": "main"}, "no symbol 'main'"),
    ],
)
def test_a_bad_image_is_refused(content, options, message, tmp_path):
    (image := tmp_path / "game.gba").write_bytes(content)
    with pytest.raises(InputError, match=message):
        run_program(image, **options)
