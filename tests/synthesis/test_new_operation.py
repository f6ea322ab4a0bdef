"""Follows docs/new-operation.md, in a copy of the source."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from tests.guests import ROOT, build_assembly

COUNTING = """
        ldr r2, =30000; mov r0, #1; mov r5, #0; ldr r6, =1664525
    loop:
        mul r0, r6, r0
        mov r1, r0, lsr r2
        clz r1, r1
        add r5, r1, r5, ror #3
        subs r2, r2, #1
        bne loop
        exit
"""
MAP_IT = """
import sys
from pathlib import Path
from systemorph.rtl.dna_fabric.fabric import Fabric
from systemorph.rtl.dna_fabric.geometry import SMALL
from systemorph.sim.runtime.accelerate import make_machine
from systemorph.sim.runtime.model import guest_view
from systemorph.sim.runtime.settings import Settings
from systemorph.sw.hotpath.body import AGAIN, Body, Step, Successor
from systemorph.sw.isa.location import Location
from systemorph.sw.synthesis.graph.assumptions import Feedback
from systemorph.sw.synthesis.image.configuration import context_words
from systemorph.sw.synthesis.mapping.listing import list_tasks
from systemorph.sw.synthesis.mapping.mapper import map_body
from amaranth.hdl import Fragment

Fragment.get(Fabric(SMALL), None)
machine = make_machine(Settings(elf=Path(sys.argv[1])), trace_branches=False)
guest, at = guest_view(machine), Location(machine.program.symbol("loop") + 8)
body = Body(at, (Step(guest.isa.fetch(at, guest.read), (Successor(None, AGAIN, 1),)),))
mapping = map_body(body, guest, Feedback().about(at, {}), SMALL)
context_words(mapping, {}, None)
print(*(task.operation for task in list_tasks(mapping)))
"""


@pytest.fixture(scope="module")
def edited(tmp_path_factory):
    """Runs Python with the edited source in place of the installed one."""
    package = tmp_path_factory.mktemp("source") / "systemorph"
    shutil.copytree(ROOT / "api", package)
    for part in ("rtl", "sw", "sim", "cli"):
        shutil.copytree(ROOT / part, package / part)
    guide = (ROOT / "docs/new-operation.md").read_text()
    for name, edit in re.findall(r"```diff\n--- (\S+)\n(.*?)```", guide, re.DOTALL):
        lines, text = edit.splitlines(keepends=True), (package / name).read_text()
        old, new = ("".join(each[1:] for each in lines if each[0] != skip) for skip in "+-")
        assert text.count(f"\n{old}") == 1, f"the guide does not fit {name}"
        (package / name).write_text(text.replace(f"\n{old}", f"\n{new}"))

    def python(*arguments):
        environment = os.environ | {"PYTHONPATH": str(package.parent)}
        command = [sys.executable, *map(str, arguments)]
        result = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return result.stdout

    return python


def program():
    return build_assembly(f".arch armv5te\n{COUNTING}", "-march=armv5te", "-mcpu=arm926ej-s")


def test_the_edits_apply_and_the_operation_is_mapped(edited):
    assert "clz" in edited("-c", MAP_IT, program()).split()


@pytest.mark.long
def test_the_operation_runs_on_the_rtl(edited, tmp_path):
    options = "--geometry", "small", "--synthesis-latency", 0, "--out", tmp_path
    edited("-m", "systemorph.cli", "sim", program(), *options)
    report = json.loads((tmp_path / "report.json").read_text())
    run = report["accelerated"]
    assert report["verified"]
    assert run["dna_instructions"] > run["instructions"] / 2
