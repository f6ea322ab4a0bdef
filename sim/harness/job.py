"""Running one Python function inside a simulator. `job_entry` is the other end."""

import os
import pickle
import shutil
import sys
import tempfile
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast

import cocotb_tools.config

from systemorph.sim.harness.build import Simulator, SimulatorBuild
from systemorph.sim.harness.tools import ensure_libpython
from systemorph.sw.errors import InputError, SystemorphError, ToolError
from systemorph.sw.processes.child import Child, Group

Argument = TypeVar("Argument")
Result = TypeVar("Result")

_LOG_LINES = 25


class JobError(ToolError):
    """The job failed in a way that its own code did not foresee, or the simulator died."""


class Crash(NamedTuple):
    """An exception as text, since it may not pickle."""

    traceback: str


def run_job(
    build: SimulatorBuild,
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
        with (
            (folder / "log").open("wb") as printed,
            Child(
                command, Group.OURS, lifeline=True, env=environment, stdout=printed, stderr=printed
            ) as simulator,
        ):
            while simulator.poll() is None and meanwhile():
                pass
            status = simulator.wait()
        _keep(folder / "waves.fst", waves)
        _keep(folder / "log", log)
        if not (folder / "answer").exists():
            tail = (folder / "log").read_text(errors="replace").splitlines()[-_LOG_LINES:]
            summary = f"{build.simulator} stopped before its job ended (exit status {status}):"
            raise JobError("\n".join([summary, *tail]))
        answer = pickle.loads((folder / "answer").read_bytes())
    if isinstance(answer, Crash):
        raise JobError(f"{function.__name__} failed inside {build.simulator}:\n{answer.traceback}")
    if isinstance(answer, SystemorphError):
        raise answer
    return cast(Result, answer)


def _environment(build: SimulatorBuild, folder: Path, module: str) -> dict[str, str]:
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
        "OPENBLAS_NUM_THREADS": "1",  # the others would only spin, as numpy loads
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
