"""What make installs before pip can run, with stand-ins for uname, apt-get, Python and pip."""

import shutil
import subprocess

import pytest

from tests.guests import ROOT


@pytest.mark.parametrize(
    ("machine", "present", "installed"),
    [
        ("aarch64", [], "g++ python3.11-dev"),
        ("aarch64", ["python3.11/Python.h"], "g++"),
        ("aarch64", ["bin/g++", "python3.11/Python.h"], None),
        ("x86_64", [], None),
    ],
)
def test_a_compiler_is_there_before_pip_has_to_build_cocotb(tmp_path, machine, present, installed):
    scripts = {
        "bin/uname": f"echo {machine}",
        "bin/id": "echo 0",
        "bin/python3": f"echo {tmp_path}/python3.11",
        "bin/apt-get": 'echo apt-get "$@" >> log',
        ".venv/bin/pip": "echo pip >> log",
        **dict.fromkeys([*present, ".venv/bin/python", "pyproject.toml", "constraints.txt"], ""),
    }
    for name, body in scripts.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    for name in ("env", "touch", "basename", "echo"):
        (tmp_path / "bin" / name).symlink_to(shutil.which(name))
    make = [shutil.which("make"), "-f", ROOT / "Makefile", ".venv/installed"]
    subprocess.run(make, cwd=tmp_path, env={"PATH": f"{tmp_path}/bin"}, check=True)
    apt = ["apt-get update -qq", f"apt-get install -y -qq {installed}"] if installed else []
    assert (tmp_path / "log").read_text().splitlines() == [*apt, "pip"]
