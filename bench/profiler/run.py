"""Prints the tables of docs/profiler-results.md. Run it from the checkout's root:

python -m bench.profiler.run methods|sizes|software|streams
"""

import random
import sys
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bench.tables import heading, row
from systemorph.cli.html.page import share
from systemorph.cli.profile.api import AGEING_PERIOD, THRESHOLD, profile_program
from systemorph.cli.profile.report import TITLES
from systemorph.rtl.profiler.config import ProfilerConfig
from systemorph.sim.dap.target import load_target
from systemorph.sim.harness.build import build
from systemorph.sim.harness.job import run_job
from systemorph.sim.profiler.driver import profiler_block
from systemorph.sim.profiler.job import Guest, ProfileJob, run_profile
from systemorph.sw.hotpath.accuracy import Accuracy, score
from systemorph.sw.hotpath.tables import Kind
from systemorph.sw.toolchain.elf import read_elf
from tests.guests import BENCH_PROGRAMS, EXAMPLES, build_program
from tests.profiler.streams import hostile_branches, profile_each, timed

SUITE = [*EXAMPLES, *BENCH_PROGRAMS]
SCORES = ("Found", "Right path", "Among several")
SOFTWARE_CYCLES = 1_000_000
STREAM_BRANCHES = 128_000


def means(scores: Sequence[Accuracy]) -> list[str]:
    """Found, right, and right among several paths. Each program weighs the same."""

    def total(field: str) -> float:
        return float(sum(getattr(each, field) / each.weight for each in scores))

    return [
        share(total("found"), len(scores)),
        share(total("right"), len(scores)),
        share(total("several_right"), total("several_weight")),
    ]


def pooled(scores: Sequence[Accuracy]) -> list[str]:
    """The same, with each back edge weighing the same."""
    pairs = (("found", "weight"), ("right", "weight"), ("several_right", "several_weight"))
    return [
        share(*(sum(getattr(each, name) for each in scores) for name in pair)) for pair in pairs
    ]


def methods(out: Path) -> None:
    scores = defaultdict(list)
    heading("Program", "Branches", "Dropped", "Found", "Method 1", "Method 2", "NET", "Several")
    for name in SUITE:
        profile = profile_program(build_program(name), out)
        accuracy, counters = profile.accuracy(), profile.findings.counters
        ours = accuracy["method2"]
        row(
            *(f"`{name}`", f"{counters.events:,}", counters.dropped),
            share(ours.found, ours.weight),
            *(share(each.right, each.weight) for each in accuracy.values()),
            share(ours.several_weight, ours.weight),
        )
        for method, each in accuracy.items():
            scores[method].append(each)
    heading("Method", *SCORES, *(f"{title}, mean" for title in SCORES))
    for method, each_program in scores.items():
        row(TITLES[method], *pooled(each_program), *means(each_program))


def sizes(_: Path) -> None:
    heading("Edges", "Heads", *SCORES, "Right path, mean", "Evicted", "Dropped")
    for sets in (8, 32, 128):
        config = replace(ProfilerConfig(), edge_sets=sets, head_sets=sets // 2)
        built = build([profiler_block(config)])
        scores, counters = [], []
        for name in SUITE:
            program = read_elf(build_program(name))
            guest = Guest(program=program, target=load_target("dap"), max_cycles=10**9)
            job = ProfileJob(
                source=guest, config=config, threshold=THRESHOLD, ageing_period=AGEING_PERIOD
            )
            findings, _run = run_job(built, run_profile, job)
            assert findings.exact
            scores.append(score(findings.walked, findings.exact))
            counters.append(findings.counters)
        evicted = share(sum(c.evicted for c in counters), sum(c.events for c in counters))
        dropped, mean = sum(c.dropped for c in counters), means(scores)[1]
        row(config.edge_entries, config.head_entries, *pooled(scores), mean, evicted, dropped)


def software(out: Path) -> None:
    heading("Program", "Branches", "Added cycles", "A branch", "Slowdown")
    for name in ("adpcm", "fir", "search", "jpeg", "png", "qsort"):
        profile = profile_program(
            build_program(name), out, software=True, max_cycles=SOFTWARE_CYCLES
        )
        assert profile.guest and profile.guest.software
        added, events = profile.guest.software.cycles, profile.findings.counters.events
        slowdown = f"{1 + added / profile.guest.cycles:.1f}×"
        row(f"`{name}`", f"{events:,}", f"{added:,}", round(added / events), slowdown)


def streams(_: Path) -> None:
    def ring(edges: int) -> list[tuple[int, int, int]]:
        jumps = [(16 * n + 12, 16 * ((n + 1) % edges), Kind.BRANCH) for n in range(edges)]
        return jumps * (STREAM_BRANCHES // edges)

    address = random.Random(0).getrandbits
    named = {f"A loop of {edges} edge{'s' * (edges > 1)}": ring(edges) for edges in (1, 4, 5, 64)}
    named["Random addresses"] = [
        (address(32), address(32), Kind.BRANCH) for _ in range(STREAM_BRANCHES)
    ]
    named["Random among 8 addresses"] = hostile_branches(STREAM_BRANCHES)
    config = ProfilerConfig()
    runs = [([timed(branches, gap=1)], 0, False) for branches in named.values()]
    results = run_job(build([profiler_block(config)]), profile_each, (config, runs))
    heading("Stream", "Events", "Counted", "Evicted", "Dropped")
    for name, (tables, counters, _walks) in zip(named, results, strict=True):
        counted = sum(edge.count for edge in tables.edges)
        figures = counters.events, counted, counters.evicted, counters.dropped
        row(name, *(f"{figure:,}" for figure in figures))


if __name__ == "__main__":
    tables = {table.__name__: table for table in (methods, sizes, software, streams)}
    if len(sys.argv) != 2 or sys.argv[1] not in tables:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        tables[sys.argv[1]](Path(folder))
