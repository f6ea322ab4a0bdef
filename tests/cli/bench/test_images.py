"""`systemorph bench --images`."""

import json
import subprocess

import pytest

from systemorph.cli.bench.images import ImageRow, bench_images, choose_columns, tabulate
from systemorph.cli.bench.packaged import build, find_recipes
from systemorph.cli.bench.suite import TRAINING
from systemorph.sim.runtime.accelerate import make_machine
from systemorph.sim.runtime.settings import Settings
from systemorph.sw.errors import InputError
from systemorph.sw.optimiser.images.file import read_image
from tests.cli.commands import systemorph
from tests.guests import BENCH_PROGRAMS, EXAMPLES, ROOT, build_program

PROGRAM = """
    #include <stdlib.h>
    unsigned data[500];
    int main(int count, char **words) {
        for (unsigned round = atoi(words[1]); round; round--)
            for (int i = 0; i < 500; i++) data[i] = (data[i] >> 1) + round + i;
        return data[77] == 0;
    }
"""
RECIPES = """
    version = 1
    [halve]
    kind = "loop"
    sources = ["ours/*.c"]
    training = ["10"]
    measuring = ["100"]
"""


def checkout(folder, recipes=RECIPES):
    (ours := folder / "bench/packaged").mkdir(parents=True)
    (folder / "examples").mkdir()
    kernel = PROGRAM.replace("atoi(words[1])", "count > 1 ? 10 : 100")
    (folder / "examples/kernel.c").write_text(kernel)
    (ours / "halve.c").write_text(PROGRAM)
    (ours / "programs.toml").write_text(recipes)
    return folder


def runs_like_qemu(elf, folder, *inputs):
    for arguments in inputs:
        settings = Settings(elf=elf, host_folder=folder, arguments=arguments)
        machine = make_machine(settings, trace_branches=False)
        machine.run(settings.max_cycles)
        command = ["qemu-arm", "-cpu", "ti925t", elf, *arguments]
        expected = subprocess.check_output(command, cwd=folder)
        assert (machine.exit_code, machine.stdout) == (0, expected)
        yield machine


@pytest.mark.parametrize(
    ("recipes", "names", "cause"),
    [
        (RECIPES, ["fir"], "choose from kernel, halve"),
        (RECIPES.replace("100", "10"), [], "the input that it is trained on"),
        (RECIPES.replace("measuring", "measure"), [], "measuring"),
        (RECIPES.replace("version = 1", "version = 2"), [], "version = 1"),
    ],
)
def test_a_bad_list_is_refused(recipes, names, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        bench_images(checkout(tmp_path, recipes), names, tmp_path, [], 1)


def test_columns_are_chosen_singly_or_by_variant():
    chosen = choose_columns(["online:paper", "Image:fpga", "online:headline"], ["fpga"])
    assert [str(each) for each in chosen] == ["online, paper", "image, fpga", "online, fpga"]


@pytest.mark.parametrize(
    ("column", "cause"),
    [("fpga", "image:VARIANT"), ("offline:fpga", "image:VARIANT"), ("image:huge", "'huge'")],
)
def test_a_bad_column_is_refused(column, cause):
    with pytest.raises(InputError, match=cause):
        choose_columns([column], [])


def test_the_table_has_a_mean_for_each_group_where_a_column_is_whole():
    def row(program, group, mode, speedup):
        return ImageRow(
            **{"program": program, "group": group, "mode": mode, "variant": "fpga"},
            **{"archive": None, "verified": program != "b", "speedup": speedup},
            **{"baseline_cycles": 8000, "cycles": 8000 // speedup, "array_share": speedup / 10},
            **{"baseline_energy_pj": 1000, "energy_pj": 400 // speedup},
            **{"dna_cycles": 0, "dna_cycles_by_cause": {}},
            image_cycles=1200 if mode == "image" else None,
        )

    rows = [row("a", "third-party", "online", 1), row("a", "third-party", "image", 2)]
    rows += [row("b", "third-party", "image", 8), row("k", "kernels", "online", 5)]
    assert tabulate(rows).splitlines() == [
        "| Program | Cycles | Loading | On the array | online, fpga | image, fpga |",
        "| --- | ---: | ---: | ---: | ---: | ---: |",
        "| k | 8,000 |  |  | 5.00 (8%) |  |",
        "| **kernels** (1) |  |  |  | **5.00** (8%) |  |",
        "| a | 8,000 | 1,200 | 20% | 1.00 (40%) | 2.00 (20%) |",
        "| b | 8,000 | 1,200 | 80% |  | 8.00 (5%) |",
        "| **third-party** (2) |  |  |  |  | **4.00** (10%) |",
        "",
        "NOT VERIFIED: b (image, fpga)",
    ]


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[] if name in ("search", "qsort") else pytest.mark.long)
        for name in EXAMPLES + BENCH_PROGRAMS
    ],
)
def test_a_training_input_has_other_data_and_about_as_much(name):
    training, measuring = runs_like_qemu(build_program(name), None, TRAINING, ())
    assert training.stdout != measuring.stdout
    assert training.cycles == pytest.approx(measuring.cycles, rel=0.2)


def test_there_is_a_program_of_each_weak_kind():
    kinds = {recipe.kind for recipe in find_recipes(ROOT).values() if recipe.package}
    assert kinds >= {"interpreter", "hash", "regex engine", "decompressor", "parser"}


@pytest.mark.long
@pytest.mark.parametrize("name", ["kernel", "halve"])
def test_an_image_is_measured_on_the_other_input(name, tmp_path):
    options = "--checkout", checkout(tmp_path), "--out", tmp_path, "--variant", "fpga"
    result = systemorph("bench", name, "--images", *options)
    row, online = json.loads((tmp_path / "report.json").read_text())["image_rows"]
    assert (result.returncode, row["verified"], online["verified"]) == (0, True, True)
    assert row["baseline_cycles"] == online["baseline_cycles"] > 100 * 500 * 5
    assert row["speedup"] == row["baseline_cycles"] / row["cycles"] > online["speedup"] > 1
    assert row["speedup"] > row["training_speedup"] > 1  # the shorter run repays less of loading
    cells = [
        f"{each['speedup']:.2f} ({each['energy_pj'] / each['baseline_energy_pj']:.0%})"
        for each in (row, online)
    ]
    assert f"| {cells[0]} | {cells[1]} |" in result.stdout
    assert result.stdout == (tmp_path / "results.md").read_text()
    assert read_image(tmp_path / f"{name}-fpga.dna").geometry.name == "fpga"


@pytest.mark.long
@pytest.mark.parametrize("name", find_recipes(ROOT))
def test_a_packaged_program_prints_what_it_does_on_qemu_and_its_inputs_differ(name):
    recipe = find_recipes(ROOT)[name]
    elf, tree, _ = build(name, recipe, ROOT)
    training, measuring = runs_like_qemu(elf, tree, recipe.training, recipe.measuring)
    assert training.stdout != measuring.stdout
