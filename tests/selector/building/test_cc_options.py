"""Seeded GCC commands, run alone and through `cc`."""

import random
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from systemorph.cli.cc import cc
from systemorph.sw.selector.plan import FilePlan, FunctionPlan, Plan
from systemorph.sw.toolchain.gcc import GCC, Mode
from systemorph.sw.toolchain.objects import function_symbols
from tests.selector.firmware import write_files

FILES = {
    "src/work.c": """
#include "three.h"
#ifdef __cplusplus
extern "C" {
#endif
typedef int pair __attribute__((vector_size(8)));
__attribute__((noipa, used)) int work(pair p) { int unused; return p[0] * THREE + p[1]; }
int _start(void) { pair p = {1, 2}; return work(p) + 1; }
#ifdef __cplusplus
}
#endif
""",
    "src/three.h": "#ifndef THREE\n#define THREE 3\n#endif\n",
    "flags.rsp": "-DA='\"b c\"' -I src\r\n",
    "out dir/keep": "",
}
LAUNCHERS = ["", "", "env A=1", "nice -n 1", "env -u A timeout 600"]
SOURCES = ["src/work.c", "./src/../src/work.c", "-x c++ src/work.c", "--language=c src/work.c"]
OUTPUTS = [
    *("-c", "-c -o work.o", "--compile --output=work.o", "-c --output 'out dir/work.o'"),
    *("-c -owork.o -MD", "-c -MMD -MP -MF deps -MT 'a b'", "-c -Wp,-MD,deps", "-S", "-S -o -"),
    *("-E", "-M", "-fsyntax-only", "-nostdlib", "-nostdlib -Wl,-Map=map -o work.elf", "-r"),
]
OPTIONS = [
    *("-O1", "-O2", "-O3", "-Os", "-Og", "--optimize=2", "-g", "-g3", "-gdwarf-4", "-gz"),
    *("-g -gsplit-dwarf", "-g -fdebug-prefix-map=/=/x/", "-frecord-gcc-switches", "-fverbose-asm"),
    *("-Wall", "-Wall -Werror", "-Wextra -pedantic", "-w", "-Wall -Wfatal-errors", "-H"),
    *("-Wall -fdiagnostics-format=json", "-Wall -fdiagnostics-color=always", "-fmax-errors=1"),
    *("-Wstack-usage=0", "-fstack-usage", "-fcallgraph-info", "-aux-info protos", "-fopt-info"),
    *("-save-temps", "-save-temps=obj", "--save-temps", "-pipe", "-no-integrated-cpp"),
    *(
        "-fdump-tree-optimized",
        "-fdump-rtl-expand -fdump-noaddr",
        "-dumpbase base",
        "-dumpdir 'out dir/'",
    ),
    *("-ffunction-sections", "-fdata-sections", "-fPIC", "-funwind-tables", "-mlong-calls"),
    *("-fno-toplevel-reorder", "-fno-inline", "-ftest-coverage", "-mthumb-interwork"),
    *("-flto", "-flto -ffat-lto-objects", "-flto -fno-lto", "-mcpu=arm946e-s", "-march=armv4t"),
    *("@flags.rsp", "-include src/three.h", "-imacros src/three.h", "--define-macro THREE=4"),
    *("-isystem src", "--param max-inline-insns-auto=5", "-Xassembler --gdwarf-2", "-wrapper env"),
    *("-B src", "--specs=nosys.specs", "-DTHREE=oops", "-fno-such-option", "-ffreestanding"),
]
QUICK_SEEDS, ALL_SEEDS = 12, 300
# GCC's own temporary files, which get into maps, messages and debug information.
TEMPORARY = r"\bcc[A-Za-z0-9]{6}(?=\.)"
# As docs/selector.md says, -fverbose-asm names the plugin in a comment.
BANNER = "@Versions of loaded plugins:\n @systemorph: Unknown version.\n"


def seeded_command(seed):
    pick = random.Random(seed)
    mode = pick.choice(list(Mode))
    parts = [*pick.sample(OPTIONS, 5), f"-m{mode}", pick.choice(OUTPUTS), pick.choice(SOURCES)]
    pick.shuffle(parts)
    # The seed makes LTO's section names, and coverage's stamp, the same from run to run.
    return mode, shlex.split(" ".join([pick.choice(LAUNCHERS), GCC, "-frandom-seed=1", *parts]))


def results(run, folder, capfd):
    """In a fresh copy of the project, always at one path."""
    shutil.rmtree(folder, ignore_errors=True)
    write_files({folder / name: text for name, text in FILES.items()})
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        status = run()
    files = {
        path: re.sub(
            TEMPORARY.encode(), b"ccXXXXXX", path.read_bytes().replace(BANNER.encode(), b"")
        )
        for path in folder.rglob("*")
        if path.is_file()
    }
    # Like -v, these record the commands that a link with -flto ran, and so show the plugin.
    files |= {path: b"" for path in files if path.suffix.endswith("_args")}
    messages = [re.sub(TEMPORARY, "ccXXXXXX", text) for text in capfd.readouterr()]
    return status, [text.replace(BANNER, "") for text in messages], files


@pytest.mark.parametrize(
    "seed",
    [
        pytest.param(seed, marks=[pytest.mark.long] * (seed >= QUICK_SEEDS))
        for seed in range(ALL_SEEDS)
    ],
)
def test_cc_is_gcc_but_for_the_modes(seed, tmp_path, capfd):
    own, words = seeded_command(seed)
    folder, plan = tmp_path / "my project", tmp_path / "plan.json"

    def through_cc(work):
        functions = {"work": FunctionPlan(work), "_start": FunctionPlan(own)}
        plan.write_text(Plan(files={"src/work.c": FilePlan(own, functions)}).to_json())
        return results(lambda: cc(plan, words), folder, capfd)

    status, messages, files = results(lambda: subprocess.run(words).returncode, folder, capfd)
    same_status, same_messages, same = through_cc(own)
    assert (same_status, same_messages, same.keys()) == (status, messages, files.keys()), words
    assert [path.name for path in files if same[path] != files[path]] == [], words

    changed_status, changed_messages, changed = through_cc(own.other)
    assert (changed_status, changed.keys()) == (status, files.keys()), shlex.join(words)
    assert "systemorph" not in changed_messages[1]
    for path, content in changed.items():
        assert b"systemorph" not in content, path
        if content.startswith(b"\x7fELF") and (symbols := function_symbols(Path(path))):
            modes = {symbol.name: Mode.of(symbol.thumb) for symbol in symbols}
            assert (modes["work"], modes["_start"]) == (own.other, own), shlex.join(words)
