import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from threading import Barrier

import pytest

from systemorph.sim.harness.block import verilog_file
from systemorph.sim.harness.build import Simulator, build
from systemorph.sim.harness.cache import cached
from systemorph.sim.harness.tools import ensure_verilator
from systemorph.sw.errors import ToolError
from systemorph.sw.processes.batch import run_tools
from tests.harness.summer import BARE, PAIR, Summer


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SYSTEMORPH_CACHE", str(tmp_path / "a cache"))
    return tmp_path / "a cache"


def test_an_interrupted_entry_leaves_nothing(cache):
    def interrupted(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cached("kind", "entry", interrupted)
    assert not list(cache.rglob("half"))
    assert list(cached("kind", "entry", lambda folder: None).iterdir()) == []


def test_runs_at_once_fill_an_entry_once(cache):
    fills, start = [], Barrier(4)

    def fill(folder):
        fills.append(folder)
        run_tools([["touch", "whole"]], folder)

    def use(_):
        start.wait()
        return (cached("kind", "entry", fill) / "whole").exists()

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(use, range(4)))
    assert len(fills) == 1


def test_hardware_is_made_again_only_when_its_sources_or_parameters_change(cache, tmp_path):
    made = []
    source = tmp_path / "rtl/part.py"
    source.parent.mkdir()
    source.write_text("one")
    block = replace(BARE, make=lambda: made.append(1) or Summer(), sources=(source.parent,))
    assert verilog_file(block) == verilog_file(block)
    assert len(made) == 1
    verilog_file(replace(block, parameters=2))
    source.write_text("two")
    verilog_file(block)
    assert len(made) == 3


def test_a_broken_shell_reports_the_compiler_s_message(cache, tmp_path):
    broken = tmp_path / "broken.sv"
    broken.write_text("module summer_shell (;")
    block = replace(PAIR[0], shell=replace(PAIR[0].shell, files=(broken,)))
    with pytest.raises(ToolError, match=r"broken\.sv:1"):
        build([block], Simulator.ICARUS)


def test_a_cache_that_cannot_be_written_is_named(cache):
    cache.touch()
    with pytest.raises(ToolError, match="SYSTEMORPH_CACHE"):
        cached("kind", "entry", lambda folder: None)


def test_a_missing_compiler_is_named_with_its_cure(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ToolError, match=r"apt-get install g\+\+"):
        ensure_verilator()


@pytest.mark.parametrize(("version", "used"), [("5.006", False), ("5.040", True)])
def test_only_a_recent_verilator_on_the_path_is_used(version, used, tmp_path, monkeypatch):
    (tmp_path / "include").mkdir()
    (tmp_path / "include/verilated_fst_c.cpp").touch()
    program = tmp_path / "verilator"
    program.write_text(
        f'#!/bin/sh\n[ "$1" = --version ] && echo "Verilator {version}" || echo "{tmp_path}"\n'
    )
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    assert (ensure_verilator().command == (str(program),)) == used
