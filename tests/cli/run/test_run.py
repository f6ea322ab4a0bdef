"""`systemorph run`, and what semihosting lets a guest do."""

import io
import json
import subprocess

from systemorph.cli.run import run_program
from systemorph.sim.dap import semihosting
from tests.cli.commands import SYSTEMORPH
from tests.guests import build_c

ECHO = """
#include <stdio.h>
int main(void)
{
    int n;
    scanf("%d", &n);
    printf("out %d\\n", n);
    fprintf(stderr, "err\\n");
    return n;
}
"""
COPY = """
#include <stdio.h>
int main(void)
{
    char name[256], line[32];
    scanf("%255[^\\n]", name);
    FILE *in = fopen(name, "r"), *out;
    if (!in)
        return 1;
    fseek(in, 2, SEEK_SET);
    fgets(line, sizeof line, in);
    out = fopen("copy.txt", "w");
    fputs(line, out);
    fclose(out);
    return remove(name);
}
"""


def command(*arguments, stdin=""):
    line = [SYSTEMORPH, "run", *map(str, arguments)]
    return subprocess.run(line, input=stdin, capture_output=True, text=True, timeout=120)


def test_a_stripped_program_keeps_its_streams_and_status(tmp_path):
    result = command(build_c(ECHO, "-s"), "--out", tmp_path, stdin="42\n")
    assert (result.returncode, result.stdout, result.stderr) == (42, "out 42\n", "err\n")
    report = json.loads((tmp_path / "report.json").read_text())
    assert report["exit_code"] == 42
    assert report["cycles"] > report["instructions"] > 1000


def test_closed_streams_do_no_harm():
    elf = build_c('#include <stdio.h>\nint main(void) { puts("?"); return getchar() == EOF; }')
    line = ["sh", "-c", '"$0" run "$1" <&- >&-', SYSTEMORPH, elf]
    result = subprocess.run(line, capture_output=True, timeout=120)
    assert (result.returncode, result.stderr) == (1, b"")


def test_endless_output_ends_quietly_with_its_reader():
    elf = build_c('#include <stdio.h>\nint main(void) { for (;;) puts("y"); }')
    line = ["sh", "-c", '"$0" run "$1" | head -n 2', SYSTEMORPH, elf]
    result = subprocess.run(line, capture_output=True, timeout=120)
    assert (result.stdout, result.stderr) == (b"y\ny\n", b"")


def test_bad_options_are_usage_errors():
    result = command(build_c(ECHO, "-s"), "--target", "z80")
    assert result.returncode == 2 and "dap, arm7tdmi" in result.stderr


def test_files_are_reached_only_under_the_host_folder(tmp_path):
    folder, secret = tmp_path / "shared", tmp_path / "secret.txt"
    folder.mkdir()
    secret.write_text("secret")
    (folder / "in.txt").write_text("a line")
    (folder / "link").symlink_to(secret)

    def copy(name, host_folder):
        stdin = io.BytesIO(f"{name}\n".encode())
        return run_program(build_c(COPY), host_folder=host_folder, stdin=stdin).exit_code

    assert [copy(name, folder) for name in ("../secret.txt", secret, "link")] == [1, 1, 1]
    assert copy(folder / "in.txt", None) == 1
    assert copy("in.txt", folder) == 0
    assert (folder / "copy.txt").read_text() == "line"
    assert not (folder / "in.txt").exists()


def test_there_is_no_shell(tmp_path):
    source = 'int _system(const char *); int main(void) { return _system("true") == -1 ? 7 : 0; }'
    assert run_program(build_c(source), host_folder=tmp_path).exit_code == 7


def test_the_clock_counts_instructions_not_cycles():
    elf = build_c(
        "#include <time.h>\n"
        "int main(void) { for (volatile int i = 0; i < 400000; i++); return clock(); }"
    )
    for target in "dap", "arm7tdmi":
        result = run_program(elf, target=target)
        assert result.exit_code == result.instructions // 1_000_000 > 0


def test_kept_output_is_bounded(monkeypatch):
    monkeypatch.setattr(semihosting, "KEPT_OUTPUT_BYTES", 4)
    live = bytearray()
    result = run_program(build_c(ECHO, "-s"), stdin=io.BytesIO(b"0\n"), stdout_sink=live.extend)
    assert (result.stdout, live) == ("out ", b"out 0\n")
    assert "2 more bytes are left out" in result.warnings[0]
