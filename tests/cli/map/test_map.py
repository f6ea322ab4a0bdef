"""`systemorph map` and `sim --image` as a stranger meets them."""

import json
import re

import pytest

from systemorph import GuestError, InputError, map_program, simulate
from tests.cli.commands import systemorph
from tests.guests import ROOT, build_c

SOURCE = """
    #include <stdio.h>
    #include <stdlib.h>
    unsigned data[500];
    int main(int count, char **words) {
        unsigned step = atoi(words[1]);
        for (unsigned round = 0; round < 30; round++)
            for (int i = 0; i < 500; i++) data[i] = (data[i] >> 1) + round * step + i;
        printf("%u\\n", data[77]);
        return 3;
    }
"""


def report_in(folder):
    return json.loads((folder / "report.json").read_text())


@pytest.fixture(scope="module")
def mapped(tmp_path_factory):
    out = tmp_path_factory.mktemp("my image")
    for name in "context-099.dot", "mine.dot":
        (out / name).write_text("earlier")
    result = systemorph("map", build_c(SOURCE), "--geometry", "fpga", "--args", "1", "--out", out)
    assert result.returncode == 0, result.stderr
    return out


def test_map_writes_the_image_its_reports_and_a_graph_for_each_context(mapped):
    report = report_in(mapped)
    contexts = [context for region in report["regions"] for context in region["contexts"]]
    graphs = [f"context-{number:03}.dot" for number in range(len(contexts))]
    files = {"program.dna", "report.json", "report.html", "contexts.json", "mine.dot", *graphs}
    assert {path.name for path in mapped.iterdir()} == files
    assert (report["command"], report["verified"]) == ("map", True)
    assert report["image"]["bytes"] == (mapped / "program.dna").stat().st_size
    assert all(region["cycles_saved"] > 0 for region in report["regions"])
    graph = (mapped / graphs[0]).read_text()
    assert f"{contexts[0]['head']:#x} in main" in graph
    assert set(re.findall(r"(t\d+) ->", graph)) <= set(re.findall(r"(t\d+) \[label", graph))
    named = set(re.findall(r"`(\w+)`", (ROOT / "docs/reports.md").read_text()))
    assert {*report, *report["image"]} <= named


def test_the_exported_schedule_keeps_its_dependences_and_its_elements(mapped):
    exported = json.loads((mapped / "contexts.json").read_text())
    assert (exported["version"], exported["geometry"]["name"]) == (1, "fpga")
    assert any(context["interval"] for context in exported["contexts"])
    for context in exported["contexts"]:
        tasks, interval = context["tasks"], context["interval"] or 1000
        for task in tasks:
            for distance, key in enumerate(("sources", "carried")):
                ready = (tasks[each]["clock"] + tasks[each]["latency"] for each in task[key])
                assert max(ready, default=0) <= task["clock"] + distance * interval
        slots = [(t["unit"], t["clock"] % interval) for t in tasks if t["unit"] != "commit"]
        assert len(set(slots)) == len(slots)
    named = set(re.findall(r"`(\w+)`", (ROOT / "docs/images.md").read_text()))
    assert {*exported, *context, *task} <= named


def test_a_run_too_short_for_any_synthesis_gains_on_another_input(mapped, tmp_path):
    image = mapped / "program.dna"
    result = systemorph("sim", build_c(SOURCE), "--image", image, "--args", "9", "--out", tmp_path)
    report = report_in(tmp_path)
    parts = report["accelerated"]
    assert (result.returncode, report["verified"], report["geometry"]) == (0, True, "fpga")
    assert report["stdout"] != report_in(mapped)["stdout"]
    assert report["speedup"] > 2
    assert parts["dap_cycles"] + parts["dna_cycles"] + parts["overhead_cycles"] == parts["cycles"]
    notes_at = int.from_bytes(image.read_bytes()[52:56], "little")
    assert parts["overhead_cycles"] > parts["image_cycles"] > 2 * (notes_at - 60) // 4
    assert f"{parts['image_cycles']:,} cycles to load the image" in result.stdout
    assert report["profiler"]["events"] == 0
    assert "synthesis" not in report["host_seconds"]


@pytest.mark.long
def test_another_geometry_is_refused_even_if_it_is_the_default(mapped, tmp_path):
    options = "--image", mapped / "program.dna", "--geometry", "paper", "--out", tmp_path
    result = systemorph("sim", build_c(SOURCE), *options)
    assert result.returncode == 2
    assert "another geometry (fpga)" in result.stderr


@pytest.mark.long
def test_code_that_is_left_out_has_the_reason_that_training_found(tmp_path):
    source = """
        __attribute__((noipa)) unsigned poll(int times) {
            unsigned total = 0, status;
            for (int i = 0; i < times; i++) {
                if (i & 8) __asm__ volatile("nop");
                __asm__ volatile("mrs %0, cpsr" : "=r"(status));
                total += status;
            }
            return total;
        }
        int main(void) { return poll(20000) == 1; }
    """
    report = map_program(build_c(source), geometry="fpga", out=tmp_path).report
    verdicts = {each["reason"] for each in report["left_out"] if each["function"] == "poll"}
    reasons = {each["reason"] for each in report["left_on_dap"] if each["function"] == "poll"}
    assert (unexplained := {each for each in reasons if "only the DAP" not in each})
    assert all(each.endswith(tuple(verdicts)) for each in unexplained)


def test_a_foreign_missing_or_wrong_file_is_refused(mapped, tmp_path):
    other = build_c(SOURCE.replace("round < 30", "round < 31"))
    for image, cause in [
        (mapped / "program.dna", "another program"),
        (mapped / "report.json", "not an image"),
        (mapped / "none.dna", "No such file"),
        (mapped, "not a file"),
    ]:
        with pytest.raises(InputError, match=cause):
            simulate([other], image=image, out=tmp_path)
    with pytest.raises(InputError, match="another geometry"):
        simulate([build_c(SOURCE)], image=mapped / "program.dna", geometry="paper", out=tmp_path)
    with pytest.raises(InputError, match="give an ELF file"):
        map_program(ROOT / "examples/fir.c", out=tmp_path)


@pytest.mark.long
def test_a_guest_that_faults_leaves_no_image(tmp_path):
    elf = build_c("int main(void) { return *(volatile int *)0x70000000; }")
    with pytest.raises(GuestError, match="no image was made: the guest faulted"):
        map_program(elf, out=tmp_path, geometry="fpga")
    assert not any(tmp_path.iterdir())


@pytest.mark.long
def test_a_program_with_no_hot_loop_has_an_empty_image_that_runs(tmp_path):
    elf = build_c("int main(void) { return 7; }")
    made = map_program(elf, out=tmp_path / "map", geometry="fpga")
    result = simulate([elf], image=made.image, out=tmp_path)
    assert (result.verified, result.exit_code, result.report["regions"]) == (True, 7, [])


@pytest.mark.long
def test_the_same_run_makes_the_same_image_and_its_waves_can_be_recorded(mapped, tmp_path):
    elf = build_c(SOURCE)
    made = map_program(elf, out=tmp_path / "map", geometry="fpga", arguments=["1"])
    assert made.image.read_bytes() == (mapped / "program.dna").read_bytes()
    result = simulate([elf], image=made.image, out=tmp_path, arguments=["1"], waves=True)
    assert result.report["accelerated"] == made.report["accelerated"]
    assert "patch 0x" in (tmp_path / "waves.gtkw").read_text()
