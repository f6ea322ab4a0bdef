"""Running one Python function inside a simulator. `job_entry` is the other end."""

import os
import pickle
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import cocotb_tools.config

from systemorph.sim.harness.build import Build, Simulator
from systemorph.sim.harness.tools import ensure_libpython
from systemorph.sw.errors import InputError, SystemorphError, ToolError

Argument = TypeVar("Argument")
Result = TypeVar("Result")

_LOG_LINES = 25


class JobError(ToolError):
    """The job failed in a way that its own code did not foresee, or the simulator died."""


def run_job(
    build: Build,
    function: Callable[[Any, Argument], Awaitable[Result]],
    argument: Argument,
    *,
    waves: Path | None = None,
    log: Path | None = None,
    meanwhile: Callable[[], bool] = lambda: False,
) -> Result:
    """Await `function(dut, argument)` in the simulator, and return its result.

    The function must be at the top level of a module; argument and result must pickle. A
    SystemorphError comes out as itself. `waves` receives an FST file and `log` all that the
    simulator and the job print, whether or not the job succeeds. While the job runs, `meanwhile`
    is called until it returns False.
    """
    if waves and not build.waves:
        raise ValueError("waves need a simulator that was built with waves=True")
    with tempfile.TemporaryDirectory(prefix="systemorph-") as name:
        folder = Path(name)
        (folder / "job").write_bytes(pickle.dumps((function, argument)))
        command = build.command(folder / "waves.fst" if waves else None)
        environment = _environment(build, folder, function.__module__)
        status = _simulate(command, environment, folder, meanwhile)
        _keep(folder / "waves.fst", waves)
        _keep(folder / "log", log)
        if not (folder / "outcome").exists():
            tail = (folder / "log").read_text(errors="replace").splitlines()[-_LOG_LINES:]
            summary = f"{build.simulator} stopped before its job ended (exit status {status}):"
            raise JobError("\n".join([summary, *tail]))
        ending, value = pickle.loads((folder / "outcome").read_bytes())
    if ending == "failed":
        raise JobError(f"{function.__name__} failed inside {build.simulator}:\n{value}")
    if ending == "raised":
        raise cast(SystemorphError, value)
    return cast(Result, value)


def _simulate(
    command: list[str], environment: dict[str, str], folder: Path, meanwhile: Callable[[], bool]
) -> int:
    # The job ends itself when this pipe closes, so it cannot outlive us even if we are killed.
    lifeline, our_end = os.pipe()
    environment = {**environment, "SYSTEMORPH_LIFELINE": str(lifeline)}
    try:
        with (folder / "log").open("wb") as log:
            process = subprocess.Popen(
                command, env=environment, stdout=log, stderr=log, pass_fds=[lifeline]
            )
        try:
            while process.poll() is None and meanwhile():
                pass
            return process.wait()
        finally:
            process.kill()
            process.wait()
    finally:
        os.close(lifeline)
        os.close(our_end)


def _environment(build: Build, folder: Path, module: str) -> dict[str, str]:
    # The user's own cocotb settings are meant for their own benches.
    foreign = ("COCOTB_", "GPI_", "PYGPI_")
    environment = {key: value for key, value in os.environ.items() if not key.startswith(foreign)}
    is_test = module.rpartition(".")[2].startswith("test_")
    return environment | {
        "SYSTEMORPH_JOB": str(folder),
        "PYTHONPATH": os.pathsep.join(sys.path),
        "PYGPI_PYTHON_BIN": sys.executable,
        "GPI_USERS": f"{ensure_libpython()};{cocotb_tools.config.pygpi_entry_point()}",
        "COCOTB_TOPLEVEL": build.top,
        "COCOTB_TEST_MODULES": "systemorph.sim.harness.job_entry",
        "COCOTB_RESULTS_FILE": str(folder / "results.xml"),
        "COCOTB_RANDOM_SEED": "0",
        "COCOTB_TRUST_INERTIAL_WRITES": str(int(build.simulator == Simulator.VERILATOR)),
        # By default cocotb has pytest rewrite every module it imports, which takes seconds.
        "COCOTB_REWRITE_ASSERTION_FILES": "test_*.py" if is_test else "",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    }


def _keep(made: Path, destination: Path | None) -> None:
    if destination is None or not made.exists():
        return
    partial = destination.with_name(f".{destination.name}.{os.getpid()}.partial")
    try:
        shutil.copyfile(made, partial)
        partial.replace(destination)
    except OSError as error:
        raise InputError(f"cannot write {destination}: {error.strerror}") from None
    finally:
        partial.unlink(missing_ok=True)
