"""`systemorph bench --images`."""

import json
import subprocess

import pytest

from systemorph.cli.bench.packaged import build, find_recipes
from systemorph.sim.runtime.accelerate import make_machine
from systemorph.sim.runtime.settings import Settings
from systemorph.sw.errors import InputError
from systemorph.sw.optimiser.images.file import read_image
from tests.cli.commands import systemorph
from tests.guests import ROOT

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
    (ours / "halve.c").write_text(PROGRAM)
    (ours / "programs.toml").write_text(recipes)
    return folder


@pytest.mark.parametrize(
    ("recipes", "names", "cause"),
    [
        (RECIPES, ["fir"], "choose from halve"),
        (RECIPES.replace("100", "10"), [], "the input that it is trained on"),
        (RECIPES.replace("measuring", "measure"), [], "measuring"),
        (RECIPES.replace("version = 1", "version = 2"), [], "version = 1"),
    ],
)
def test_a_bad_list_is_refused(recipes, names, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        find_recipes(checkout(tmp_path, recipes), names)


def test_there_is_a_program_of_each_weak_kind():
    kinds = {recipe.kind for recipe in find_recipes(ROOT).values() if recipe.package}
    assert kinds >= {"interpreter", "hash", "regex engine", "decompressor", "parser"}


@pytest.mark.long
def test_an_image_is_measured_on_the_other_input(tmp_path):
    options = "--checkout", checkout(tmp_path), "--out", tmp_path, "--variant", "fpga"
    result = systemorph("bench", "--images", *options)
    (row,) = json.loads((tmp_path / "report.json").read_text())["image_rows"]
    assert (result.returncode, row["verified"]) == (0, True)
    assert row["baseline_cycles"] > 100 * 500 * 5
    assert row["speedup"] == row["baseline_cycles"] / row["cycles"] > row["online_speedup"] > 1
    assert f"| {row['online_speedup']:.2f} | {row['speedup']:.2f} |" in result.stdout
    assert result.stdout == (tmp_path / "results.md").read_text()
    assert read_image(tmp_path / "halve-fpga.dna").geometry.name == "fpga"


@pytest.mark.long
@pytest.mark.parametrize("name", find_recipes(ROOT))
def test_a_packaged_program_prints_what_it_does_on_qemu_and_its_inputs_differ(name):
    recipe, printed = find_recipes(ROOT)[name], set()
    elf, tree, _ = build(name, recipe, ROOT)
    for arguments in recipe.training, recipe.measuring:
        settings = Settings(elf=elf, host_folder=tree, arguments=arguments)
        machine = make_machine(settings, trace_branches=False)
        machine.run(settings.max_cycles)
        expected = subprocess.check_output(
            ["qemu-arm", "-cpu", "ti925t", elf, *arguments], cwd=tree
        )
        assert (machine.exit_code, machine.stdout) == (0, expected)
        printed.add(expected)
    assert len(printed) == 2
