"""`setup` on a machine of our own making: a PATH with stand-ins for apt-get and sudo."""

import os
import platform
import shutil
from types import SimpleNamespace

import pytest
import typer
from typer.testing import CliRunner

from systemorph.cli.setup import install as setup
from systemorph.cli.setup.command import setup as setup_command
from systemorph.sw.errors import ToolError
from systemorph.sw.toolchain.tools import DEBIAN_PACKAGES

ONLY_FOR_LONG_TESTS = {"cmake", "ninja", "qemu-system-riscv32"}
TOOLS = ["env", *DEBIAN_PACKAGES.keys() - ONLY_FOR_LONG_TESTS]


@pytest.fixture
def machine(tmp_path, monkeypatch):
    real = {name: shutil.which(name) for name in [*TOOLS, "ln"]}
    log = tmp_path / "log"
    log.touch()

    def script(name, body):
        (tmp_path / name).write_text(f'#!/bin/sh\necho {name} "$@" >> "{log}"\n{body}\n')
        (tmp_path / name).chmod(0o755)

    def make(*missing, system="ubuntu", user=0, apt_works=True):
        for name in set(TOOLS) - set(missing):
            (tmp_path / name).symlink_to(real[name])
        links = [f'{real["ln"]} -sf "{real[name]}" "{tmp_path}/{name}"' for name in missing]
        script("apt-get", "\n".join(links) if apt_works else "exit 100")
        script("sudo", 'exec "$@"')
        monkeypatch.setenv("PATH", str(tmp_path))
        monkeypatch.setattr(os, "geteuid", lambda: user)
        monkeypatch.setattr(platform, "freedesktop_os_release", lambda: {"ID": system})
        monkeypatch.setattr(setup, "ensure_verilator", lambda: SimpleNamespace(version="5.099"))
        return log

    return make


def run(*arguments):
    app = typer.Typer()
    app.command()(setup_command)
    return CliRunner().invoke(app, list(arguments), catch_exceptions=False).output


def test_with_nothing_missing_nothing_is_run(machine):
    log = machine()
    assert run("--quiet", "--tests") == ""
    assert "Verilator 5.099" in run()
    assert log.read_text() == ""


def test_only_what_is_missing_is_installed(machine):
    log = machine("make", "qemu-arm")
    assert run("--quiet") == "Installing the Debian packages make\n"
    assert log.read_text().splitlines() == [
        "apt-get -qq update",
        "apt-get -qq install -y --no-install-recommends make",
    ]


def test_the_tests_need_more_and_a_user_needs_sudo(machine):
    log = machine("arm-none-eabi-gcc", "qemu-arm", user=1000)
    assert "gcc-arm-none-eabi libnewlib-arm-none-eabi qemu-user\n" in run("--tests")
    assert log.read_text().startswith("sudo env DEBIAN_FRONTEND=noninteractive apt-get")


def test_the_riscv_toolchain_is_installed_by_its_first_use(machine):
    log = machine("riscv64-unknown-elf-gcc")
    run()
    setup.set_up_for("arm")
    assert log.read_text() == ""
    setup.set_up_for("rv32im")
    setup.set_up_for("rv32im")
    assert log.read_text().splitlines()[1:] == [
        "apt-get -qq install -y --no-install-recommends "
        "gcc-riscv64-unknown-elf picolibc-riscv64-unknown-elf"
    ]


def test_another_system_is_told_what_to_install(machine):
    log = machine("g++", system="fedora")
    with pytest.raises(ToolError, match=r"cannot find g\+\+.*install g\+\+"):
        run()
    assert log.read_text() == ""


def test_a_failed_install_is_reported(machine):
    machine("make", apt_works=False)
    with pytest.raises(ToolError, match="apt-get failed; as root, run: apt-get install make"):
        run()


def test_a_user_without_sudo_is_given_the_command(machine, tmp_path):
    machine("make", user=1000)
    (tmp_path / "sudo").unlink()
    with pytest.raises(ToolError, match=r"no sudo.*apt-get install make"):
        run()
