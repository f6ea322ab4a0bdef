"""How the time of `map` grows with a region: `python bench/mapper/run.py` prints a Markdown table.

The region is one loop of random arithmetic, loads, stores and short branches. Ten times 5,000
instructions do not fit `deep`, so each is also planned for an array with the largest pools.
"""

import os
import random
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from systemorph.cli.bench.suite import markdown_table
from systemorph.rtl.dna_fabric.geometry import DEEP
from systemorph.sim.harness.job import run_job
from systemorph.sim.runtime.accelerate import make_machine
from systemorph.sim.runtime.cosimulate import build_system
from systemorph.sim.runtime.model import guest_view
from systemorph.sim.runtime.settings import Settings
from systemorph.sim.runtime.survey import survey
from systemorph.sw.hotpath.census import Census
from systemorph.sw.synthesis.cover.contexts import ContextMaker
from systemorph.sw.synthesis.cover.planner import plan_cover
from systemorph.sw.toolchain.gcc import GCC

LENGTHS = (5_000, 50_000)
ROOMY = replace(DEEP, pool_words=4096)


def loop_of(length: int) -> str:
    chance, lines = random.Random(length), list[str]()
    while len(lines) < length:
        a, b, c = (f"r{chance.randrange(2, 12)}" for _ in range(3))
        word, operation = 4 * chance.randrange(64), chance.choice(["add", "sub", "eor"])
        kinds = [
            [f"ldr {a}, [r0, #{word}]"],
            [f"str {a}, [r0, #{word}]"],
            [f"tst {a}, #{1 << word % 7}", "beq 1f", f"add {b}, {c}", f"eor {c}, #{word}; 1:"],
            [f"{operation} {a}, {b}, {c}, ror #{chance.randrange(1, 32)}"],
        ]
        lines += chance.choices(kinds, [15, 7, 4, 74])[0]
    seeds = [f"mov r{number}, #{17 * number}" for number in range(2, 12)]
    start = [
        ".global _start; _start: ldr r0, =words; mov r1, #100",
        *seeds,
        "b loop; .ltorg; loop:",
    ]
    end = ["subs r1, #1; bne loop", "mov r0, #0x18; ldr r1, =0x20026; svc 0x123456"]
    return "\n".join([*start, *lines, *end, ".bss; words: .space 256", ""])


def command_seconds(elf: Path) -> float:
    before = sum(os.times()[2:4])
    command = [sys.executable, "-m", "systemorph.cli", "map", elf, "--geometry", "deep"]
    subprocess.run([*command, "--out", elf.with_suffix("")], check=True, capture_output=True)
    return sum(os.times()[2:4]) - before


def planning(elf: Path) -> tuple[float, float]:
    """Its seconds, and the share of the run that the cover holds."""
    settings = Settings(elf=elf, geometry=DEEP)
    counted = run_job(build_system(settings), survey, settings)
    view, started = guest_view(make_machine(settings, trace_branches=False)), time.process_time()
    census = Census(counted.edges, view.isa, view.read)
    cover = plan_cover(ContextMaker(census, view, ROOMY, counted.registers, lambda *_: True))
    held = sum(cover.entries[head] * each.replaced for head, each in cover.contexts.items())
    return time.process_time() - started, held / census.instructions


def main() -> None:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for length in LENGTHS:
            source, elf = (Path(folder, f"loop{length}{suffix}") for suffix in (".s", ".elf"))
            source.write_text(loop_of(length))
            subprocess.run([GCC, "-mcpu=arm7tdmi", "-nostdlib", source, "-o", elf], check=True)
            seconds, share = planning(elf)
            rows.append(
                [f"{length:,}", f"{command_seconds(elf):.1f}", f"{seconds:.1f}", f"{share:.0%}"]
            )
    titles = ["Instructions", "`map`, s", "Planning with the largest pools, s", "Covered then"]
    print(markdown_table(titles, rows), end="")


if __name__ == "__main__":
    main()
