"""What the view shows of one region's runs, against its mapping, the counters and binutils."""

import json
import re
import subprocess
from collections import Counter
from itertools import chain
from pathlib import Path
from types import SimpleNamespace

import pytest

from systemorph import map_program, simulate
from tests.cli.simulate.fst import changes
from tests.guests import ROOT

SOURCE = Path(__file__).with_name("two-loops.c")
PERIOD = 10


class View:
    """Each clock of a recording, as the save file has GTKWave label and translate it."""

    def __init__(self, out):
        self.saved, self.groups, rows = (out / "waves.gtkw").read_text(), {}, {}
        table = group = None
        for line in self.saved.splitlines():
            if line[0] == "-":
                group = self.groups.setdefault(line[1:], [])
            elif line[0] == "@" and not int(line[1:], 16) & 0x2000:
                table = None
            elif line[0] == "^":
                entries = (out / Path(line).name).read_text().splitlines()
                table = {int(code): text for code, text in (e.split(" ", 1) for e in entries)}
            elif found := re.fullmatch(r"\+\{(.*)\} (\S+?)(\[\d+:0\])?", line):
                group.append(found[1])
                rows.setdefault(found[1], (found[2], table))
        self.clocks, high = {}, False
        for time, *values in changes(out / "waves.fst", *(signal for signal, _ in rows.values())):
            shown = {
                label: table[value] if table else value
                for (label, (_, table)), value in zip(rows.items(), values, strict=True)
            }
            if shown["clk"] and not high and shown["recording"]:
                self.clocks[time] = shown
            high = shown["clk"]
        self.running = [
            each for each in self.clocks.values() if each["clock spent on"] == "running"
        ]


@pytest.fixture(
    scope="module",
    params=[
        "small",
        *(pytest.param(name, marks=pytest.mark.long) for name in ("fpga", "paper", "deep")),
    ],
)
def recorded(request, tmp_path_factory):
    """All of `hist`'s runs, though `spmv` has the busier context."""
    out, geometry = tmp_path_factory.mktemp("two-loops"), request.param
    elf = out / "two-loops.elf"
    build = ["arm-none-eabi-gcc", "-mcpu=arm7tdmi", "--specs=rdimon.specs", "-O2", "-g"]
    subprocess.run([*build, SOURCE, "-o", elf], check=True)
    image = map_program(elf, out=out / "map", geometry=geometry).image
    report = simulate([elf], out=out, image=image, waves_region="hist", arguments=["brief"]).report
    (region,) = (
        each for each in report["regions"] if "hist" in {c["function"] for c in each["contexts"]}
    )
    mappings = json.loads((out / "map/contexts.json").read_text())["contexts"]
    numbers = [context["number"] for each in report["regions"] for context in each["contexts"]]
    mappings = dict(zip(numbers, mappings, strict=True))
    return SimpleNamespace(elf=elf, region=region, mappings=mappings, view=View(out))


def working(mapping):
    return [
        t for t in mapping["tasks"] if t["role"] in ("alu", "product", "lookup", "load", "store")
    ]


def test_the_elements_in_view_are_those_of_the_regions_busiest_context(recorded):
    own = [context for context in recorded.region["contexts"] if context["function"] == "hist"]
    busiest = max(own, key=lambda context: context["cycles"])
    shown = recorded.view.groups[f"Context {busiest['number']} at {busiest['head']:#x}"]
    assert set(shown) == {task["unit"] for task in working(recorded.mappings[busiest["number"]])}


def test_each_element_shows_its_slots_instruction_line_and_operation(recorded):
    def tool(name, *words):
        command = [f"arm-none-eabi-{name}", *words]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    listing = tool("objdump", "-d", recorded.elf)
    units = [label.split()[0] for label in recorded.view.running[0] if " instruction" in label]
    clock, seen = 0, {}
    for shown in recorded.view.running:
        mapping = recorded.mappings[shown["context"]]
        interval = mapping["interval"] or 1000
        due = {
            task["unit"]: task
            for task in working(mapping)
            if task["clock"] <= clock and (clock - task["clock"]) % interval == 0
        }
        assert {unit for unit in units if shown[f"{unit} instruction"] != "-"} == set(due)
        for unit, task in due.items():
            text = shown[f"{unit} instruction"]
            assert text == "helper" if task["origin"] is None else text[:4] == f"{task['origin']:x}"
            seen[task["origin"]] = text, shown[f"{unit} line"]
            if task["operation"] in ("add", "and", "xor", "or"):
                assert shown[f"{unit} op"] == task["operation"].upper()
            if task["role"] in ("load", "store"):
                assert text.split()[1].startswith(
                    ("ld", "pop") if task["role"] == "load" else ("st", "push")
                )
        clock = 0 if shown["leaves by"] != "-" else clock + 1
    seen.pop(None, None)
    assert len(seen) >= 6
    for address, (text, line) in seen.items():
        assert re.search(rf"^ +{address:x}:\t\w+ \t{text.split()[1]}\t", listing, re.MULTILINE)
        assert re.search(rf"/{line}\b", tool("addr2line", "-e", recorded.elf, hex(address)))


def test_an_elements_operands_give_its_next_value(recorded):
    clocks, checked = recorded.view.clocks, 0
    operations = {"add": lambda a, b: (a + b) % 2**32, "and": lambda a, b: a & b}
    for time, shown in clocks.items():
        running = shown["clock spent on"] == "running"
        mapping = recorded.mappings[shown["context"]]
        for task in working(mapping) if running else ():
            unit, operation = task["unit"], operations.get(task["operation"])
            if operation and shown["phase"] == task["clock"] % (mapping["interval"] or 1000):
                result = operation(shown[f"{unit} a"], shown[f"{unit} b"])
                assert clocks[time + PERIOD][f"{unit} value"] == result
                checked += result != 0
    assert checked > 100


def test_the_causes_that_are_shown_add_up_to_the_counters(recorded):
    clocks, counted = recorded.view.clocks.values(), Counter()
    for context in recorded.region["contexts"]:
        counted.update(context["dna_cycles_by_cause"])
    shown = Counter(each["clock spent on"] for each in clocks)
    del shown["-"], shown["running"]
    unclaimed = 0
    for each in recorded.view.running:
        unclaimed += 1
        if each["commit"]:
            useful = min(unclaimed, recorded.mappings[each["context"]]["interval"] or unclaimed)
            shown["useful"], unclaimed = shown["useful"] + useful, unclaimed - useful
        if (name := each["leaves by"]) != "-":
            kinds = {"exit": "fill_and_drain", "replay: guard": "replay_guard"}
            kinds |= {"restart": "replay_restart", "replay: load": "replay_order"}
            shown[next(kind for start, kind in kinds.items() if name.startswith(start))] += (
                unclaimed
            )
            unclaimed = 0
    assert +shown == +counted
    assert sum(each["commit"] for each in clocks) == sum(
        context["iterations"] for context in recorded.region["contexts"]
    )


def test_a_marker_stands_in_the_clock_of_its_exit_and_names_its_cause(recorded):
    view = recorded.view
    times = map(int, re.search(r"^\*\S+ -1 (.*)", view.saved, re.MULTILINE)[1].split())
    names = re.findall(r"^\[markername\] .(.*), from 0x(\w+) to 0x(\w+)$", view.saved, re.MULTILINE)
    assert names
    for time, (cause, head, _) in zip(times, names, strict=False):
        shown = view.clocks[time]
        assert (shown["leaves by"], int(head, 16)) == (cause, recorded.region["head"])
        by_a_branch = cause.startswith(("exit", "replay: guard"))
        assert re.fullmatch(r"[0-9a-f]+ (b|pop).*" if by_a_branch else "-", shown["at branch"])
        assert view.clocks[time + PERIOD]["state"] == "IDLE"
    leaves = [each for each in view.clocks.values() if each["leaves by"] != "-"]
    ends = [
        e
        for t, e in view.clocks.items()
        if e in leaves and view.clocks[t + PERIOD]["state"] == "IDLE"
    ]
    assert len(ends) == recorded.region["entries"]
    assert all(each["at branch"] == "-" for each in view.running if each["leaves by"] == "-")


def test_the_manual_explains_every_name(recorded):
    manual = (ROOT / "docs/waveforms.md").read_text()
    named = set(re.findall(r"`([^`\n]+)`", manual))
    out = recorded.elf.parent
    labels = {
        re.sub(r"^(sma|amam|ram|ld|st|del|bridge)\d+ ?|^r\d+$", "", label)
        for label in chain(*recorded.view.groups.values())
    }
    for table in ("operations", "states", "uses", "exits", "branches"):
        entries = (out / f"waves.{table}.txt").read_text().splitlines()
        labels |= {re.sub(r"\d+$", "N", entry.split(" ", 1)[1]) for entry in entries}
    assert labels - named == {""}
