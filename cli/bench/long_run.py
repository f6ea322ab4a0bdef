"""The whole `run` command beside QEMU, which counts nothing, on a run of 10⁹ instructions."""

import json
import resource
import sys
from dataclasses import dataclass
from pathlib import Path
from subprocess import CompletedProcess

from systemorph.sw.errors import InputError
from systemorph.sw.processes.child import run_captured
from systemorph.sw.toolchain.gcc import build_uniform
from systemorph.sw.toolchain.tools import require_tool

_INSTRUCTIONS = 10**9
# Every run starts with the same variables, the C library's too: few programs expect a second one.
_REPEATER = """
#include <stdio.h>
#include <string.h>
#include <unistd.h>

extern char __data_start[], _end[];
int __real_main(int, char **);

int __wrap_main(int count, char **arguments)
{
    size_t size = _end - __data_start;
    char *first = sbrk(size + 7 & ~7);
    int status = 0;
    memcpy(first, __data_start, size);
    for (int run = 0; run < RUNS; run++) {
        memcpy(__data_start, first, size);
        status = __real_main(count, arguments);
        fflush(NULL);
    }
    return status;
}
"""


@dataclass(frozen=True, kw_only=True)
class LongRunSpeed:
    """Processor seconds of each process, from its start to its exit."""

    instructions: int
    run_seconds: float
    qemu_seconds: float


def measure_long_run(source: Path, instructions: int, folder: Path) -> LongRunSpeed:
    """The program, which takes so many instructions, is made to call its `main` again and again."""
    repeater, elf = folder / "repeater.c", folder / "long.elf"
    repeater.write_text(_REPEATER.replace("RUNS", str(-(-_INSTRUCTIONS // instructions))))
    build_uniform([source, repeater], elf, thumb=False, flags=["-Wl,--wrap=main"])
    options = ["--max-cycles", str(10 * _INSTRUCTIONS), "--out", str(folder)]
    ours, run_seconds = run_timed(
        [sys.executable, "-m", "systemorph.cli", "run", str(elf), *options]
    )
    theirs, qemu_seconds = run_timed([require_tool("qemu-arm"), "-cpu", "ti925t", str(elf)])
    if (ours.returncode, ours.stdout) != (theirs.returncode, theirs.stdout):
        raise InputError(f"{source} ends differently on QEMU, so the times do not compare")
    counted = json.loads((folder / "report.json").read_text())["instructions"]
    return LongRunSpeed(instructions=counted, run_seconds=run_seconds, qemu_seconds=qemu_seconds)


def run_timed(command: list[str]) -> tuple[CompletedProcess[str], float]:
    """With the processor seconds of the command and its children."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    result = run_captured(command)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return result, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
