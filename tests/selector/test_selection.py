"""The guarantees of a selection, checked on the linked binary with binutils and QEMU."""

import json
import re
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from systemorph.cli.select.api import compile_selected
from systemorph.cli.select.command import select as select_command
from systemorph.sim.dap.measure import measure
from systemorph.sim.dap.target import load_target
from systemorph.sw.errors import InputError
from systemorph.sw.selector.budget import parse_budget
from systemorph.sw.selector.building.builder import Builder
from systemorph.sw.selector.building.source_project import SourceProject
from systemorph.sw.selector.measuring.cache import MeasurementCache
from systemorph.sw.selector.plan_file import load_plan
from systemorph.sw.selector.repair import link_within_budget
from systemorph.sw.selector.search.hybrid import SearchSettings, hybrid_search
from systemorph.sw.selector.selection import Selector
from systemorph.sw.toolchain.elf import read_elf
from systemorph.sw.toolchain.gcc import Mode, build_uniform
from tests.guests import BENCH_PROGRAMS, EXAMPLES, ROOT, run_qemu

# `often` has the most calls, but `heavy` has the most to gain: greedy's blind spot.
SOURCE = """
#include <unistd.h>
#define APART __attribute__((noinline))
#define STIR(x) x += (x << 3) ^ (x >> 5); x -= (x << 7) | (x >> 11);
volatile unsigned seed = SEED;
APART unsigned often(unsigned x) { return x * seed + (x ^ seed) * seed + (x & seed) - seed; }
APART unsigned heavy(unsigned x) { for (int i = 0; i < 200; i++) { STIR(x) } return x; }
APART unsigned light(unsigned x) { for (int i = 0; i < 20; i++) x = often(x) + seed; return x; }
APART unsigned cold(unsigned x) { seed += x; seed ^= x; seed -= x; seed |= x; return seed; }
int main(void) {
    unsigned x = seed;
    for (int i = 0; i < 20; i++) x += heavy(x) + light(x);
    if (!seed) x = cold(x);
    char text[4] = {'a' + (x & 15), 'a' + (x >> 4 & 15), 'a' + (x >> 8 & 15), '\\n'};
    write(1, text, 4);
    return 3;
}
"""
FLAGS = ["-DSEED=12345"]
TARGET = load_target("arm7tdmi")


def executable_bytes(elf):
    listing = subprocess.check_output(["arm-none-eabi-objdump", "-h", elf], text=True)
    sizes = re.findall(r"^ *\d+ \S+ +([0-9a-f]+) .*\n.*\bCODE\b", listing, re.MULTILINE)
    return sum(int(size, 16) for size in sizes)


def check_guarantees(selection, elf, behaviour):
    elf.write_bytes(selection.program)
    elf.chmod(0o755)
    assert executable_bytes(elf) == selection.selected.code_bytes <= selection.budget_bytes
    assert run_qemu(elf) == behaviour
    assert measure(elf, TARGET, None).cycles == selection.selected.cycles
    assert selection.greedy.code_bytes <= selection.budget_bytes
    for baseline in (selection.greedy, selection.all_arm, selection.all_thumb):
        if baseline.code_bytes <= selection.budget_bytes:
            assert selection.selected.cycles <= baseline.cycles
    assert selection.warnings == ()


def builder_in(folder, source):
    return Builder(SourceProject([source], FLAGS, folder), folder)


def choose(selector, budget):
    return selector.select(parse_budget(budget), SearchSettings())


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    path = tmp_path_factory.mktemp("my sources") / "my program.c"
    path.write_text(SOURCE)
    return path


@pytest.fixture(scope="module")
def behaviour(source):
    build_uniform([source], source.with_suffix(".elf"), thumb=False, flags=FLAGS)
    return run_qemu(source.with_suffix(".elf"))


@pytest.fixture(scope="module")
def measured():
    return []


@pytest.fixture(scope="module")
def cache(measured):
    def recording(elf):
        measured.append(elf.read_bytes())
        return measure(elf, TARGET, None)

    return MeasurementCache(recording)


@pytest.fixture(scope="module")
def builder(source, tmp_path_factory):
    return builder_in(tmp_path_factory.mktemp("work"), source)


def test_every_budget_keeps_the_guarantees(builder, cache, measured, behaviour, tmp_path):
    selector = Selector(builder, cache, Mode.THUMB)
    selections = [choose(selector, f"{share}%") for share in (0, 20, 40, 70, 100)]
    for selection in selections:
        check_guarantees(selection, tmp_path / "program.elf", behaviour)
        assert selection.predicted_cost == pytest.approx(selection.selected.cycles, rel=0.03)
    assert behaviour[0] == 3
    assert any(each.selected.cycles < 0.9 * each.greedy.cycles for each in selections)
    assert selections[-1].optimality_gap == 0
    assert len(measured) == len(set(measured))


def test_the_ends_of_the_range_and_the_library(builder, cache, behaviour, tmp_path):
    selector = Selector(builder, cache)
    least, most = choose(selector, "0%"), choose(selector, "100%")
    check_guarantees(most, tmp_path / "program.elf", behaviour)
    assert (least.plan.library, most.plan.library) == ("thumb", "arm")
    assert most.budget_bytes == most.all_arm.code_bytes
    assert least.selected.code_bytes == least.smallest_bytes <= least.all_thumb.code_bytes
    with pytest.raises(InputError, match=f"smallest that works is {least.smallest_bytes} bytes"):
        choose(selector, str(least.smallest_bytes - 1))


def test_repair_corrects_a_model_that_underestimates(builder, cache):
    model = Selector(builder, cache, Mode.THUMB).models[Mode.THUMB]
    budget = model.problem.cost(model.call_counts < 0)[0] + 24
    wrong = replace(model.problem, base_bytes=model.problem.base_bytes - 200)
    limits = []

    def search(limit):
        limits.append(limit)
        return hybrid_search(wrong, limit, SearchSettings()).choice

    build = link_within_budget(builder, replace(model, problem=wrong), budget, search)
    assert len(limits) > 1
    assert build.code_bytes <= budget


def test_a_mix_that_prints_something_else_is_passed_over(source, tmp_path):
    def spoil_mixed_builds(elf):
        run = measure(elf, TARGET, None)
        return run if elf in uniform else replace(run, output=b"wrong")

    builder = builder_in(tmp_path, source)
    uniform = [builder.build_uniform(mode, Mode.THUMB).binary.elf for mode in Mode]
    selector = Selector(builder, MeasurementCache(spoil_mixed_builds), Mode.THUMB)
    selection = choose(selector, "70%")
    assert selection.selected == selection.all_thumb
    assert "prints something else" in selection.warnings[0]


def test_the_command_writes_the_same_files_each_time(source, behaviour, tmp_path):
    app = typer.Typer()
    app.command()(select_command)
    out = tmp_path / "out put"
    result = CliRunner().invoke(
        app, [str(source), "--budget", "50%", "--out", str(out), "--", *FLAGS, "-g"]
    )
    assert result.exit_code == 0, result.output
    assert re.search(r"ARM +heavy", result.output)
    assert source.read_text() == SOURCE
    assert run_qemu(out / "program.elf") == behaviour

    report = json.loads((out / "report.json").read_text())
    assert report["selected"]["code_bytes"] <= report["budget_bytes"]
    assert report["selected"]["cycles"] <= report["greedy"]["cycles"]
    assert report["all_arm"]["cycles"] < report["all_thumb"]["cycles"]
    assert report["optimality_gap"] == 0
    plan = load_plan(out / "plan.json")
    planned = {name: each.mode for name, each in plan.files[str(source)].functions.items()}
    linked = {f.name: ("arm", "thumb")[f.thumb] for f in read_elf(out / "program.elf").functions}
    assert planned.items() <= linked.items()
    assert (planned["heavy"], planned["cold"]) == ("arm", "thumb")

    again = tmp_path / "again"
    compile_selected([source], out=again, flags=[*FLAGS, "-g"])
    assert sorted(path.name for path in again.iterdir()) == ["plan.json", "program.elf"]
    for path in again.iterdir():
        assert path.read_bytes() == (out / path.name).read_bytes()


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ("int main(void) { return x; }", [], r"bad\.c:1:\d+: error: 'x' undeclared"),
        ("int f(void); int main(void) { return f(); }", [], "undefined reference to `f'"),
        ("", [], "undefined reference to `main'"),
        ("int main(void) {}", ["-s"], "leave out -s"),
        ("int main(void) {}", ["-c"], "leave out -c"),
        ("int main(void) {}", ["-mcpu=cortex-m3", "-mthumb"], "Cortex-M"),
    ],
)
def test_bad_input(tmp_path, text, flags, message):
    (tmp_path / "bad.c").write_text(text)
    with pytest.raises(InputError, match=message):
        compile_selected([tmp_path / "bad.c"], out=tmp_path / "out", flags=flags)
    assert not list((tmp_path / "out").iterdir())


@pytest.mark.long
@pytest.mark.parametrize(
    "program",
    [f"examples/{name}.c" for name in EXAMPLES]
    + [f"bench/programs/{name}.c" for name in BENCH_PROGRAMS],
)
def test_the_suite_keeps_the_guarantees(program, tmp_path):
    sources, elf = [Path(ROOT, program)], tmp_path / "program.elf"
    build_uniform(sources, elf, thumb=False)
    behaviour = run_qemu(elf)
    selector = Selector(
        builder_in(tmp_path, sources[0]), MeasurementCache(lambda elf: measure(elf, TARGET, None))
    )
    for budget in ("0%", "2%", "30%", "100%"):
        check_guarantees(choose(selector, budget), elf, behaviour)
