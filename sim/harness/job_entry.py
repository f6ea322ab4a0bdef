"""The one cocotb test that every simulator runs: it awaits the job that `run_job` left for it."""

import gc
import os
import pickle
import traceback
from pathlib import Path

import cocotb

from systemorph.sim.harness.job import Crash
from systemorph.sw.errors import SystemorphError
from systemorph.sw.processes.child import when_released

_YOUNG_OBJECTS = 50_000  # between collections; Python's 700 takes a tenth of a short job


@cocotb.test()
async def job(dut: object) -> None:
    when_released(lambda: os._exit(1))
    gc.set_threshold(_YOUNG_OBJECTS)
    folder = Path(os.environ["SYSTEMORPH_JOB"])
    try:
        function, argument = pickle.loads((folder / "job").read_bytes())
        gc.freeze()  # the modules, which are then not searched again, even at exit
        answer = pickle.dumps(await function(dut, argument))
    except SystemorphError as error:
        answer = pickle.dumps(error)
    except Exception:
        answer = pickle.dumps(Crash(traceback.format_exc()))
    (folder / "answer").write_bytes(answer)
